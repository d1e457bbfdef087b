#include "analysis/samples/driver_job_waits.h"

#include "analysis/samples/holders.h"

enum {
    PROCESS_LIMIT = 64
};

struct waiter {
    int pid;
    double idle_ms[IDLE_STAGE_COUNT], all_ms;
};

static double within_bounds(struct value ms)
{
    return CLAMP(ms.number, 0, 1e9);
}

/* Of the followed processes that use the GPU, the one that lost most. */
static struct waiter worst_waiter(const struct sample *sample, const struct program *program,
                                  const struct gpu_sample *gpu, const struct tick *tick)
{
    struct waiter waiters[PROCESS_LIMIT], worst = {0};
    size_t count = 0;
    ARRAY_EACH (row, &tick->jobs) {
        struct waiter *waiter = waiters;
        while (waiter < waiters + count && waiter->pid != row->pid)
            waiter++;
        if (!program_member(program, row->pid) || !holdings_cover(sample, program, gpu, row->pid) ||
            waiter == waiters + PROCESS_LIMIT)
            continue;
        if (waiter == waiters + count)
            waiters[count++] = (struct waiter){.pid = row->pid};
        for (int stage = 0; stage < IDLE_STAGE_COUNT; stage++) {
            waiter->idle_ms[stage] += within_bounds(row->idle_ms[stage]);
            waiter->all_ms += within_bounds(row->idle_ms[stage]);
        }
        worst = waiter->all_ms > worst.all_ms ? *waiter : worst;
    }
    return worst;
}

static void add_holder(struct sample *sample, int gpu, const struct driver_job_row *row, double pct)
{
    int pid = (int)CLAMP(row->holder_pid.number, 0, PID_LIMIT);
    ARRAY_EACH (known, &sample->processes) {
        if (known->role == PROCESS_HOLDING_JOBS && known->who.pid == pid && known->gpu == gpu) {
            known->amount += pct;
            return;
        }
    }
    if (pid)
        sample_add_process(sample,
                           (struct process_sample){task_of_process(pid, row->holder_name),
                                                   PROCESS_HOLDING_JOBS, gpu, .amount = pct});
}

static void give_to_gpu(struct sample *sample, const struct program *program,
                        struct gpu_sample *gpu, const struct tick *tick)
{
    double pct_per_ms = 0.1 / sample->seconds;
    struct waiter worst = worst_waiter(sample, program, gpu, tick);
    for (int stage = 0; stage < IDLE_STAGE_COUNT; stage++)
        gpu->gauges[GAUGE_IDLE_PREP + stage] = measured(worst.idle_ms[stage] * pct_per_ms);
    ARRAY_EACH (row, &tick->jobs)
        if (row->pid == worst.pid && is_present(row->holder_pid))
            add_holder(sample, gpu->index, row,
                       pct_per_ms * (within_bounds(row->idle_ms[STAGE_FENCE_WAIT]) +
                                     within_bounds(row->idle_ms[STAGE_QUEUE_WAIT])));
}

void driver_job_waits_take(struct sample *sample, const struct program *program,
                           const struct tick *tick)
{
    if (sample->seconds <= 0 || program->members.count == 0)
        return;
    ARRAY_EACH (gpu, &sample->gpus)
        give_to_gpu(sample, program, gpu, tick);
    give_to_gpu(sample, program, &sample->stand_in, tick);
}
