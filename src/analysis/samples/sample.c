#include "analysis/samples/sample.h"

#include "base/text.h"

const struct gpu_sample *sample_gpu(const struct sample *sample, int index)
{
    ARRAY_EACH (gpu, &sample->gpus)
        if (gpu->index == index)
            return gpu;
    return index == STAND_IN ? &sample->stand_in : NULL;
}

uint32_t task_kin(const struct task *who)
{
    char stem[TASK_NAME_SIZE];
    text_copy_span(stem, sizeof stem, who->name, strcspn(who->name, "0123456789"));
    uint64_t family = who->tid == who->pid ? 2 * (uint64_t)who->ppid + 1 : 2 * (uint64_t)who->pid;
    return (uint32_t)(text_hash(TEXT_HASH_SEED + family, stem) >> 16);
}

struct task task_of_process(int pid, const char *name)
{
    struct task task = {.pid = pid, .tid = pid};
    TEXT_COPY(task.name, name ? name : "");
    return task;
}

void sample_add_process(struct sample *sample, struct process_sample process)
{
    if (sample->processes.count < SAMPLE_PROCESS_LIMIT)
        (void)ARRAY_ADD(&sample->processes, process);
}

void faults_merge(struct faults *faults, const struct faults *more)
{
    faults->xid = faults->xid ? faults->xid : more->xid;
    faults->xid_gpus |= more->xid_gpus;
    faults->changes_clocksource |= more->changes_clocksource;
    if (llabs(more->clock_step_ns) > llabs(faults->clock_step_ns))
        faults->clock_step_ns = more->clock_step_ns;
}

void sample_clear(struct sample *sample)
{
    *sample = (struct sample){
        .gpus = {sample->gpus.items, 0, sample->gpus.capacity},
        .stand_in = {.index = STAND_IN, .readings = 1, .holding = HELD_PRESUMABLY},
        .threads = {sample->threads.items, 0, sample->threads.capacity},
        .sites = {sample->sites.items, 0, sample->sites.capacity},
        .processes = {sample->processes.items, 0, sample->processes.capacity},
        .scopes = {sample->scopes.items, 0, sample->scopes.capacity},
        .late_frames = {sample->late_frames.items, 0, sample->late_frames.capacity},
        .late_threads = {sample->late_threads.items, 0, sample->late_threads.capacity},
    };
}

void sample_free(struct sample *sample)
{
    ARRAY_FREE(&sample->gpus);
    ARRAY_FREE(&sample->threads);
    ARRAY_FREE(&sample->sites);
    ARRAY_FREE(&sample->processes);
    ARRAY_FREE(&sample->scopes);
    ARRAY_FREE(&sample->late_frames);
    ARRAY_FREE(&sample->late_threads);
}
