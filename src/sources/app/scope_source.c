#include "sources/app/scope_source.h"

#include "base/clock.h"
#include "base/text.h"

enum {
    /* Of a process's unlogged scopes in a tick. Each must have taken a fifth of it. */
    TOLD_LIMIT = 2,
    TOLD_PARTS = 5,
};

/* A process may have a ring of its own too, and ids must differ within a process. */
static const uint64_t first_totalled_id = UINT64_C(1) << 48;

struct visit {
    struct scope_source *source;
    const struct series_key *owner;
    struct scope_harvest harvest;
    bool joins_late;
};

static struct series *series_of(const struct visit *visit, const char *name, enum series_type type,
                                const char *scope)
{
    struct series_key key = *visit->owner;
    key.name = name;
    key.type = type;
    if (scope)
        series_key_tag(&key, "scope", scope);
    if (visit->source->is_totalled)
        series_key_tag(&key, "source", "nvtx");
    return signals_series(visit->harvest.signals, &key, ORIGIN_PROBE);
}

static void count_up(const struct visit *visit, const char *name, const char *scope,
                     uint64_t amount)
{
    struct series *series = series_of(visit, name, SERIES_COUNTER, scope);
    if (series)
        signals_set_whole(visit->harvest.signals, series, series->value.whole + amount);
}

static struct series *held(struct series *series)
{
    if (series)
        series->holders++;
    return series;
}

static void let_go(struct series *series)
{
    if (series)
        series->holders--;
}

/* Names such as "request 4711" would have no end. */
static struct scope_tally *tally_of(const struct visit *visit, const char *name)
{
    struct scope_source *source = visit->source;
    size_t position = idmap_get(&source->tally_by_name, text_hash(TEXT_HASH_SEED, name));
    if (position == IDMAP_NONE && source->tallies.count >= SCOPE_NAME_LIMIT) {
        name = "(other)";
        position = idmap_get(&source->tally_by_name, text_hash(TEXT_HASH_SEED, name));
    }
    if (position != IDMAP_NONE)
        return &source->tallies.items[position];
    struct scope_tally *tally = ARRAY_PUSH(&source->tallies);
    if (!tally)
        return NULL;
    if (!source->is_totalled)
        tally->durations = held(series_of(visit, SCOPE_DURATIONS, SERIES_HISTOGRAM, name));
    tally->open = held(series_of(visit, SCOPES_OPEN, SERIES_GAUGE, name));
    idmap_put(&source->tally_by_name, text_hash(TEXT_HASH_SEED, name), source->tallies.count - 1);
    return tally;
}

static void count_scope(const struct visit *visit, const struct scopelog_event *event,
                        bool is_early)
{
    struct scope_tally *tally = tally_of(visit, event->name);
    if (!tally || !tally->open)
        return;
    tally->open_count += event->kind == SCOPELOG_BEGIN ? 1 : -1;
    if (event->kind == SCOPELOG_UNFINISHED) {
        count_up(visit, SCOPES_UNFINISHED, series_tag(tally->open, "scope"), 1);
    } else if (event->kind == SCOPELOG_END && !is_early && tally->durations) {
        series_record(tally->durations, (uint64_t)(event->time_ns - event->start_ns));
        tally->durations->updated_ns = visit->harvest.signals->now_ns;
    }
}

static void count_kernel(const struct visit *visit, const struct scopelog_event *event)
{
    struct series **kernels = &visit->source->kernels;
    if (!*kernels && !(*kernels = held(series_of(visit, LAUNCHED_KERNELS, SERIES_PROFILE, NULL))))
        return;
    bool has_room = (*kernels)->frames.count < GPUWHY_PROBE_MAX_PROFILE_FRAMES ||
                    series_has_frame(*kernels, event->name);
    size_t position = series_frame(*kernels, has_room ? event->name : "(other)");
    if (position == IDMAP_NONE)
        return;
    const struct profile_frame *frame = &(*kernels)->frames.items[position];
    signals_set_frame(visit->harvest.signals, *kernels, position,
                      frame->value + (uint64_t)(event->time_ns - event->start_ns),
                      frame->samples + 1);
}

static void note_loss(const struct visit *visit, const struct scopelog_event *event)
{
    struct error text;
    count_up(visit, "gpuwhy_dropped_scope_events", NULL, event->amount);
    error_set(&text, "process %d made scopes faster than they were read; try a shorter --interval",
              event->pid);
    if (!visit->source->has_warned)
        signals_warn_of_loss(visit->harvest.signals, &text);
    visit->source->has_warned = true;
}

static void take_event(const struct scopelog_event *event, void *context)
{
    struct visit *visit = context;
    bool is_early = event->time_ns < visit->harvest.since_ns;
    if (event->kind == SCOPELOG_OVERFLOW && visit->joins_late)
        return;
    if (event->kind == SCOPELOG_BEGIN || event->kind == SCOPELOG_END ||
        event->kind == SCOPELOG_UNFINISHED)
        count_scope(visit, event, is_early);
    else if (event->kind == SCOPELOG_KERNEL && !is_early)
        count_kernel(visit, event);
    else if (event->kind == SCOPELOG_OVERFLOW)
        note_loss(visit, event);
    else if (event->kind == SCOPELOG_INIT || event->kind == SCOPELOG_SHUTDOWN)
        visit->source->wants_samples = event->amount > 0;

    /* The beginnings of scopes that are still open follow, once it is known which those are. */
    bool is_wanted = !visit->joins_late || !is_early || event->kind == SCOPELOG_INIT;
    visit->source->unkept += is_wanted && !scope_events_add(visit->harvest.events, event);
}

static void take_early_beginning(const struct scopelog_event *event, void *context)
{
    struct visit *visit = context;
    if (event->start_ns < visit->harvest.since_ns)
        scope_events_add(visit->harvest.events, event);
}

bool scope_source_find(struct scope_source *source, struct probe_region *region)
{
    struct error ignored;
    probe_region_list_sections(region, &ignored);
    if (source->reader.ring)
        return true;
    struct probe_span span = probe_region_span(region, GPUWHY_IMPL_RING);
    if (!scopelog_reader_begin(&source->reader, span.memory + span.start, span.end - span.start)) {
        source->reader.ring = NULL;
        return false;
    }
    char program[sizeof source->reader.ring->program + 1] = "";
    memcpy(program, source->reader.ring->program, sizeof program - 1);
    TEXT_COPY(source->reader.app, program);
    source->reader.pid = region->pid;
    uint64_t flags = probe_load(&source->reader.ring->flags);
    source->is_totalled = flags & GPUWHY_IMPL_RING_IS_TOTALLED;
    source->reader.forgets_on_loss = source->is_unlogged = flags & GPUWHY_IMPL_RING_IS_UNLOGGED;
    source->reader.last_id = source->is_totalled ? first_totalled_id : 0;
    return true;
}

static void keep_for_later(const struct scopelog_event *event, void *context)
{
    struct scope_source *source = context;
    source->unkept += !scope_events_add(&source->gathered, event);
}

static struct scope_count count_of(struct scope_source *source)
{
    return (struct scope_count){&source->times, &source->open, source->read_ns, 0};
}

/* The reader has ended the scopes that a loss left in doubt, and the later ones are good. */
static void only_time(const struct scopelog_event *event, void *source)
{
    struct scope_count count = count_of(source);
    if (event->kind != SCOPELOG_OVERFLOW)
        scope_count_follow(&count, event);
}

void scope_source_gather(struct scope_source *source, int64_t now_ns)
{
    source->reader.visit = source->is_unlogged ? only_time : keep_for_later;
    source->reader.context = source;
    if (source->is_begun)
        scopelog_reader_drain(&source->reader, now_ns, false);
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(((const struct scope_time *)right)->seconds,
                   ((const struct scope_time *)left)->seconds);
}

static void tell_times(struct scope_source *source, struct scope_harvest harvest)
{
    int64_t now_ns = harvest.signals->now_ns;
    struct scope_count count = count_of(source);
    scope_count_close(&count, now_ns);
    ARRAY_SORT(&source->times, compare_times);
    double least_s = (double)(now_ns - source->read_ns) / NS_PER_S / TOLD_PARTS;
    for (size_t i = 0; i < MIN(source->times.count, TOLD_LIMIT); i++)
        if (source->times.items[i].seconds >= least_s)
            scope_time_tell(harvest.told, &source->times.items[i]);
    source->times.count = 0;
    source->read_ns = now_ns;
}

static void only_count(const struct scopelog_event *event, void *visit)
{
    count_scope(visit, event, false);
}

static void read_unlogged(struct visit *visit)
{
    struct scope_source *source = visit->source;
    struct scopelog_reader *reader = &source->reader;
    const struct signals *signals = visit->harvest.signals;
    reader->visit = only_time;
    reader->context = source;
    scopelog_reader_drain(reader, signals->now_ns, visit->harvest.is_last);
    tell_times(source, visit->harvest);

    ARRAY_EACH (tally, &source->tallies)
        tally->open_count = 0;
    reader->visit = only_count;
    reader->context = visit;
    scopelog_reader_visit_open(reader, SCOPELOG_BEGIN, signals->now_ns);
    if (visit->harvest.is_last)
        scopelog_reader_visit_open(reader, SCOPELOG_UNFINISHED, signals->now_ns);
}

static void read_logged(struct visit *visit)
{
    struct scope_source *source = visit->source;
    struct scopelog_reader *reader = &source->reader;
    int64_t now_ns = visit->harvest.signals->now_ns;
    ARRAY_EACH (event, &source->gathered.list)
        take_event(event, visit);
    scope_events_clear(&source->gathered);
    reader->visit = take_event;
    reader->context = visit;
    scopelog_reader_drain(reader, now_ns, visit->harvest.is_last);
    if (visit->joins_late) {
        reader->has_lost = false;
        reader->visit = take_early_beginning;
        scopelog_reader_visit_open(reader, SCOPELOG_BEGIN, now_ns);
        reader->visit = take_event;
    }
    if (visit->harvest.is_last) {
        scopelog_reader_visit_open(reader, SCOPELOG_UNFINISHED, now_ns);
    } else if (source->wants_samples) {
        struct scopelog_event sample =
            scopelog_reader_event(reader, SCOPELOG_SYSTEM_SAMPLE, now_ns);
        scopelog_reader_visit_open(reader, SCOPELOG_SAMPLE, now_ns);
        take_event(&sample, visit);
    }
    struct scopelog_event overflow = scopelog_reader_event(reader, SCOPELOG_OVERFLOW, now_ns);
    overflow.amount = source->unkept;
    source->unkept = 0;
    visit->joins_late = false;
    if (overflow.amount > 0)
        take_event(&overflow, visit);
}

void scope_source_read(struct scope_source *source, const struct series_key *owner,
                       struct scope_harvest harvest)
{
    struct visit visit = {source, owner, harvest, !source->is_begun && harvest.since_ns > 0};
    source->is_begun = true;
    (source->is_unlogged ? read_unlogged : read_logged)(&visit);
    source->reader.context = NULL;
    ARRAY_EACH (tally, &source->tallies)
        signals_set_real(harvest.signals, tally->open, tally->open_count);
}

void scope_source_close(struct scope_source *source)
{
    ARRAY_EACH (tally, &source->tallies) {
        let_go(tally->durations);
        let_go(tally->open);
    }
    let_go(source->kernels);
    ARRAY_FREE(&source->tallies);
    ARRAY_FREE(&source->times);
    ARRAY_FREE(&source->open);
    idmap_free(&source->tally_by_name);
    scope_events_free(&source->gathered);
    scopelog_reader_free(&source->reader);
}
