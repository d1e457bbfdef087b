/* A tick, reduced to what finding stalls needs and owning its strings, so that it can be kept. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "analysis/moments/device_use.h"
#include "base/array.h"
#include "base/idmap.h"
#include "model/device.h"
#include "model/feed.h"
#include "model/scopes/scope_times.h"
#include "model/wait.h"

enum {
    TASK_NAME_SIZE = 32,
    MOMENT_THREAD_LIMIT = 256,
    MOMENT_OUTSIDER_LIMIT = 256,
    MOMENT_LATE_LIMIT = 1024, /* frames, and their threads */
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

struct thread_sample {
    struct task who;
    float usage[USAGE_COUNT];
    uint64_t cores; /* a bit for the one it ran on, modulo 64 */
    uint8_t look_count, peer_count;
    uint8_t looks[LOOK_LIMIT];           /* enum wait_kind */
    uint8_t peer_kinds[WAIT_PEER_LIMIT]; /* the same */
    int peers[WAIT_PEER_LIMIT];
};

/* Figures that are averaged over a stretch. Those up to GAUGE_GPU_COUNT are of one GPU. */
enum gauge {
    GAUGE_GPU_UTIL,
    GAUGE_MEM_UTIL,
    GAUGE_POWER,
    GAUGE_CLOCK,
    GAUGE_TEMP,
    GAUGE_VRAM_PCT,
    GAUGE_GTT,
    GAUGE_SM_ACTIVE,
    GAUGE_SM_OCCUPANCY,
    GAUGE_POWER_LIMITED, /* these four are 0 or 100 in a moment */
    GAUGE_HEAT_LIMITED,
    GAUGE_BRAKED, /* by the hardware, for heat or for power */
    GAUGE_LOST,
    GAUGE_GPU_COUNT,

    GAUGE_PROGRESS = GAUGE_GPU_COUNT, /* a second */
    GAUGE_CPU,
    GAUGE_STEAL,
    GAUGE_QUOTA_HELD, /* time in which a cgroup's quota held the program back, in % of a core */
    GAUGE_QUOTA,
    GAUGE_PSI_CPU,
    GAUGE_PSI_MEMORY,
    GAUGE_PSI_IO,
    GAUGE_MEMORY_AVAILABLE,
    GAUGE_DISK_UTIL,
    GAUGE_WORK, /* what got done, as a share of what does when all is well */

    GAUGE_WORKING, /* these five divide the time of traced devices, in percent */
    GAUGE_TRANSFERRING,
    GAUGE_LAUNCH_GAPS,
    GAUGE_SYNC_GAPS,
    GAUGE_HOST_GAPS,
    GAUGE_KERNEL_US,
    GAUGE_FRAME_MS,

    GAUGE_IDLE_PREP, /* in percent of the time, as a job_row has them */
    GAUGE_IDLE_FENCE,
    GAUGE_IDLE_QUEUE,
    GAUGE_COUNT,
};

struct gpu_sample {
    int index;
    double reading; /* the load at the tick itself, where GAUGE_GPU_UTIL is a mean of several */
    bool is_sampled;
    struct value gauges[GAUGE_GPU_COUNT];
};

/* A process seen from outside: on a GPU with this much VRAM, or using this much of a core. */
struct outsider {
    struct task who;
    enum {
        OUTSIDER_ON_CPU,
        OUTSIDER_ON_GPU,
        OUTSIDER_OWN_ON_GPU,
        OUTSIDER_HOLDING_JOBS /* up, for this much of the time */
    } role;
    int gpu;
    double amount;
    struct value load; /* on that GPU, in percent */
};

static inline bool outsider_is_on_gpu(const struct outsider *outsider)
{
    return outsider->role == OUTSIDER_ON_GPU || outsider->role == OUTSIDER_OWN_ON_GPU;
}

struct late_frame {
    int64_t start_ns, length_ns, usual_ns;
    int pid;
    size_t first_thread, thread_count; /* in `late_threads`, from the one that presents */
};

struct moment {
    int64_t end_ns; /* since the epoch */
    double seconds; /* 0 at the start of a run, and after a gap */
    bool starts_run;
    bool target_has_ended, all_have_ended;
    bool changes_clocksource;
    int64_t clock_step_ns;
    int xid; /* the first such error, or 0 */
    double progress_made;
    double worked_s;         /* by a traced device, as was learnt in this moment */
    bool counts_device_time; /* as progress, in milliseconds */
    bool lacks_progress;     /* since the trace that gave it has ended */
    bool counts_only_scopes; /* as progress; a phase may have few of them */
    struct value gauges[GAUGE_COUNT];
    ARRAY(struct gpu_sample) gpus;
    ARRAY(struct thread_sample) threads;
    ARRAY(struct outsider) outsiders;
    scope_time_list scopes;
    ARRAY(struct late_frame) late_frames;
    ARRAY(struct thread_sample) late_threads; /* with only their looks */
};

/* Gives the moment that is `distance` before the newest, or NULL. */
typedef struct moment *moment_lookup(void *context, int distance);

void moment_free(struct moment *moment);
