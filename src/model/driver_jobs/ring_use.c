#include "model/driver_jobs/ring_use.h"

enum {
    RING_LIMIT = 4096, /* xe has one for each queue that is ever made */
    TURN_COUNT = 8,
};

/* Jobs of one process in a row. */
struct turn {
    struct thread_id who;
    int64_t from_ns, until_ns, busy_ns;
};

struct ring_use {
    int64_t last_run_ns, free_ns; /* of the job that was done last */
    struct turn turns[TURN_COUNT];
    unsigned latest;
};

static struct ring_use *find(const struct ring_uses *uses, const struct driver_job *job)
{
    size_t position = idmap_get(&uses->by_key, job->use_key);
    return position == IDMAP_NONE ? NULL : &uses->rings.items[position];
}

/* A ring is taken to do one job at a time, unless a later one is seen to end first. */
static int64_t start_of(const struct ring_use *ring, const struct driver_job *job)
{
    int64_t free_ns = ring && ring->last_run_ns <= job->run_ns ? ring->free_ns : 0;
    return CLAMP(job->run_ns, free_ns, job->done_ns);
}

/* A process's own earlier jobs are not what held it up. */
static int64_t time_taken(const struct turn *turn, const struct driver_job *job)
{
    int64_t from_ns = job->ready_ns == DRIVER_JOB_NOT_SEEN ? job->run_ns : job->ready_ns;
    int64_t shared_ns = MIN(turn->until_ns, job->start_ns) - MAX(turn->from_ns, from_ns);
    return turn->who.pid == job->place.who.pid ? 0 : CLAMP(shared_ns, 0, turn->busy_ns);
}

/* Whoever had the ring for longest meanwhile, unless the wait for a fence was longer still. */
static void blame(const struct turn *turns, size_t count, struct driver_job *job)
{
    int64_t taken_ns[TURN_COUNT + 1];
    int64_t most_ns = job->ready_ns == DRIVER_JOB_NOT_SEEN ? 0 : job->ready_ns - job->queued_ns;
    for (size_t i = 0; i < count; i++) {
        taken_ns[i] = time_taken(&turns[i], job);
        int64_t all_ns = 0;
        for (size_t other = 0; other <= i && taken_ns[i] > 0; other++)
            all_ns += turns[other].who.pid == turns[i].who.pid ? taken_ns[other] : 0;
        if (all_ns > most_ns) {
            most_ns = all_ns;
            job->held_by = (struct driver_job_place){turns[i].who, job->place.ring};
        }
    }
}

static struct ring_use *add_ring(struct ring_uses *uses, const struct driver_job *job)
{
    if (uses->rings.count == RING_LIMIT) {
        uses->rings.count = 0;
        idmap_clear(&uses->by_key);
    }
    struct ring_use *ring = ARRAY_PUSH(&uses->rings);
    return ring && idmap_put(&uses->by_key, job->use_key, uses->rings.count - 1) ? ring : NULL;
}

void ring_uses_finish(struct ring_uses *uses, struct driver_job *job)
{
    struct ring_use *ring = find(uses, job);
    job->start_ns = start_of(ring, job);
    if (!ring && !(ring = add_ring(uses, job)))
        return;
    if (ring->free_ns > job->ready_ns)
        blame(ring->turns, TURN_COUNT, job);
    struct turn *turn = &ring->turns[ring->latest];
    if (turn->who.pid != job->place.who.pid || turn->busy_ns == 0) {
        ring->latest = (ring->latest + 1) % TURN_COUNT;
        turn = &ring->turns[ring->latest];
        *turn = (struct turn){job->place.who, job->start_ns, 0, 0};
    }
    turn->until_ns = ring->free_ns = job->done_ns;
    turn->busy_ns = MIN(turn->busy_ns + job->done_ns - job->start_ns, turn->until_ns);
    ring->last_run_ns = job->run_ns;
}

void ring_uses_suppose(const struct ring_uses *uses, struct driver_job *job,
                       const struct driver_job *ahead, int64_t now_ns)
{
    const struct ring_use *ring = find(uses, job);
    struct turn turns[TURN_COUNT + 1] = {0};
    job->run_ns = job->run_ns == DRIVER_JOB_NOT_SEEN ? now_ns : job->run_ns;
    job->done_ns = now_ns;
    job->start_ns = ahead ? now_ns : start_of(ring, job);
    if (ring)
        memcpy(turns, ring->turns, sizeof ring->turns);
    if (ahead) {
        int64_t from_ns = MAX(ahead->run_ns, ring ? ring->free_ns : 0);
        turns[TURN_COUNT] = (struct turn){ahead->place.who, from_ns, now_ns, now_ns - from_ns};
    }
    blame(turns, COUNT_OF(turns), job);
}

void ring_uses_free(struct ring_uses *uses)
{
    ARRAY_FREE(&uses->rings);
    idmap_free(&uses->by_key);
}
