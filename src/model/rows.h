/* What one tick knows about one GPU, process, disk or thread. metric.c describes each field. */
#pragma once

#include "base/array.h"
#include "model/driver_jobs/driver_job.h"
#include "model/value.h"
#include "procfs/task_files.h"

#define BYTES_PER_MIB 1048576.0

enum {
    GPU_NAME_SIZE = 96,
    CGROUP_SIZE = 256, /* Kubernetes' paths take about 200 */
    PROCESS_NAME_SIZE = 128,
    DISK_NAME_SIZE = 48,
    DRIVER_JOB_NAME_SIZE = 24, /* 16, and what CSV adds */
    WCHAN_SIZE = 64,
    CPU_LIST_SIZE = 1024,
    POD_ID_SIZE = 40,
    RANK_ID_SIZE = 20,
    USER_NAME_SIZE = 36,
    SENSOR_LABEL_SIZE = 32,
    SENSOR_SOURCE_SIZE = 56,
};

enum gpu_metric {
    GPU_UTIL,
    GPU_MEM_UTIL,
    GPU_VRAM_TOTAL,
    GPU_VRAM_USED,
    GPU_VRAM_FREE,
    GPU_VRAM_USED_PCT,
    GPU_TEMP,
    GPU_POWER,
    GPU_SM_CLOCK,
    GPU_MEM_CLOCK,
    GPU_VRAM_RESERVED,
    GPU_GTT_TOTAL,
    GPU_GTT_USED,
    GPU_THROTTLE,
    GPU_SM_ACTIVE,
    GPU_SM_OCCUPANCY,
    GPU_TENSOR_ACTIVE,
    GPU_METRIC_COUNT,
};

/* What holds a GPU's clock down: the bits of GPU_THROTTLE. */
enum throttle_reason {
    THROTTLE_POWER = 1,
    THROTTLE_HEAT = 2,
    THROTTLE_HARDWARE = 4,
};

static inline int throttle_reasons(struct value bits)
{
    return (int)CLAMP(bits.number, 0, 255);
}

/* The `const char *` fields of a row stay valid until the next tick is asked for. */

struct gpu_row {
    const struct device *device;
    int index;
    const char *name;
    const char *status;    /* presence_name() of the card as a whole */
    const char *vram_kind; /* "dedicated", "unified" or NULL */
    struct value age_ms;
    struct value sampled_util_pct;
    struct value values[GPU_METRIC_COUNT];
};

struct process_row {
    int gpu_index;
    int pid;
    const char *type; /* "C", "G" or "C+G" */
    char name[PROCESS_NAME_SIZE];
    struct value vram_mib;
    struct value mig_instance;
    struct value gtt_mib;
    struct value util_pct;
    char engines[PROCESS_NAME_SIZE];
    char cgroup[CGROUP_SIZE];
    char container[PROCESS_NAME_SIZE];
    struct value inner_pid;
    char pod[POD_ID_SIZE];
    char user[USER_NAME_SIZE];
    struct value cpu_pct, rss_mib;
    struct value rank;
    char job[RANK_ID_SIZE];
    char script[PROCESS_NAME_SIZE]; /* that it interprets; it is shown live, and is no column */
};

struct sensor_row {
    int gpu_index;
    const char *quantity; /* a name in sensor.c's table, unless a later version recorded it */
    char label[SENSOR_LABEL_SIZE];
    struct value value, limit;
    const char *unit, *kind;
    char source[SENSOR_SOURCE_SIZE];
};

struct disk_row {
    const char *device;
    struct value read_mb_s, write_mb_s;
    struct value read_iops, write_iops;
    struct value util_pct;
    struct value temp_c;
};

struct system_row {
    struct value interval_ms;
    struct value cpu_util_pct, cpu_iowait_pct, cpu_steal_pct;
    struct value cpu_max_core_pct, cpu_max_core;
    struct value mem_used_mib, mem_avail_mib, swap_used_mib;
    struct value psi_cpu_pct, psi_mem_pct, psi_io_pct;
    struct value proc_cpu_pct, proc_majflt_s;
    struct value proc_threads, proc_running, proc_dstate;
    struct value proc_allowed_cpus, proc_cpu_quota;
    struct value proc_throttled_ms, proc_throttled_periods;
};

struct thread_row {
    int pid, tid, ppid;
    const char *name;
    const char *state;
    const char *wchan;
    const char *affinity;
    struct value cpu_pct, user_pct, sys_pct;
    struct value last_cpu;
    struct value runq_wait_ms;
    struct value voluntary_switches, involuntary_switches;
    struct value read_bytes, write_bytes;
    struct value major_faults;
    struct value write_calls;
};

struct wait_row {
    int pid, tid, ppid;
    const char *name;
    const char *waits; /* as wait_append_looks() writes them */
    struct value cpu_pct;
    struct value runq_wait_ms;
    struct value slices;
};

#define DRIVER_JOB_ROW_DONE "done"
#define DRIVER_JOB_ROW_OPEN "open"
#define DRIVER_JOB_ROW_CALL "call"

enum {
    IDLE_STAGE_COUNT = STAGE_QUEUE_WAIT + 1 /* the last includes the wait in the ring */
};

struct driver_job_row {
    int pid, tid;
    char name[DRIVER_JOB_NAME_SIZE];
    struct ring_name ring;
    const char *state; /* one of DRIVER_JOB_ROW_* */
    struct value count, ended_ms_ago, whole_ms;
    struct value stages_ms[STAGE_MEMORY + 1], idle_ms[IDLE_STAGE_COUNT];
    struct value holder_pid;
    char holder_name[DRIVER_JOB_NAME_SIZE];
    struct ring_name holder_ring;
};
