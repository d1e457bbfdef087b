#include "analysis/engine.h"

#include "analysis/account/freezes.h"
#include "analysis/attribution/feeder.h"
#include "analysis/closing.h"
#include "analysis/job/jobs.h"
#include "analysis/job/roster.h"
#include "analysis/samples/reducer.h"
#include "base/text.h"

/* No stall that is shorter shows, and a driver's average needs a third of its window to fall. */
static const double shortest_stall_s = 0.3, of_window = 1.0 / 3;

struct engine {
    struct ending failure; /* of the last earlier run that failed */
    struct explain_options options;
    struct reducer reducer;
    struct roster roster;
    char host[80];
    struct sample samples[PENDING_LIMIT]; /* a ring */
    uint64_t tick_count;
    struct book *books[GPU_LIMIT + 1]; /* the stand-in's, and then by index */
    ARRAY(struct book *) open_books;
    double elapsed_s, window_s;
    bool names_progress;
    struct explanation facts; /* what is not the accounts' */
};

static struct book_context context_of(const struct engine *engine)
{
    return (struct book_context){&engine->reducer.program, engine->options.thread};
}

static void open_book(struct engine *engine, int index, size_t gpu_count)
{
    struct book *book = calloc(1, sizeof *book);
    if (!book || !ARRAY_ADD(&engine->open_books, book)) {
        free(book);
        return;
    }
    size_t limit = engine->options.episode_limit ? engine->options.episode_limit : EPISODE_LIMIT;
    book->account =
        (struct gpu_account){.index = index, .episode_limit = MAX(limit / gpu_count, 4)};
    gpu_account_add_time(&book->account, USE_UNMEASURED, engine->elapsed_s);
    engine->books[index + 1] = book;
}

struct engine *engine_new(struct explain_options options)
{
    struct engine *engine = calloc(1, sizeof *engine);
    if (!engine)
        return NULL;
    engine->options = options;
    engine->reducer.sites = engine->facts.sites =
        options.sites_of_job ? sites_share(options.sites_of_job) : sites_new();
    engine->roster.is_of_job = options.sites_of_job != NULL;
    engine->reducer.progress.wanted = options.progress;
    engine->facts.gpus_are_chosen = options.gpus != 0;
    engine->facts.lacks_named_thread = options.thread != NULL;
    open_book(engine, STAND_IN, 1);
    return engine;
}

static void close_stand_in(struct engine *engine)
{
    struct book **books = engine->open_books.items;
    book_free(engine->books[0]);
    free(engine->books[0]);
    engine->books[0] = NULL;
    memmove(books, books + 1, --engine->open_books.count * sizeof(struct book *));
}

static void note_clock_fault(struct explanation *facts, const struct tick_event *event)
{
    struct clock_fault fault = {event->type,
                                facts->end_ns,
                                event_get(event, "skew_ns").number +
                                    event_get(event, "step_ns").number,
                                (int)event_get(event, "cpu").number,
                                (int)event_get(event, "other_cpu").number,
                                "",
                                ""};
    if (event_get(event, "from").text && event_get(event, "to").text) {
        TEXT_COPY(fault.from, event_get(event, "from").text);
        TEXT_COPY(fault.to, event_get(event, "to").text);
    }
    if (facts->clock_faults.count < CLOCK_FAULT_LIMIT)
        (void)ARRAY_ADD(&facts->clock_faults, fault);
}

static void note_obstacle(struct explanation *facts, const struct tick_event *event)
{
    const char *reason = event_get(event, "reason").text,
               *version = event_get(event, "version").text;
    for (enum stack_obstacle obstacle = 1; reason && obstacle < OBSTACLE_COUNT; obstacle++) {
        struct withheld_stacks *withheld = &facts->withheld[obstacle];
        if (strcmp(reason, stack_obstacle_name(obstacle)) != 0 || withheld->count == INT32_MAX ||
            withheld->count++ > 0)
            continue;
        withheld->who =
            task_of_process((int)event_get(event, "pid").number, event_get(event, "name").text);
        TEXT_COPY(withheld->version, version ? version : "");
    }
}

static void note_tick(struct explanation *facts, const struct run_info *info,
                      const struct tick *tick)
{
    facts->start_ns = facts->runs ? facts->start_ns : tick_epoch_ns(tick);
    facts->runs += tick->starts_run || facts->runs == 0;
    facts->format = info->format;
    facts->log_limits = info->log_limits;
    facts->end_ns = tick_epoch_ns(tick);
    facts->interval_s = (double)info->interval_ns / NS_PER_S;
    facts->stack_reads += (uint64_t)tick->stacks.taken;
    facts->torn_stacks += (uint64_t)tick->stacks.torn;
    ARRAY_EACH (row, &tick->gpus) {
        const struct origin *origin = row->device ? row->device->origins[GPU_UTIL] : NULL;
        if (!origin || !origin->source || facts->window.source[0])
            continue;
        facts->window =
            (struct load_window){"", origin->shortest_window_ms, origin->longest_window_ms};
        TEXT_COPY(facts->window.source, origin->source);
    }
    ARRAY_EACH (event, &tick->events) {
        if (event->type == EVENT_CLOCK_SKEW || event->type == EVENT_CLOCKSOURCE ||
            event->type == EVENT_CLOCK_STEP)
            note_clock_fault(facts, event);
        else if (event->type == EVENT_NO_STACKS)
            note_obstacle(facts, event);
        else if (event->freeze)
            freezes_keep(facts, event->freeze);
    }
}

static void note_sample(struct engine *engine, const struct sample *sample)
{
    struct explanation *facts = &engine->facts;
    facts->duration_s += sample->seconds;
    facts->has_progress |= sample->stand_in.progress.made > 0 || sample->stand_in.trace.was_on;
    for (size_t i = 0; facts->lacks_named_thread && i < sample->threads.count; i++)
        facts->lacks_named_thread =
            !task_is_named(engine->options.thread, &sample->threads.items[i].who);
    ARRAY_EACH (frame, &sample->late_frames) {
        facts->late_frame_count++;
        facts->longest_frame_s = MAX(facts->longest_frame_s, (double)frame->length_ns / NS_PER_S);
    }
    ARRAY_EACH (gpu, &sample->gpus) {
        facts->recorded_gpus |= UINT64_C(1) << gpu->index;
        if (engine->options.gpus && !(engine->options.gpus >> gpu->index & 1))
            continue;
        facts->has_gpu |= is_present(gpu->load);
        engine->window_s = MAX(engine->window_s, gpu->window_s);
        if (!engine->books[gpu->index + 1])
            open_book(engine, gpu->index, sample->gpus.count);
    }
}

void engine_add(struct engine *engine, const struct run_info *info, const struct tick *tick)
{
    if (!engine)
        return;
    if (tick->starts_run) {
        ARRAY_EACH (book, &engine->open_books)
            book_close(*book, context_of(engine));
        roster_free(&engine->roster);
        if (ending_is_failure(engine->reducer.program.ending))
            engine->failure = engine->reducer.program.ending;
    }
    if (tick->starts_run || engine->tick_count == 0)
        TEXT_COPY(engine->host, info->host);
    struct sample *sample = &engine->samples[engine->tick_count++ % PENDING_LIMIT];
    engine->names_progress |= engine->options.progress || info->progress;
    reducer_take(&engine->reducer, sample, info, tick);
    note_tick(&engine->facts, info, tick);
    note_sample(engine, sample);
    roster_take(&engine->roster, &engine->reducer.program, sample, info, tick);
    engine->elapsed_s += sample->seconds + sample->gap_s;
    bool has_gpu_worked = false;
    ARRAY_EACH (book, &engine->open_books) {
        book_add(*book, context_of(engine), sample);
        has_gpu_worked |= (*book)->account.has_worked && (*book)->account.index != STAND_IN;
    }
    if (has_gpu_worked && engine->books[0])
        close_stand_in(engine);
}

/* With GPUs chosen, the ranks on the others are left out as those are. */
static void list_ranks(const struct engine *engine, const struct accounts *accounts,
                       struct explanation *explanation, bool only_lately)
{
    struct recorded *recorded = ARRAY_PUSH(&explanation->recordings);
    if (recorded) {
        TEXT_COPY(recorded->host, engine->host);
        recorded->start_ns = explanation->start_ns;
    }
    rank_list *ranks = &explanation->ranks;
    size_t kept = 0;
    *ranks =
        roster_peek(&engine->roster, &engine->reducer.program, explanation->end_ns, only_lately);
    ARRAY_EACH (rank, ranks) {
        ARRAY_EACH (account, &accounts->gpus)
            if (account->index == rank->gpu && rank->has_own_gpu &&
                explanation->status == STATUS_HUNG && account->hang.start_ns < rank->last_ns &&
                account->hang.end_ns > rank->first_ns)
                rank->hang = account->hang;
        code_profile_focus(&rank->hang.code);
        if (accounts->are_chosen &&
            (rank->gpu == STAND_IN || !(engine->options.gpus >> rank->gpu & 1)))
            rank_free(rank);
        else
            memmove(&ranks->items[kept++], rank, sizeof *rank);
    }
    ranks->count = kept;
    for (size_t i = 0; i < kept && accounts->are_chosen; i++)
        ranks->items[i].id.count = ranks->items[i].id.local_count = 0;
}

static struct explanation explain(const struct engine *engine, bool only_lately)
{
    const struct program *program = &engine->reducer.program;
    struct explanation explanation = engine->facts;
    memset(&explanation.clock_faults, 0, sizeof explanation.clock_faults);
    ARRAY_COPY(&explanation.clock_faults, &engine->facts.clock_faults);
    freezes_unshare(&explanation);
    sites_share(explanation.sites);
    explanation.ending = ending_is_failure(engine->failure) && !ending_is_failure(program->ending)
                             ? engine->failure
                             : program->ending;
    explanation.start_was_seen = program->start_was_seen;
    explanation.frames = engine->reducer.device_use.frames;
    explanation.lacks_named_progress = engine->names_progress && !engine->reducer.progress.has_any;
    explanation.shortest_stall_s = MAX(MAX(explanation.interval_s, shortest_stall_s),
                                       explanation.has_progress ? 0 : of_window * engine->window_s);

    struct accounts accounts = {.stand_in.index = STAND_IN,
                                .are_chosen = engine->options.gpus != 0,
                                .is_of_named_program = program->is_named};
    for (size_t i = 0; i < COUNT_OF(engine->books); i++) {
        struct gpu_account *account = !engine->books[i] ? NULL
                                      : i               ? ARRAY_PUSH(&accounts.gpus)
                                                        : &accounts.stand_in;
        if (account)
            *account = book_peek(engine->books[i], context_of(engine), true);
    }
    accounts_close(&accounts, &explanation);
    list_ranks(engine, &accounts, &explanation, only_lately);
    if (!engine->options.sites_of_job)
        jobs_judge(&explanation);
    ARRAY_EACH (account, &accounts.gpus)
        gpu_account_free(account);
    gpu_account_free(&accounts.stand_in);
    ARRAY_FREE(&accounts.gpus);
    return explanation;
}

struct explanation engine_explain(const struct engine *engine)
{
    return engine ? explain(engine, false)
                  : (struct explanation){.status = STATUS_UNKNOWN, .doubt = DOUBT_TOO_SHORT};
}

struct explanation engine_explain_jobs(const struct engine *engine)
{
    size_t recent = 0;
    for (size_t i = 0; engine && i < engine->roster.tracks.count; i++)
        recent += track_is_recent(&engine->roster.tracks.items[i], engine->facts.end_ns);
    return recent > 1 ? explain(engine, true) : (struct explanation){0};
}

const struct sample *engine_sample(const struct engine *engine)
{
    static const struct sample none;
    return engine ? &engine->samples[(engine->tick_count + PENDING_LIMIT - 1) % PENDING_LIMIT]
                  : &none;
}

const struct site *engine_site(const struct engine *engine, int tid)
{
    const struct sighted_thread *sighted =
        engine ? program_sighted(&engine->reducer.program, tid) : NULL;
    return sighted ? sites_get(engine->reducer.sites, sighted->site) : NULL;
}

const struct book *engine_book(const struct engine *engine, int index)
{
    return engine ? engine->books[index + 1] : NULL;
}

struct gpu_account engine_peek(const struct engine *engine, const struct book *book)
{
    return book_peek(book, context_of(engine), false);
}

void engine_free(struct engine *engine)
{
    if (!engine)
        return;
    ARRAY_EACH (book, &engine->open_books) {
        book_free(*book);
        free(*book);
    }
    for (size_t i = 0; i < PENDING_LIMIT; i++)
        sample_free(&engine->samples[i]);
    ARRAY_FREE(&engine->open_books);
    reducer_free(&engine->reducer);
    roster_free(&engine->roster);
    explanation_free(&engine->facts);
    free(engine);
}
