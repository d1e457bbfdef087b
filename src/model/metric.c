#include "model/metric.h"

#include <string.h>

#include "base/array.h"

/*
 * Each table below defines ROW as the struct that it describes. The help may be followed by a
 * signal.
 */
/* clang-format off */
#define LABEL(name, type, field, text) {name, type, offsetof(ROW, field), .unit = "", .help = text}
#define STRING(name, field, text) \
    {name, CELL_STRING, offsetof(ROW, field), .unit = "", .help = text, .size = sizeof((ROW *)0)->field}
#define STATE(name, field, source, text) \
    {name, CELL_TEXT, offsetof(ROW, field), 0, "", KIND_INSTANT, source, .help = text}
#define NAMED(name, field, decimals, unit, kind, source, ...) \
    {name, CELL_VALUE, offsetof(ROW, field), decimals, unit, KIND_##kind, source, .help = __VA_ARGS__}
#define VALUE(field, ...) NAMED(#field, field, __VA_ARGS__)
#define GPU(name, metric, decimals, unit, kind, ...) \
    NAMED(name, values[GPU_##metric], decimals, unit, kind, NULL, __VA_ARGS__)
#define TIMESTAMP {"timestamp", CELL_TIMESTAMP, .unit = "", .help = "Local time of the tick"}
#define TIME_NS {"time_ns", CELL_TIME_NS, .unit = "ns", .help = "The same moment, since the Unix epoch"}
/* clang-format on */

#define ROW struct gpu_row
static const struct metric gpu_metrics[] = {
    TIMESTAMP,
    LABEL("gpu_index", CELL_ID, index, "NVIDIA cards in nvidia-smi's order, then by PCI address"),
    LABEL("gpu_name", CELL_TEXT, name, "Model"),
    GPU("gpu_util_pct", UTIL, 0, "%", AVERAGE,
        "Time with any work running; not how full the chip is", "gpu_utilization_percent"),
    GPU("mem_util_pct", MEM_UTIL, 0, "%", AVERAGE, "Time with the memory bus in use",
        "gpu_memory_utilization_percent"),
    GPU("vram_total_mib", VRAM_TOTAL, 0, "MiB", INSTANT, "Used, free and reserved memory together",
        "gpu_memory_total_bytes"),
    GPU("vram_used_mib", VRAM_USED, 0, "MiB", INSTANT, "Memory allocated", "gpu_memory_used_bytes"),
    GPU("vram_free_mib", VRAM_FREE, 0, "MiB", INSTANT, "Memory that can still be allocated",
        "gpu_memory_free_bytes"),
    GPU("vram_used_pct", VRAM_USED_PCT, 1, "%", INSTANT, "Used memory as a share of the total"),
    GPU("temp_c", TEMP, 0, "C", INSTANT, "Core temperature; on AMD the edge sensor",
        "gpu_temperature_celsius"),
    GPU("power_w", POWER, 2, "W", AVERAGE, "Power draw; on an APU the CPU's is included",
        "gpu_power_usage_watts"),
    GPU("sm_clock_mhz", SM_CLOCK, 0, "MHz", INSTANT, "Shader clock; 0 on a gated chip",
        "gpu_clock_sm_megahertz"),
    GPU("mem_clock_mhz", MEM_CLOCK, 0, "MHz", INSTANT, "Memory clock", "gpu_clock_mem_megahertz"),
    TIME_NS,
    LABEL("gpu_status", CELL_TEXT, status,
          "`ok`, or why the row is empty: `asleep`, `denied`, `lost`, `stale`, `unsupported`, "
          "`unused`, `not_ready`, `too_old`"),
    NAMED("reading_age_ms", age_ms, 0, "ms", INSTANT, "gpuwhy",
          "How long before the tick the driver was asked for the oldest cell; 0 unless it is slow"),
    LABEL("vram_kind", CELL_TEXT, vram_kind,
          "`dedicated`, or `unified` where the `vram_` columns are the system's memory"),
    GPU("vram_reserved_mib", VRAM_RESERVED, 0, "MiB", INSTANT,
        "Memory that the driver and firmware keep", "gpu_memory_reserved_bytes"),
    GPU("gtt_total_mib", GTT_TOTAL, 0, "MiB", INSTANT, "System memory that the GPU may map",
        "gpu_gtt_total_bytes"),
    GPU("gtt_used_mib", GTT_USED, 0, "MiB", INSTANT, "System memory mapped; most of an APU's use",
        "gpu_gtt_used_bytes"),
    GPU("throttle_bits", THROTTLE, 0, "", INSTANT,
        "What holds the clock down, as a sum: 1 power, 2 heat, 4 a hardware brake"),
    VALUE(sampled_util_pct, 0, "%", AVERAGE, "gpu_busy_percent",
          "The mean of up to four reads at random moments of the interval; on AMD, with a target"),
    GPU("sm_active_pct", SM_ACTIVE, 1, "%", INTERVAL,
        "Multiprocessors with work: how much of the chip is busy. NVIDIA, from Hopper on",
        "gpu_sm_active_percent"),
    GPU("sm_occupancy_pct", SM_OCCUPANCY, 1, "%", INTERVAL,
        "Warps in flight, as a share of what the chip can hold", "gpu_sm_occupancy_percent"),
    GPU("tensor_active_pct", TENSOR_ACTIVE, 1, "%", INTERVAL, "Time with the tensor cores at work",
        "gpu_tensor_active_percent"),
};
#undef ROW

#define ROW struct process_row
static const struct metric process_metrics[] = {
    TIMESTAMP,
    LABEL("gpu_index", CELL_ID, gpu_index, "The card"),
    LABEL("pid", CELL_ID, pid, "Process id, as the driver gives it"),
    LABEL("type", CELL_TEXT, type, "`C` for compute, `G` for graphics, `C+G` for both"),
    STRING("process_name", name,
           "The executable, without its folder or arguments; empty if the id is from another "
           "namespace"),
    NAMED("used_vram_mib", vram_mib, 0, "MiB", INSTANT, "NVML, fdinfo, KFD",
          "Memory charged to the process; empty under WSL", "process_gpu_memory_used_bytes"),
    TIME_NS,
    VALUE(mig_instance, 0, "", LABEL, NULL, "The MIG GPU instance that it runs in"),
    NAMED("used_gtt_mib", gtt_mib, 0, "MiB", INSTANT, "fdinfo",
          "System memory that it has on the GPU; all of it where there is no VRAM",
          "process_gpu_gtt_used_bytes"),
    NAMED("gpu_util_pct", util_pct, 1, "%", INTERVAL, "fdinfo, NVML",
          "Time that it kept its busiest engine busy; on NVIDIA the driver's samples of a second",
          "process_gpu_utilization_percent"),
    STRING("engines", engines, "That for each engine that it used, as `gfx:45 dec:3`"),
    STRING("cgroup", cgroup, "Its cgroup; the last 255 bytes of a longer path"),
    STRING("container", container, "The first 12 digits of its container's id"),
    VALUE(inner_pid, 0, "", LABEL, NULL, "Its id in its own PID namespace, if that is another"),
    STRING("pod", pod, "The UID of its Kubernetes pod"),
    STRING("user", user, "Whose it is; a number if that has no name"),
    VALUE(cpu_pct, 1, "%", INTERVAL, "/proc/PID/stat",
          "Its CPU over about a second; 100 is one core"),
    VALUE(rss_mib, 0, "MiB", INSTANT, "/proc/PID/stat", "Its resident memory"),
    VALUE(rank, 0, "", LABEL, NULL, "Its rank, where a launcher gave it one"),
    STRING("job", job, "A text that all the ranks of its job share"),
};
#undef ROW

#define ROW struct disk_row
static const struct metric disk_metrics[] = {
    TIMESTAMP,
    LABEL("device", CELL_TEXT, device, "Kernel name of the disk"),
    VALUE(read_mb_s, 2, "MiB/s", INTERVAL, "/proc/diskstats", "Data read",
          "host_disk_read_bytes_per_second"),
    VALUE(write_mb_s, 2, "MiB/s", INTERVAL, "/proc/diskstats", "Data written",
          "host_disk_write_bytes_per_second"),
    VALUE(read_iops, 0, "1/s", INTERVAL, "/proc/diskstats", "Reads completed"),
    VALUE(write_iops, 0, "1/s", INTERVAL, "/proc/diskstats", "Writes completed"),
    VALUE(util_pct, 1, "%", INTERVAL, "/proc/diskstats",
          "Time with a request in flight; not throughput", "host_disk_utilization_percent"),
    VALUE(temp_c, 1, "C", INSTANT, "hwmon",
          "Read at most once a second; SATA needs the drivetemp module"),
    TIME_NS,
};
#undef ROW

#define ROW struct system_row
static const struct metric system_metrics[] = {
    TIMESTAMP,
    VALUE(cpu_util_pct, 1, "%", INTERVAL, "/proc/stat",
          "Time neither idle nor in I/O wait, over all cores", "host_cpu_usage_percent"),
    VALUE(cpu_iowait_pct, 1, "%", INTERVAL, "/proc/stat",
          "Time idle with I/O outstanding, over all cores", "host_cpu_iowait_percent"),
    VALUE(cpu_max_core_pct, 1, "%", INTERVAL, "/proc/stat", "Use of the busiest core",
          "host_cpu_busiest_core_percent"),
    VALUE(cpu_max_core, 0, "", INTERVAL, "/proc/stat", "Which core that was"),
    VALUE(mem_used_mib, 0, "MiB", INSTANT, "/proc/meminfo", "MemTotal less MemAvailable",
          "host_memory_usage_bytes"),
    VALUE(mem_avail_mib, 0, "MiB", INSTANT, "/proc/meminfo", "MemAvailable",
          "host_memory_available_bytes"),
    VALUE(swap_used_mib, 0, "MiB", INSTANT, "/proc/meminfo", "Swap in use",
          "host_swap_usage_bytes"),
    VALUE(psi_cpu_pct, 1, "%", INTERVAL, "/proc/pressure/cpu",
          "Time with some task waiting for a CPU", "host_pressure_cpu_percent"),
    VALUE(psi_mem_pct, 1, "%", INTERVAL, "/proc/pressure/memory",
          "Time with some task waiting for memory", "host_pressure_memory_percent"),
    VALUE(psi_io_pct, 1, "%", INTERVAL, "/proc/pressure/io", "Time with some task waiting for I/O",
          "host_pressure_io_percent"),
    VALUE(proc_cpu_pct, 1, "%", INTERVAL, "process CPU clock",
          "CPU of the targets and their descendants; 100 is one core"),
    VALUE(proc_threads, 0, "", INSTANT, "/proc/PID/stat", "Their threads"),
    VALUE(proc_running, 0, "", INSTANT, "/proc/PID/task/TID/stat", "Those running or runnable (R)"),
    VALUE(proc_dstate, 0, "", INSTANT, "/proc/PID/task/TID/stat",
          "Those in uninterruptible sleep (D)"),
    VALUE(proc_majflt_s, 1, "1/s", INTERVAL, "/proc/PID/stat",
          "Their page faults that went to disk"),
    TIME_NS,
    VALUE(interval_ms, 1, "ms", INTERVAL, "gpuwhy", "The true length of this tick's interval"),
    VALUE(cpu_steal_pct, 1, "%", INTERVAL, "/proc/stat",
          "The part of `cpu_util_pct` that a hypervisor took"),
    VALUE(proc_allowed_cpus, 0, "", INSTANT, "/proc/PID/status",
          "Cores that the target's main thread may run on"),
    VALUE(proc_cpu_quota, 2, "cores", INSTANT, "cgroup",
          "The tightest CPU quota over the target; empty without one"),
    VALUE(proc_throttled_ms, 1, "ms", INTERVAL, "cgroup cpu.stat",
          "Time that a quota held its cgroup back, summed over cores"),
    VALUE(proc_throttled_periods, 0, "", INTERVAL, "cgroup cpu.stat",
          "Quota periods in which that happened"),
};
#undef ROW

#define ROW struct thread_row
static const struct metric thread_metrics[] = {
    TIMESTAMP,
    LABEL("pid", CELL_ID, pid, "Process id"),
    LABEL("tid", CELL_ID, tid, "Thread id"),
    LABEL("thread_name", CELL_TEXT, name, "The name that the thread gave itself"),
    STATE("state", state, "stat",
          "R runnable, S asleep, D uninterruptible, T stopped; at a random moment of the interval"),
    VALUE(cpu_pct, 1, "%", INTERVAL, "schedstat", "Time on a CPU; 100 is one core"),
    STATE("wchan", wchan, "wchan",
          "The kernel function it slept in at that moment; `0` if runnable, empty if denied"),
    VALUE(user_pct, 1, "%", INTERVAL, "stat", "The part of `cpu_pct` in the program's own code"),
    VALUE(sys_pct, 1, "%", INTERVAL, "stat", "The part in the kernel"),
    VALUE(last_cpu, 0, "", INSTANT, "stat", "The core it last ran on"),
    STATE("affinity", affinity, "status", "The cores it may run on, such as `0-3 8`"),
    TIME_NS,
    LABEL("ppid", CELL_ID, ppid, "Parent of its process"),
    VALUE(runq_wait_ms, 1, "ms", INTERVAL, "schedstat",
          "Time runnable without a CPU, booked when the wait ends: it can exceed the interval"),
    VALUE(voluntary_switches, 0, "", INTERVAL, "status", "Times it went to sleep"),
    VALUE(involuntary_switches, 0, "", INTERVAL, "status", "Times it was preempted"),
    VALUE(read_bytes, 0, "bytes", INTERVAL, "io", "Read from storage, not from the page cache"),
    VALUE(write_bytes, 0, "bytes", INTERVAL, "io", "Written towards storage"),
    VALUE(major_faults, 0, "", INTERVAL, "stat", "Page faults that went to disk"),
    VALUE(write_calls, 0, "", INTERVAL, "io", "Calls that wrote, to a file, a pipe or a socket"),
};
#undef ROW

#define ROW struct wait_row
static const struct metric wait_metrics[] = {
    TIMESTAMP,
    TIME_NS,
    LABEL("pid", CELL_ID, pid, "Process id"),
    LABEL("tid", CELL_ID, tid, "Thread id"),
    LABEL("thread_name", CELL_TEXT, name, "The name that the thread gave itself"),
    LABEL("ppid", CELL_ID, ppid, "Parent of its process"),
    VALUE(cpu_pct, 1, "%", INTERVAL, "schedstat", "Time on a CPU; 100 is one core"),
    VALUE(runq_wait_ms, 1, "ms", INTERVAL, "schedstat",
          "Time runnable without a CPU, booked when the wait ends"),
    VALUE(slices, 0, "", INTERVAL, "schedstat", "Times it was given a CPU"),
    STATE("waits", waits, "syscall, wchan",
          "What it was doing at up to four random moments, in [words](format.md#waits)"),
};
#undef ROW

#define ROW struct sensor_row
static const struct metric sensor_metrics[] = {
    TIMESTAMP,
    TIME_NS,
    LABEL("gpu_index", CELL_ID, gpu_index, "The card"),
    LABEL("sensor", CELL_TEXT, quantity, "What is measured: one of the [sensors](#sensors)"),
    STRING("label", label, "Which of several, in the driver's word"),
    VALUE(value, -3, "", INSTANT, NULL, "The reading; empty, once, when there no longer is one"),
    VALUE(limit, -3, "", INSTANT, NULL, "Its cap, maximum or critical value"),
    LABEL("unit", CELL_TEXT, unit, "Of both"),
    LABEL("kind", CELL_TEXT, kind, "One of the kinds above"),
    STRING("source", source, "The file or call that gave it"),
};
#undef ROW

#define ROW struct driver_job_row
#define STAGE(name, stage, kind, help) NAMED(name, stages_ms[stage], -3, "ms", kind, "eBPF", help)
#define IDLE(name, stage, help) NAMED(name, idle_ms[stage], -3, "ms", ESTIMATE, "eBPF", help)
static const struct metric driver_job_metrics[] = {
    TIMESTAMP,
    TIME_NS,
    LABEL("pid", CELL_ID, pid, "The process that queued it; 0 outside our PID namespace"),
    LABEL("tid", CELL_ID, tid, "Its thread"),
    STRING("process_name", name, "The name of its main thread"),
    STRING("device", ring.device, "The GPU's bus address; of a call, the driver"),
    STRING("ring", ring.name, "In the driver's word; of a call, the command"),
    LABEL("state", CELL_TEXT, state, "`done`; `open`, with its stages so far; or `call`, an ioctl"),
    VALUE(count, 0, "", INTERVAL, "eBPF", "Jobs in the row. Their lengths are summed"),
    VALUE(ended_ms_ago, -3, "ms", INSTANT, "eBPF", "From the end of the last of them to the tick"),
    VALUE(whole_ms, -3, "ms", INSTANT, "eBPF", "All its [stages](jobs.md#stages), or the call"),
    STAGE("driver_prep_ms", STAGE_DRIVER_PREP, INSTANT, "From the request until it was queued"),
    STAGE("memory_ms", STAGE_MEMORY, INSTANT, "The part of that in the driver's memory work"),
    STAGE("fence_wait_ms", STAGE_FENCE_WAIT, ESTIMATE, "Until its last fence came"),
    STAGE("queue_wait_ms", STAGE_QUEUE_WAIT, ESTIMATE, "Until it was handed to the ring"),
    STAGE("ring_wait_ms", STAGE_RING_WAIT, ESTIMATE, "Until the ring's earlier jobs were done"),
    STAGE("on_chip_ms", STAGE_ON_CHIP, ESTIMATE, "Until it was done"),
    IDLE("idle_prep_ms", STAGE_DRIVER_PREP,
         "The part of `driver_prep_ms` since the process's last job was done, if no row had it"),
    IDLE("idle_fence_ms", STAGE_FENCE_WAIT, "The same of `fence_wait_ms`"),
    IDLE("idle_queue_ms", STAGE_QUEUE_WAIT, "The same of `queue_wait_ms` and `ring_wait_ms`"),
    VALUE(holder_pid, 0, "", LABEL, "eBPF", "The process whose job held it up"),
    STRING("holder_name", holder_name, "Its name"),
    STRING("holder_device", holder_ring.device, "That job's GPU"),
    STRING("holder_ring", holder_ring.name, "That job's ring"),
};
#undef ROW

#define METRICS(array) array, COUNT_OF(array)

const struct table tables[TABLE_COUNT] = {
    [TABLE_GPU] = {"gpu", "One row for each GPU and tick.", METRICS(gpu_metrics), 13},
    [TABLE_PROCESSES] = {"procs", "One row for each process on each GPU, every tick.",
                         METRICS(process_metrics), 6},
    [TABLE_DISK] = {"disk", "One row for each disk and tick.", METRICS(disk_metrics), 8},
    [TABLE_SYSTEM] = {"sys", "One row a tick. The `proc_` columns are empty without a target.",
                      METRICS(system_metrics), 16},
    [TABLE_THREADS] =
        {"threads",
         "One row for each active thread and tick, from the files in /proc/PID/task/TID.",
         METRICS(thread_metrics), 7},
    [TABLE_WAITS] = {"waits", "One row a tick for each of at most 32 threads, whatever their CPU.",
                     METRICS(wait_metrics), 10},
    [TABLE_SENSORS] =
        {"sensors",
         "What differs by card. A row for each value that changed, and for all every 10 s.",
         METRICS(sensor_metrics), 6},
    [TABLE_JOBS] = {"jobs", "With `--jobs`: a row for each job, or [for many](jobs.md#recording).",
                    METRICS(driver_job_metrics), 11},
};

const struct metric *metric_find(const struct table *table, const char *name)
{
    for (size_t i = 0; i < table->count; i++)
        if (strcmp(table->metrics[i].name, name) == 0)
            return &table->metrics[i];
    return NULL;
}

const struct metric *metric_of_gpu(enum gpu_metric metric)
{
    size_t offset = offsetof(struct gpu_row, values) + metric * sizeof(struct value);
    const struct metric *found = gpu_metrics;
    while (found->offset != offset)
        found++;
    return found;
}

double unit_signal_scale(const char *unit)
{
    return strncmp(unit, "MiB", 3) == 0 ? BYTES_PER_MIB : 1;
}

static const void *field_of(const struct metric *metric, const void *row)
{
    return (const char *)row + metric->offset;
}

int metric_id(const struct metric *metric, const void *row)
{
    return *(const int *)field_of(metric, row);
}

const char *metric_text(const struct metric *metric, const void *row)
{
    const void *field = field_of(metric, row);
    return metric->type == CELL_STRING ? field : *(const char *const *)field;
}

struct value metric_value(const struct metric *metric, const void *row)
{
    return *(const struct value *)field_of(metric, row);
}
