/*
 * What a live view shows: the latest of everything, a short history, totals, and why. It is fed
 * ticks, live or replayed, and owns all that it holds but the origins, which are the feed's.
 */
#pragma once

#include "analysis/live/driver_job_lines.h"
#include "analysis/live/probe_lines.h"
#include "analysis/live/recent_account.h"
#include "analysis/live/why.h"

enum {
    HISTORY_TICKS = 600,
    LIVE_PROCESS_LIMIT = 4096,
    LIVE_THREAD_LIMIT = 2048,
    LIVE_DISK_LIMIT = 64,
};

enum trend {
    TREND_LOAD,
    TREND_MEMORY_ACTIVITY,
    TREND_VRAM,
    TREND_POWER,
    TREND_COUNT,
};

struct point {
    float values[TREND_COUNT]; /* NaN where nothing was measured */
    bool is_stalled;
};

enum {
    XIDS_KEPT = 4
};

/* What is wrong with a card, whether or not it costs time yet. The worst come first. */
enum card_fault {
    FAULT_XID,
    FAULT_ECC_UNCORRECTED,
    FAULT_ECC_RISING, /* those that were corrected */
    FAULT_HOT,
    FAULT_NVLINK_DOWN,
    FAULT_NARROW_LINK,
    FAULT_UNREAD_LOAD,
    FAULT_UNREAD_SENSORS,
    FAULT_COUNT,
};

struct live_gpu {
    struct gpu_row row; /* its pointers lead into this struct, or to static text */
    struct device device;
    struct why why;
    struct point history[HISTORY_TICKS];
    int process_count;
    int xids[XIDS_KEPT]; /* the recent ones that differ, the latest first; 0 for none */
    double most_nvlinks;
    bool had_load;
    int64_t last_xid_ns;
    struct value corrected;
    int64_t corrected_ns;             /* when those errors last grew */
    struct value faults[FAULT_COUNT]; /* each with its number, count or temperature */
    double fault_limits[FAULT_COUNT];

    double measured_s, busy_s, throttled_s[3]; /* the last by the bits of GPU_THROTTLE */
    struct value energy_j, native_energy_j;
};

struct live_thread {
    int pid, tid;
    char name[TASK_NAME_SIZE];
    char state;
    char wchan[40], waits[40];
    struct value cpu_pct, queued_pct;
};

struct live_disk {
    struct disk_row row; /* without its name */
    char name[DISK_NAME_SIZE];
};

/* Zeroed is empty. */
struct live_state {
    uint64_t wanted_gpus; /* a bit for each index, or 0 for all */
    bool is_recording_paused;
    bool is_public;   /* other users may see its jobs, as on a dashboard */
    int64_t shift_ns; /* how much later the ticks' times are than the clock was */

    char host[80];
    int cpu_count;
    int64_t interval_ns;
    int64_t tick_count;
    int64_t times_ns[HISTORY_TICKS]; /* since the epoch; a ring, like the histories */
    uint64_t missed_ticks;
    notice_list notices;

    ARRAY(struct live_gpu *) gpus; /* by rising index */
    sensor_list sensors;
    ARRAY(struct process_row) processes; /* one that is followed but on no GPU has the index -1 */
    int64_t listed_ns;                   /* when a tick last had any */
    ARRAY(struct live_thread) threads;
    struct system_row system;
    struct point host_history[HISTORY_TICKS]; /* its load is the CPU's */
    ARRAY(struct live_disk) disks;
    struct probe_lines probes;
    struct driver_job_lines driver_jobs;
    struct why progress;        /* where there is no GPU */
    struct explanation of_jobs; /* of ranks, as they have been lately */
    int64_t jobs_judged_ns;
    struct recent_account recent;
    struct engine *engine;
};

void live_state_add(struct live_state *live, const struct run_info *info, const struct tick *tick);

/* Brings the whys up to date, which is worth its cost only before they are shown. */
void live_state_judge(struct live_state *live);

/* It is then empty again. */
void live_state_free(struct live_state *live);

/* The place in the rings of the tick that was `age` ticks ago. */
static inline size_t live_slot(const struct live_state *live, int64_t age)
{
    return (size_t)((live->tick_count - 1 - age + HISTORY_TICKS) % HISTORY_TICKS);
}

static inline int64_t live_time_ns(const struct live_state *live)
{
    return live->times_ns[live_slot(live, 0)];
}

/* The same moment as the machine's clock had it, for showing. */
static inline int64_t live_clock_ns(const struct live_state *live)
{
    return live_time_ns(live) - live->shift_ns;
}

/* NULL if it has no row. */
const struct live_thread *live_thread(const struct live_state *live, int tid);

/* NULL for the stand-in's. */
const struct live_gpu *live_gpu_of(const struct live_state *live, const struct why *why);

/* FAULT_COUNT if it has none, or is NULL. */
enum card_fault live_gpu_worst_fault(const struct live_gpu *gpu);

/* That whose news matters most. */
const struct why *live_worst(const struct live_state *live);

/* live_signals.c: the totals, as counters. With the signals locked. */
void live_update_signals(const struct live_state *live, struct signals *signals,
                         int64_t own_cpu_ns);

/* No GPU is up while none is sampled. The next update undoes it. */
void live_mark_signals_stale(struct signals *signals);
