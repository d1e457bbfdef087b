#include "sources/kernel/driver_jobs/job_rows.h"

#include "base/clock.h"
#include "base/text.h"

enum {
    SHARED_LIMIT = 512, /* past it, a row is of no process and no ring */
    OPEN_LIMIT = 256,
    PROCESS_LIMIT = 4096,
};

/* Lengths are sums, and negative while none is known. */
struct timed_row {
    const char *state;
    struct driver_job_place place, held_by;
    uint64_t ring_key, count;
    int64_t end_ns, length_ns;
    int64_t stages_ns[STAGE_MEMORY + 1], idle_ns[IDLE_STAGE_COUNT];
};

static void add_length(int64_t *sum_ns, int64_t ns)
{
    *sum_ns = ns < 0 ? *sum_ns : MAX(*sum_ns, 0) + ns;
}

static uint64_t key_of(const struct timed_row *row)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    return (row->ring_key + (uint64_t)row->place.who.pid) * odd + (uint64_t)row->held_by.who.pid;
}

static void share(struct driver_job_rows *rows, const struct timed_row *row)
{
    uint64_t key = key_of(row);
    size_t position = idmap_get(&rows->shared_by_key, key);
    bool is_other = position == IDMAP_NONE && rows->shared.count >= SHARED_LIMIT;
    if (is_other) {
        key = (uintptr_t)row->state;
        position = idmap_get(&rows->shared_by_key, key);
    }
    if (position == IDMAP_NONE) {
        if (!ARRAY_ADD(&rows->shared, *row))
            return;
        idmap_put(&rows->shared_by_key, key, rows->shared.count - 1);
        struct timed_row *first = &rows->shared.items[rows->shared.count - 1];
        if (is_other)
            first->place = first->held_by = (struct driver_job_place){0};
        return;
    }
    struct timed_row *sum = &rows->shared.items[position];
    sum->count += row->count;
    sum->end_ns = MAX(sum->end_ns, row->end_ns);
    sum->length_ns += row->length_ns;
    for (size_t i = 0; i < COUNT_OF(sum->stages_ns); i++)
        add_length(&sum->stages_ns[i], row->stages_ns[i]);
    for (size_t i = 0; i < COUNT_OF(sum->idle_ns); i++)
        add_length(&sum->idle_ns[i], row->idle_ns[i]);
}

static int compare_lengths(const void *left, const void *right)
{
    return COMPARE(((const struct timed_row *)right)->length_ns,
                   ((const struct timed_row *)left)->length_ns);
}

static void thin(struct driver_job_rows *rows)
{
    if (rows->single.count <= rows->limit)
        return;
    ARRAY_SORT(&rows->single, compare_lengths);
    rows->short_ns = rows->single.items[rows->limit].length_ns;
    while (rows->single.count > rows->limit)
        share(rows, &rows->single.items[--rows->single.count]);
}

static void add(struct driver_job_rows *rows, const struct timed_row *row)
{
    if (row->length_ns <= rows->short_ns || !ARRAY_ADD(&rows->single, *row))
        share(rows, row);
    if (rows->single.count == 2 * rows->limit)
        thin(rows);
}

/* Each job answers for the time since its process's last one was done, so none counts twice. */
static void account(struct driver_job_rows *rows, const struct driver_job *job,
                    int64_t idle_ns[IDLE_STAGE_COUNT])
{
    int64_t stops_ns[STAGE_COUNT + 1];
    uint64_t pid = (uint64_t)job->place.who.pid;
    size_t known = idmap_get(&rows->settled_by_pid, pid);
    int64_t settled_ns = known == IDMAP_NONE ? 0 : (int64_t)known;
    driver_job_stops(job, stops_ns);
    stops_ns[STAGE_RING_WAIT] = stops_ns[STAGE_ON_CHIP];
    for (int stage = 0; stage < IDLE_STAGE_COUNT; stage++) {
        int64_t ns = stops_ns[stage + 1] - MAX(stops_ns[stage], settled_ns);
        idle_ns[stage] = stops_ns[stage] == DRIVER_JOB_NOT_SEEN ? -1 : MAX(ns, 0);
    }
    if (known == IDMAP_NONE && rows->settled_by_pid.count == PROCESS_LIMIT)
        idmap_clear(&rows->settled_by_pid);
    idmap_put(&rows->settled_by_pid, pid, (size_t)MAX(settled_ns, job->done_ns));
}

static struct timed_row row_of(struct driver_job_rows *rows, const struct driver_job *job,
                               const char *state)
{
    int64_t lengths_ns[SPAN_COUNT];
    driver_job_lengths(job, lengths_ns);
    struct timed_row row = {state,
                            job->place,
                            job->held_by,
                            job->ring_key,
                            1,
                            job->done_ns,
                            .length_ns = lengths_ns[STAGE_WHOLE]};
    memcpy(row.stages_ns, lengths_ns, sizeof row.stages_ns);
    account(rows, job, row.idle_ns);
    return row;
}

void driver_job_rows_add(struct driver_job_rows *rows, const struct driver_job *job)
{
    struct timed_row row = row_of(rows, job, DRIVER_JOB_ROW_DONE);
    add(rows, &row);
}

void driver_job_rows_add_call(struct driver_job_rows *rows, const struct driver_call *call)
{
    struct timed_row row = {.state = DRIVER_JOB_ROW_CALL,
                            .place = call->place,
                            .ring_key = ring_key(&call->place.ring),
                            .count = 1,
                            .end_ns = call->end_ns,
                            .length_ns = call->length_ns};
    memset(row.stages_ns, -1, sizeof row.stages_ns);
    memset(row.idle_ns, -1, sizeof row.idle_ns);
    add(rows, &row);
}

void driver_job_rows_add_open(struct driver_job_rows *rows, const struct driver_job *job)
{
    uint64_t key = job->ring_key + (uint64_t)job->place.who.pid;
    if (rows->open_by_key.count == OPEN_LIMIT || idmap_has(&rows->open_by_key, key))
        return;
    /* It must not be merged, so it goes where nothing is thinned. */
    thin(rows);
    if (idmap_put(&rows->open_by_key, key, 0))
        (void)ARRAY_ADD(&rows->shared, row_of(rows, job, DRIVER_JOB_ROW_OPEN));
}

static struct value milliseconds(int64_t ns)
{
    return ns < 0 ? absent(ABSENT_UNSUPPORTED) : measured((double)ns / NS_PER_MS);
}

static void fill(struct driver_job_row *row, const struct timed_row *timed, int64_t now_ns)
{
    row->pid = timed->place.who.pid;
    row->tid = timed->place.who.tid;
    row->state = timed->state;
    TEXT_COPY(row->name, timed->place.who.name);
    row->ring = timed->place.ring;
    row->count = measured((double)timed->count);
    row->ended_ms_ago = measured((double)(now_ns - timed->end_ns) / NS_PER_MS);
    row->whole_ms = milliseconds(timed->length_ns);
    for (size_t i = 0; i < COUNT_OF(row->stages_ms); i++)
        row->stages_ms[i] = milliseconds(timed->stages_ns[i]);
    for (size_t i = 0; i < COUNT_OF(row->idle_ms); i++)
        row->idle_ms[i] = milliseconds(timed->idle_ns[i]);
    if (!*timed->held_by.ring.name)
        return;
    row->holder_pid = measured(timed->held_by.who.pid);
    TEXT_COPY(row->holder_name, timed->held_by.who.name);
    row->holder_ring = timed->held_by.ring;
}

static int compare_ages(const void *left, const void *right)
{
    return COMPARE(((const struct driver_job_row *)right)->ended_ms_ago.number,
                   ((const struct driver_job_row *)left)->ended_ms_ago.number);
}

void driver_job_rows_move(struct driver_job_rows *rows, struct tick *tick)
{
    thin(rows);
    timed_row_list *lists[] = {&rows->single, &rows->shared};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        ARRAY_EACH (timed, lists[i]) {
            struct driver_job_row *row = ARRAY_PUSH(&tick->jobs);
            if (row)
                fill(row, timed, tick->monotonic_ns);
        }
        lists[i]->count = 0;
    }
    ARRAY_SORT(&tick->jobs, compare_ages);
    idmap_clear(&rows->shared_by_key);
    idmap_clear(&rows->open_by_key);
    rows->short_ns = 0;
}

void driver_job_rows_free(struct driver_job_rows *rows)
{
    ARRAY_FREE(&rows->single);
    ARRAY_FREE(&rows->shared);
    idmap_free(&rows->shared_by_key);
    idmap_free(&rows->open_by_key);
    idmap_free(&rows->settled_by_pid);
}
