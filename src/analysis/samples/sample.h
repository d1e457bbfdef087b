/* A tick, reduced to what the account needs and owning its strings, so that it can be kept. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "analysis/code/sites.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/idmap.h"
#include "model/device.h"
#include "model/scopes/scope_times.h"
#include "model/signals/progress.h"
#include "model/wait.h"
#include "sweep/sweep.h"

enum {
    TASK_NAME_SIZE = 32,
    SAMPLE_THREAD_LIMIT = 256,
    SAMPLE_PROCESS_LIMIT = 256,
    SAMPLE_LATE_LIMIT = 1024, /* frames, and their threads */
    HOLDER_LIMIT = 16,
    STAND_IN = -1, /* the index of what is judged where there is no GPU */
};

struct task {
    int pid, tid, ppid;
    char name[TASK_NAME_SIZE];
};

/* What a thread used. Each is a sum over time. */
enum usage {
    USAGE_SECONDS, /* for which it was observed */
    USAGE_RUN_S,
    USAGE_SYSTEM_S,
    USAGE_QUEUED_S,
    USAGE_WAKES,
    USAGE_WAKES_KNOWN_S, /* monitor's files do not have them */
    USAGE_READ_BYTES,
    USAGE_WRITTEN_BYTES,
    USAGE_MAJOR_FAULTS,
    USAGE_WRITE_CALLS,
    USAGE_COUNT,
};

/* Wakes a second from which a thread goes round a loop, and does not only check a timer. */
#define LOOP_WAKES 8

/* What a thread's name says of it. */
enum thread_role {
    THREAD_ORDINARY,
    THREAD_HELPER,   /* of a driver or a library; it feeds no GPU, and nobody waits for it */
    THREAD_BACKWARD, /* PyTorch's, which feeds the GPU while the main thread waits for it */
};

struct thread_sample {
    struct task who;
    float usage[USAGE_COUNT];
    float wake_rate;
    uint64_t cores;        /* a bit for the one it ran on, modulo 64 */
    uint16_t allowed_cpus; /* by its affinity, or 0 */
    uint8_t role;          /* enum thread_role */
    uint8_t look_count, peer_count;
    uint8_t looks[LOOK_LIMIT];           /* enum wait_kind */
    uint8_t peer_kinds[WAIT_PEER_LIMIT]; /* the same */
    int peers[WAIT_PEER_LIMIT];
};

/* The time for which a thread was seen at one site, doing one thing. */
struct site_time {
    int tid;
    uint32_t kin; /* the same for the workers of one pool */
    site_id site;
    enum wait_kind kind;
    float seconds, joined_s, gap_s; /* the last two as a stack_row has them */
};

/* Figures that are averaged over a window. Those up to GAUGE_GPU_COUNT are of one GPU. */
enum gauge {
    GAUGE_GPU_UTIL,
    GAUGE_MEM_UTIL,
    GAUGE_VIDEO,
    GAUGE_POWER,
    GAUGE_CLOCK,
    GAUGE_TEMP,
    GAUGE_VRAM_PCT,
    GAUGE_VRAM_TOTAL,
    GAUGE_GTT,
    GAUGE_SM_ACTIVE,
    GAUGE_SM_OCCUPANCY,
    GAUGE_POWER_LIMITED, /* these three are 0 or 100 in a sample */
    GAUGE_HEAT_LIMITED,
    GAUGE_BRAKED, /* by the hardware, for heat or for power */

    GAUGE_CLOCK_SET, /* the same; those from here on are sensors, which keep their last value */
    GAUGE_MAX_CLOCK,
    GAUGE_POWER_LIMIT,
    GAUGE_DEFAULT_POWER_LIMIT,
    GAUGE_LINK_GENERATION,
    GAUGE_BEST_LINK_GENERATION,
    GAUGE_LINK_WIDTH,
    GAUGE_BEST_LINK_WIDTH,
    GAUGE_LINK_TRAFFIC, /* in MB/s, of the busier direction */

    GAUGE_PROGRESS, /* a second */
    GAUGE_REQUESTS, /* that an inference engine holds */
    GAUGE_TRACED,   /* in percent, one for each traced_use */
    GAUGE_KERNEL_US = GAUGE_TRACED + TRACED_USE_COUNT,
    GAUGE_IDLE_PREP, /* in percent of the time, as a driver_job_row has them */
    GAUGE_IDLE_FENCE,
    GAUGE_IDLE_QUEUE,
    GAUGE_GPU_COUNT,

    GAUGE_CPU = GAUGE_GPU_COUNT,
    GAUGE_STEAL,
    GAUGE_QUOTA_HELD, /* time in which a cgroup's quota held the program back, in % of a core */
    GAUGE_QUOTA,
    GAUGE_PSI_CPU,
    GAUGE_PSI_MEMORY,
    GAUGE_PSI_IO,
    GAUGE_MEMORY_AVAILABLE,
    GAUGE_DISK_UTIL,
    GAUGE_FRAME_MS,
    GAUGE_COUNT,
};

enum holding {
    HELD_BY_NOBODY, /* that the account is of */
    HELD_AS_LISTED,
    HELD_PRESUMABLY, /* its list cannot show the program, so the followed processes stand in */
};

struct holders {
    int count;
    int pids[HOLDER_LIMIT];
};

static inline bool holders_have(const struct holders *holders, int pid)
{
    for (int i = 0; i < holders->count; i++)
        if (holders->pids[i] == pid)
            return true;
    return false;
}

struct progress {
    enum progress_kind kind; /* the best that is at hand; only that is counted */
    double made;
    bool has_stirred; /* an engine's cache grew, although no count did */
};

/* What a trace has added in this tick. A kernel is recorded when it ends, and a gap after that. */
struct trace_growth {
    bool is_on, was_on;
    double seconds[TRACED_USE_COUNT];
};

struct gpu_sample {
    int index;
    bool is_silent;         /* it gave no reading, although it has given some */
    bool is_lost;           /* silent, and not just a little late */
    double late_s;          /* for how long it had been late before this sample */
    bool has_clock_levels;  /* its highest clock is only the last of those, as on AMD */
    bool reaches_full_load; /* it is known to read 100% for a kernel that never ends */
    struct value load;      /* from 0 to 1, on any of its engines or instances */
    double reading;  /* the driver's own at the tick, where GAUGE_GPU_UTIL is a mean of several */
    int readings;    /* in that mean */
    double window_s; /* the longest over which the driver may have averaged it */
    struct value vram_mib;
    double others_load; /* the part of `load` that is other programs' */
    enum holding holding;
    bool has_compute_holder, has_other_program;
    bool works_elsewhere;   /* each of its holders keeps another GPU busy */
    bool has_hidden_users;  /* its users are out of sight, and those in sight are on other GPUs */
    struct holders holders; /* where it is presumed, at most a rank */
    struct progress progress;
    struct trace_growth trace;
    struct value gauges[GAUGE_GPU_COUNT];
};

/* A process seen from outside: on a GPU with this much VRAM, or using this much of a core. */
struct process_sample {
    struct task who;
    enum process_role {
        PROCESS_NEIGHBOUR_ON_CPU,
        PROCESS_OTHER_ON_GPU,
        PROCESS_OWN_ON_GPU,
        PROCESS_HOLDING_JOBS /* up, for this much of the time */
    } role;
    int gpu;
    bool only_draws;
    double amount;
    struct value load; /* on that GPU, in percent */
};

static inline bool process_is_on_gpu(const struct process_sample *process)
{
    return process->role == PROCESS_OTHER_ON_GPU || process->role == PROCESS_OWN_ON_GPU;
}

struct late_frame {
    int64_t start_ns, length_ns, usual_ns;
    int pid;
    size_t first_thread, thread_count; /* in `late_threads`, from the one that presents */
};

/* What befell the machine at one moment, and may explain what came after. */
struct faults {
    bool changes_clocksource;
    int64_t clock_step_ns;
    uint64_t xid_gpus; /* a bit for each that had such an error */
    int xid;           /* the first */
};

struct sample {
    int64_t end_ns; /* since the epoch */
    double seconds; /* 0 at the start of a run, and after a gap */
    double gap_s;
    struct faults faults;
    struct value gauges[GAUGE_COUNT]; /* those from GAUGE_GPU_COUNT on */
    ARRAY(struct gpu_sample) gpus;
    struct gpu_sample stand_in; /* with all progress and traces */
    ARRAY(struct thread_sample) threads;
    ARRAY(struct site_time) sites;
    ARRAY(struct process_sample) processes;
    scope_time_list scopes;
    ARRAY(struct late_frame) late_frames;
    ARRAY(struct thread_sample) late_threads; /* with only their looks */
};

static inline int64_t sample_start_ns(const struct sample *sample)
{
    return sample->end_ns - (int64_t)(sample->seconds * NS_PER_S + 0.5);
}

/* NULL if it has no row of that GPU. */
const struct gpu_sample *sample_gpu(const struct sample *sample, int index);

uint32_t task_kin(const struct task *who);
struct task task_of_process(int pid, const char *name);
void sample_add_process(struct sample *sample, struct process_sample process);
void faults_merge(struct faults *faults, const struct faults *more);

/* Keeps its memory. */
void sample_clear(struct sample *sample);
void sample_free(struct sample *sample);
