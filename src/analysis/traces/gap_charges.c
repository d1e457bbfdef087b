#include "analysis/traces/gap_charges.h"

#include "base/clock.h"

enum {
    CHARGE_LIMIT = 3 << 15, /* past it, new ones have no path */
    LONG_GAP_LIMIT = 1 << 16,
    VISITS_BEFORE_MERGING = 1024,
};

/*
 * A place that holds one gap up for less than the first is a part of what launching costs. No gap
 * of the second length is.
 */
static const int64_t longest_launch_ns = 500 * NS_PER_US, long_gap_ns = 10 * NS_PER_MS;

/* The time at one path, within one gap. */
struct visit {
    uint64_t place;
    path_id path;
    uint16_t thread;
    int64_t ns;
};

struct open_gap {
    struct trace_span span;
    ARRAY(struct visit) visits;
    size_t merged_count;
};

struct charger {
    struct trace *trace;
    const struct swept_trace *swept;
    struct gap_charges *charges;
    int64_t now_ns;
    struct open_gap gaps[GPU_LIMIT]; /* by device */
    struct visit last_syncs[GPU_LIMIT];
    uint64_t open_devices;
    bool lacks_memory;
};

static size_t add_charge(struct charger *charger, struct charge charge)
{
    struct gap_charges *charges = charger->charges;
    uint64_t key = (uint64_t)charge.thread << 24 | (uint64_t)charge.device << 16 |
                   (uint64_t)charge.reason << 8 | charge.role;
    if (charges->list.count >= CHARGE_LIMIT &&
        !idmap_has(&charges->by_key, key | (uint64_t)charge.path << 40))
        charge.path = 0;
    key |= (uint64_t)charge.path << 40;
    size_t position = idmap_get(&charges->by_key, key);
    if (position < charges->list.count) {
        charges->list.items[position].ns += charge.ns;
        return position;
    }
    charger->lacks_memory |= !ARRAY_ADD(&charges->list, charge) ||
                             !idmap_put(&charges->by_key, key, charges->list.count - 1);
    return charges->list.count - 1;
}

static enum role role_of_activity(const struct charger *charger, const struct trace_span *lost)
{
    return charger->trace->names.list.items[lost->name].role;
}

/* A copy of pageable memory is staged in its call, while the device waits. */
static size_t charge_visit(struct charger *charger, const struct trace_span *gap,
                           struct visit visit, bool is_long)
{
    enum role role = call_paths_get(&charger->charges->walk.paths, visit.path)->place.role;
    enum role next = role_of_activity(charger, gap);
    if (role == ROLE_COPY_CALL)
        role =
            next == ROLE_TO_DEVICE_PAGEABLE || next == ROLE_TO_HOST_PAGEABLE ? next : ROLE_RUNTIME;
    bool is_to_blame = is_long || role >= ROLE_LOADER || (role > ROLE_NONE && role <= ROLE_SLEEP);
    enum reason reason = gap->kind == REASON_LATE_AFTER_SYNC
                             ? is_to_blame ? REASON_LATE : REASON_SYNC
                         : is_to_blame ? gap->kind
                                       : REASON_LAUNCH;
    struct visit place = reason == REASON_SYNC ? charger->last_syncs[gap->group] : visit;
    return add_charge(
        charger, (struct charge){place.path, place.thread, (uint8_t)gap->group, (uint8_t)reason,
                                 (uint8_t)(is_to_blame ? role : ROLE_NONE), (double)visit.ns});
}

/* A host gets ahead of kernels that outlast any launch, unless it does something else. */
static bool is_beyond_launching(const struct charger *charger, const struct trace_span *gap)
{
    int64_t gap_ns = gap->end_ns - gap->start_ns;
    return gap_ns >= long_gap_ns ||
           (gap_ns > LONGEST_LAUNCH_GAP_NS && gap->kind != REASON_LATE_AFTER_SYNC &&
            charger->swept->devices[gap->group]->ns[TRACED_WORK] >
                LONGEST_LAUNCH_GAP_NS * (double)charger->trace->devices[gap->group].kernels);
}

static int compare_visits(const void *left, const void *right)
{
    const struct visit *a = left, *b = right;
    return a->place != b->place ? COMPARE(a->place, b->place)
           : a->path != b->path ? COMPARE(a->path, b->path)
                                : COMPARE(a->thread, b->thread);
}

static void merge_visits(struct open_gap *gap)
{
    size_t kept = 0;
    ARRAY_SORT(&gap->visits, compare_visits);
    ARRAY_EACH (visit, &gap->visits) {
        if (kept > 0 && compare_visits(visit, &gap->visits.items[kept - 1]) == 0)
            gap->visits.items[kept - 1].ns += visit->ns;
        else
            gap->visits.items[kept++] = *visit;
    }
    gap->visits.count = gap->merged_count = kept;
}

static void close_gap(struct charger *charger, struct open_gap *gap)
{
    struct long_gap whole = {gap->span.start_ns, gap->span.end_ns, 0};
    bool is_long = whole.end_ns - whole.start_ns >= long_gap_ns;
    int64_t most_ns = 0;
    merge_visits(gap);
    const struct visit *visits = gap->visits.items;
    for (size_t first = 0, end = 0; first < gap->visits.count; first = end) {
        int64_t place_ns = 0, visit_ns = 0;
        for (; end < gap->visits.count && visits[end].place == visits[first].place; end++)
            place_ns += visits[end].ns;
        for (size_t i = first; i < end; i++) {
            size_t charge = charge_visit(charger, &gap->span, visits[i],
                                         is_beyond_launching(charger, &gap->span) ||
                                             place_ns >= longest_launch_ns);
            whole.charge = place_ns > most_ns && visits[i].ns > visit_ns ? charge : whole.charge;
            visit_ns = MAX(visit_ns, visits[i].ns);
        }
        most_ns = MAX(most_ns, place_ns);
    }
    if (is_long && charger->charges->long_gaps.count < LONG_GAP_LIMIT)
        (void)ARRAY_ADD(&charger->charges->long_gaps, whole);
    gap->visits.count = gap->merged_count = 0;
    charger->open_devices &= ~(UINT64_C(1) << gap->span.group);
}

/* PyTorch's backward thread is in nothing until the main one has got as far as backward(). */
static struct visit locate(struct charger *charger, const struct trace_span *lost, int64_t now_ns,
                           int64_t *until_ns)
{
    struct thread_walk *walk = &charger->charges->walk;
    uint16_t main = trace_main_thread(charger->trace, lost->row);
    struct visit visit = {.path = thread_walk_path(walk, lost->row, now_ns, until_ns),
                          .thread = lost->row};
    if (!visit.path && lost->kind <= REASON_LATE_GUESS)
        visit =
            (struct visit){.path = thread_walk_path(walk, main, now_ns, until_ns), .thread = main};
    return visit;
}

static void spend(struct charger *charger, struct open_gap *gap, struct visit visit,
                  int64_t until_ns)
{
    struct thread_walk *walk = &charger->charges->walk;
    visit.ns = until_ns - charger->now_ns;
    thread_walk_count_loss(walk, visit.thread, visit.path, charger->now_ns, until_ns);
    if (gap->span.end_ns - gap->span.start_ns < longest_launch_ns) {
        charge_visit(charger, &gap->span, visit, is_beyond_launching(charger, &gap->span));
    } else {
        visit.place = path_place_key(call_paths_get(&walk->paths, visit.path)->place);
        charger->lacks_memory |= !ARRAY_ADD(&gap->visits, visit);
        if (gap->visits.count >= 2 * gap->merged_count + VISITS_BEFORE_MERGING)
            merge_visits(gap);
    }
    if (until_ns == gap->span.end_ns)
        close_gap(charger, gap);
}

static void advance(struct charger *charger, int64_t to_ns)
{
    while (charger->open_devices && charger->now_ns < to_ns) {
        struct visit visits[GPU_LIMIT];
        int64_t until_ns = to_ns;
        uint64_t open = charger->open_devices;
        for (uint64_t devices = open; devices; devices &= devices - 1) {
            const struct trace_span *gap = &charger->gaps[__builtin_ctzll(devices)].span;
            until_ns = MIN(until_ns, gap->end_ns);
            visits[__builtin_ctzll(devices)] = locate(charger, gap, charger->now_ns, &until_ns);
        }
        for (uint64_t devices = open; devices; devices &= devices - 1)
            spend(charger, &charger->gaps[__builtin_ctzll(devices)],
                  visits[__builtin_ctzll(devices)], until_ns);
        charger->now_ns = until_ns;
    }
    charger->now_ns = to_ns;
}

static void take_lost_span(struct charger *charger, const struct trace_span *lost)
{
    if (lost->kind <= REASON_LATE_GUESS) {
        charger->gaps[lost->group].span = *lost;
        charger->open_devices |= UINT64_C(1) << lost->group;
        return;
    }
    struct visit visit = locate(charger, lost, lost->start_ns, &(int64_t){0});
    if (lost->kind == REASON_SYNC)
        charger->last_syncs[lost->group] = visit;
    thread_walk_count_loss(&charger->charges->walk, visit.thread, visit.path, lost->start_ns,
                           lost->end_ns);
    add_charge(charger,
               (struct charge){visit.path, visit.thread, (uint8_t)lost->group, (uint8_t)lost->kind,
                               (uint8_t)(lost->kind == REASON_COPY ? role_of_activity(charger, lost)
                                                                   : ROLE_NONE),
                               (double)(lost->end_ns - lost->start_ns)});
}

bool trace_charge(struct trace *trace, struct swept_trace *swept, struct gap_charges *charges)
{
    struct charger charger = {trace, swept, charges, .now_ns = INT64_MIN};
    struct thread_walk *walk = &charges->walk;
    walk->paths.names = &trace->names;
    if (!thread_walk_begin(walk, trace->threads.count))
        return false;
    span_store_rewind(&trace->host_spans);
    span_store_rewind(&swept->lost_spans);
    for (;;) {
        const struct trace_span *span = span_store_peek(&trace->host_spans),
                                *lost = span_store_peek(&swept->lost_spans);
        if (span && (!lost || span->start_ns <= lost->start_ns)) {
            advance(&charger, span->start_ns);
            thread_walk_enter(walk, span);
            span_store_drop(&trace->host_spans);
            trace_tell_pass(trace, &trace->host_spans, 1);
        } else if (lost) {
            advance(&charger, lost->start_ns);
            take_lost_span(&charger, lost);
            span_store_drop(&swept->lost_spans);
        } else {
            break;
        }
    }
    advance(&charger, INT64_MAX);
    for (size_t thread = 0; thread < walk->thread_count; thread++)
        thread_walk_path(walk, (uint16_t)thread, INT64_MAX, &(int64_t){0});
    for (int device = 0; device < GPU_LIMIT; device++)
        ARRAY_FREE(&charger.gaps[device].visits);
    return !charger.lacks_memory;
}

void gap_charges_free(struct gap_charges *charges)
{
    thread_walk_free(&charges->walk);
    ARRAY_FREE(&charges->list);
    ARRAY_FREE(&charges->long_gaps);
    idmap_free(&charges->by_key);
}
