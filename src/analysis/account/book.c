#include "analysis/account/book.h"

#include <math.h>

#include "analysis/account/stall_detector.h"
#include "analysis/attribution/card_causes.h"

/* A process leaves its GPU a little before its launcher tells how it ended. */
static const double longest_farewell_s = 5;

/*
 * Many programs take nearly all VRAM from the start. It is news if it filled up lately, or wholly.
 */
static const double newly_full_s = 10, brimful_pct = 98;

/* From here on, other programs may leave too little. It is looked at again after such a change. */
static const double crowdable_pct = 75, vram_change_pct = 1;

static struct booking booking_of(struct book *book, struct book_context context)
{
    return (struct booking){&book->account, context.program, context.named_feeder};
}

const struct finding *account_full_vram(const struct gpu_account *account, int64_t end_ns)
{
    const struct finding *full = &account->warnings[WARNING_VRAM_FULL];
    bool is_news = full->detail == DETAIL_CROWDED || full->seconds <= newly_full_s ||
                   finding_figure(full, GAUGE_VRAM_PCT).number >= brimful_pct;
    bool is_recent = (double)(end_ns - full->end_ns) / NS_PER_S <= longest_farewell_s;
    return full->seconds > 0 && is_news && is_recent ? full : NULL;
}

/* A program that finds no room may fail before it is ever seen on the card. */
static void watch_vram(struct book *book, const struct entry *entry)
{
    struct finding *full = &book->account.warnings[WARNING_VRAM_FULL];
    const struct sample *sample = entry->sample;
    double used_pct = entry->gpu->gauges[GAUGE_VRAM_PCT].number;
    bool goes_on = full->seconds > 0 && full->end_ns >= sample_start_ns(sample) - NS_PER_MS;
    if (used_pct < crowdable_pct) {
        book->noted_vram_pct = 0;
        return;
    }
    if (fabs(used_pct - book->noted_vram_pct) >= vram_change_pct) {
        struct window window = {0};
        window_add(&window, sample, entry->gpu);
        book->noted_vram_pct = used_pct;
        bool is_full = used_pct >= VRAM_FULL_PCT || card_is_crowded(&window);
        if (is_full) {
            *full = (struct finding){goes_on ? full->start_ns : window.start_ns,
                                     .gpu = book->account.index, .use = USE_IDLE};
            card_blame_vram(full, &window);
        }
        goes_on = is_full;
        window_free(&window);
    }
    if (goes_on) {
        full->end_ns = sample->end_ns;
        full->seconds = (double)(full->end_ns - full->start_ns) / NS_PER_S;
    }
}

static struct departure departure_of(const struct book *book, const struct program *program)
{
    struct departure departure = {book->vacant_s > 0 || program->has_ended,
                                  .ending = program->ending};
    for (int i = 0; i < book->workload.holders.count && !is_present(program->ending.status); i++) {
        const struct member *member = program_member(program, book->workload.holders.pids[i]);
        if (member && member->end_ns && !ending_is_bad(departure.ending))
            departure.ending = member->ending;
        departure.lives_on |=
            departure.has_left && member && !member->end_ns && !program->has_ended;
    }
    return departure;
}

static struct death_context death_context_of(struct book *book, struct book_context context)
{
    return (struct death_context){&book->account, context.program, &book->workload.holders};
}

static void end_workload(struct book *book, struct book_context context, struct departure departure)
{
    if (book->has_workload) {
        book->is_orphaned |= death_watch_end(&book->deaths, death_context_of(book, context),
                                             book->vacant_s, book->vacant_s < longest_farewell_s);
        stall_detector_end(&book->workload, booking_of(book, context), departure,
                           account_full_vram(&book->account, book->workload.candidate.end_ns));
    }
    workload_free(&book->workload);
    book->has_workload = false;
}

static bool share_a_process(const struct holders *a, const struct holders *b)
{
    for (int i = 0; i < a->count; i++)
        if (holders_have(b, a->pids[i]))
            return true;
    return a->count == 0 || b->count == 0;
}

static void end_outage(struct book *book)
{
    if (book->outage.seconds > 0)
        gpu_account_add_episode(&book->account, &book->outage);
    book->outage.seconds = 0;
}

static void take_outage(struct book *book, const struct sample *sample, double late_s)
{
    struct finding *outage = &book->outage;
    if (outage->seconds <= 0) {
        *outage =
            (struct finding){sample_start_ns(sample) - (int64_t)(late_s * NS_PER_S),
                             .seconds = late_s, .gpu = book->account.index, .use = USE_UNMEASURED};
        finding_blame_machine(outage, CAUSE_GPU_LOST, BASIS_SAMPLED);
        finding_cite_number(outage, FIGURE_GPU_LOST, 100);
        book->account.counters.stalls++;
        book->account.has_stopped = true;
    }
    if (sample->faults.xid_gpus >> book->account.index & 1)
        finding_cite_number(outage, FIGURE_XID, sample->faults.xid);
    outage->end_ns = sample->end_ns;
    outage->lost_s = outage->seconds += sample->seconds;
}

static void note_xid(struct book *book, const struct sample *sample)
{
    struct finding xid = {sample_start_ns(sample), sample->end_ns, sample->seconds,
                          .use = USE_UNMEASURED};
    finding_blame_machine(&xid, CAUSE_GPU_LOST, BASIS_SAMPLED);
    xid.detail = DETAIL_XID;
    finding_cite_number(&xid, FIGURE_XID, sample->faults.xid);
    gpu_account_warn(&book->account, WARNING_XID, &xid);
}

static void take_held(struct book *book, struct book_context context, size_t count)
{
    const struct gpu_sample *gpu = book->pending->gpu;
    if (book->has_workload && !share_a_process(&book->workload.holders, &gpu->holders)) {
        book->vacant_s = longest_farewell_s;
        book->was_vacant = true;
        end_workload(book, context, departure_of(book, context.program));
    }
    if (book->has_workload)
        death_watch_take(&book->deaths, death_context_of(book, context), &gpu->holders,
                         book->pending->sample->end_ns);
    else
        book->workload.start_was_seen = context.program->start_was_seen || book->was_vacant;
    book->has_workload = true;
    book->vacant_s = 0;
    book->is_orphaned = false;
    book->account.crash = (struct ending){0};
    book->account.held_until_ns = book->pending->sample->end_ns;
    book->account.was_listed |= gpu->holding == HELD_AS_LISTED;
    gauge_sums_add(&book->account.gauges, book->pending->sample, gpu);
    stall_detector_take(&book->workload, booking_of(book, context), book->pending, count);
}

static void take_unheld(struct book *book, struct book_context context, double seconds)
{
    gpu_account_add_time(&book->account, USE_UNUSED, seconds);
    book->was_vacant = true;
    book->vacant_s += book->is_orphaned && context.program->has_ended ? 0 : seconds;
    if (book->has_workload && (book->vacant_s >= longest_farewell_s || context.program->has_ended))
        end_workload(book, context, departure_of(book, context.program));
}

static bool is_of_workload(const struct entry *entry)
{
    return entry->slice.is_held && entry->slice.is_measured;
}

/* Books the oldest entry. `count` is how many from that on are the workload's. */
static void take_first(struct book *book, struct book_context context, size_t count)
{
    const struct entry *entry = book->pending;
    const struct sample *sample = entry->sample;
    if (entry->gpu && sample->seconds > 0) {
        watch_vram(book, entry);
        if (book->account.index != STAND_IN && sample->faults.xid_gpus >> book->account.index & 1)
            note_xid(book, sample);
        if (entry->gpu->is_lost)
            take_outage(book, sample, entry->gpu->late_s);
        else
            end_outage(book);
    }
    book->account.unread_s =
        entry->slice.is_measured ? 0 : book->account.unread_s + sample->seconds;
    if (count > 0 && entry->gpu) {
        take_held(book, context, count);
    } else if (entry->slice.is_measured) {
        if (book->has_workload && entry->gpu)
            stall_detector_take_farewell(&book->workload, booking_of(book, context), entry);
        take_unheld(book, context, sample->seconds);
    } else {
        gpu_account_add_time(&book->account, USE_UNMEASURED, sample->seconds + sample->gap_s);
        if (book->outage.seconds > 0)
            stall_detector_interrupt(&book->workload, booking_of(book, context));
    }
    memmove(book->pending, book->pending + 1, --book->pending_count * sizeof *book->pending);
}

static void settle(struct book *book, struct book_context context, bool is_final)
{
    while (book->pending_count > 0) {
        size_t count = 0;
        double ahead_s = 0;
        for (; count < book->pending_count && is_of_workload(&book->pending[count]); count++)
            ahead_s += count ? book->pending[count].sample->seconds : 0;
        if (!is_final && count == book->pending_count && count < PENDING_LIMIT - 1 &&
            ahead_s < stall_detector_lookahead_s(&book->workload, book->pending))
            return;
        take_first(book, context, count);
    }
}

void book_add(struct book *book, struct book_context context, const struct sample *sample)
{
    const struct gpu_sample *gpu = sample_gpu(sample, book->account.index);
    struct entry *entry = &book->pending[book->pending_count++];
    *entry = (struct entry){
        sample, gpu, measure(&book->meter, sample, gpu, context.program, book->workload.feeder)};
    book->is_held = entry->slice.is_held;
    book->is_measured = entry->slice.is_measured;
    settle(book, context, false);
}

void book_close(struct book *book, struct book_context context)
{
    settle(book, context, true);
    struct departure departure = departure_of(book, context.program);
    bool had_workload = book->has_workload;
    end_workload(book, context, departure);
    if (had_workload && !departure.has_left && book->outage.seconds >= SHORTEST_HANG_S)
        book->account.hang = book->outage;
    if (book->is_orphaned && book->vacant_s >= 2 * longest_farewell_s) {
        book->account.hang = book->account.warnings[WARNING_DEATH];
        book->account.hang.seconds = book->vacant_s;
        book->account.hang.end_ns += (int64_t)(book->vacant_s * NS_PER_S);
    }
    end_outage(book);
    *book = (struct book){.account = book->account};
}

struct gpu_account book_peek(const struct book *book, struct book_context context,
                             bool with_history)
{
    struct book copy = *book;
    copy.account = gpu_account_copy(&book->account, with_history);
    copy.workload = workload_copy(&book->workload);
    book_close(&copy, context);
    return copy.account;
}

void book_free(struct book *book)
{
    gpu_account_free(&book->account);
    workload_free(&book->workload);
}
