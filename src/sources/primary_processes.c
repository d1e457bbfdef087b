#include "sources/primary_processes.h"

#include "base/clock.h"

/* A fully loaded GPU counts for as much as 4 GiB of memory. */
static const double mib_per_load_pct = 40;
static const double fade_s = 90;

/* Finding a process's descendants is dear, so one that comes and goes is not worth it. */
static const int64_t challenge_ns = 400 * NS_PER_MS;

static double weight_of(const struct process_row *row, double load)
{
    return 1 + row->vram_mib.number + row->gtt_mib.number + mib_per_load_pct * load;
}

static void update_primary(struct primary_process *primary, int gpu_index, const struct tick *tick)
{
    double own_weight = 0;
    double best_weight = 0;
    int best = 0;
    primary->peak_load *= MAX(1 - (double)tick->elapsed_ns / NS_PER_S / fade_s, 0);
    ARRAY_EACH (row, &tick->processes) {
        /* One without a name is of another PID namespace. */
        if (row->gpu_index != gpu_index || !row->name[0])
            continue;
        if (row->pid == primary->pid) {
            primary->peak_load = MAX(primary->peak_load, row->util_pct.number);
            own_weight = weight_of(row, primary->peak_load);
        } else if (weight_of(row, row->util_pct.number) > best_weight) {
            best_weight = weight_of(row, row->util_pct.number);
            best = row->pid;
        }
    }
    if (own_weight <= 0)
        primary->pid = 0;
    if (best_weight <= 1.25 * own_weight)
        best = 0;
    if (best != primary->challenger)
        primary->challenged_ns = tick->monotonic_ns;
    primary->challenger = best;
    if (best && (tick->starts_run || tick->monotonic_ns - primary->challenged_ns >= challenge_ns))
        *primary = (struct primary_process){.pid = best};
}

void primary_processes_update(struct primaries *primaries, const struct tick *tick, pid_list *pids)
{
    ARRAY_EACH (gpu, &tick->gpus) {
        struct primary_process *primary = &primaries->by_gpu[gpu->index];
        /* A card that does not answer lists nobody, and that is when its lead matters. */
        if (presence_named(gpu->status) != ABSENT_STALE &&
            presence_named(gpu->status) != ABSENT_LOST)
            update_primary(primary, gpu->index, tick);
        if (primary->pid)
            (void)ARRAY_ADD(pids, primary->pid);
    }
}
