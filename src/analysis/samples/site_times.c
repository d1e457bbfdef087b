#include "analysis/samples/site_times.h"

#include "base/text.h"

enum {
    SITE_TIME_LIMIT = 4096
};

static float seconds_of(int ms)
{
    return (float)ms / 1000;
}

static bool has_run(const struct thread_sample *thread)
{
    return thread->usage[USAGE_RUN_S] > 0 || thread->usage[USAGE_WAKES] > 0;
}

/* A thread that sleeps for good has a row only now and then, and is where it was. */
static void add_still_threads(struct sample *sample, const struct program *program)
{
    ARRAY_EACH (thread, &sample->threads) {
        struct sighted_thread *sighted = program_sighted(program, thread->who.tid);
        if (!sighted || sighted->seen_ns == sample->end_ns)
            continue;
        sighted->is_still &= !has_run(thread);
        if (sighted->is_still)
            (void)ARRAY_ADD(&sample->sites,
                            (struct site_time){thread->who.tid, task_kin(&thread->who),
                                               sighted->site, sighted->kind,
                                               .seconds = (float)sample->seconds});
    }
}

void site_times_take(struct sample *sample, const struct thread_sampler *threads,
                     struct program *program, const struct tick *tick)
{
    ARRAY_EACH (row, &tick->stacks.rows) {
        size_t position = idmap_get(&threads->position_by_tid, (uint64_t)row->tid);
        if (position == IDMAP_NONE || sample->sites.count == SITE_TIME_LIMIT)
            continue;
        const struct thread_sample *thread = &sample->threads.items[position];
        float seconds = MIN(seconds_of(row->ms), 2 * (float)sample->seconds);
        site_id site = sites_take(program->sites, row->stack, seconds);
        (void)ARRAY_ADD(&sample->sites,
                        (struct site_time){row->tid, task_kin(&thread->who), site, row->kind,
                                           seconds, seconds_of(row->joined_ms),
                                           seconds_of(row->gap_ms)});
        struct sighted_thread *sighted = row->ms > 0 ? program_sight(program, row->tid) : NULL;
        if (!sighted)
            continue;
        bool is_first = sighted->seen_ns != sample->end_ns;
        sighted->is_still = is_first && row->kind != WAIT_RUNNING;
        sighted->seen_ns = sample->end_ns;
        if (!is_first && row->ms <= sighted->ms)
            continue;
        sighted->ms = row->ms;
        sighted->site = site;
        sighted->kind = row->kind;
        TEXT_COPY(sighted->name, row->name);
    }
    if (program->sighted.count > 0)
        add_still_threads(sample, program);
}
