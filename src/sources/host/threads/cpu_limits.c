#include "sources/host/threads/cpu_limits.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/scan.h"
#include "base/text.h"
#include "procfs/task_files.h"
#include "sources/host/threads/cgroup.h"

/* A process can be moved, and a quota changed, while it runs. */
static const int64_t search_period_ns = 2 * NS_PER_S;

/* No limit is "max" in version 2 and -1 in version 1; neither scans as unsigned. */
static struct value read_quota(const char *folder)
{
    uint64_t quota_us, period_us;
    const char *text = kept_read(NULL, "%s/cpu.max", folder);
    bool is_version_1 = !text;
    if (is_version_1)
        text = kept_read(NULL, "%s/cpu.cfs_quota_us", folder);
    if (!text || !scan_unsigned(&text, &quota_us))
        return absent(ABSENT_UNSUPPORTED);
    if (is_version_1)
        text = kept_read(NULL, "%s/cpu.cfs_period_us", folder);
    if (!text || !scan_unsigned(&text, &period_us) || period_us == 0)
        return absent(ABSENT_UNSUPPORTED);
    return measured((double)quota_us / (double)period_us);
}

static void watch(struct throttle_counter *counter, const char *folder)
{
    if (folder && counter->folder && strcmp(counter->folder, folder) == 0)
        return;
    kept_close(&counter->cpu_stat);
    free(counter->folder);
    *counter = (struct throttle_counter){.folder = folder ? strdup(folder) : NULL};
}

/* Walking up also finds a container's own cgroup, which it sees as the root of the mount. */
static void find_quotas(struct cpu_limits *limits, const struct roots *roots, int pid)
{
    struct cgroup cgroup;
    size_t count = 0;
    limits->quota_cores = absent(ABSENT_UNSUPPORTED);
    for (bool more = cgroup_find(roots, pid, "cpu", &cgroup);
         more && count < COUNT_OF(limits->counters); more = cgroup_go_to_parent(&cgroup)) {
        struct value quota = read_quota(cgroup.folder);
        if (is_present(quota) &&
            (!is_present(limits->quota_cores) || quota.number < limits->quota_cores.number))
            limits->quota_cores = quota;
        /* The nearest one is watched even without a quota, so that one set later shows at once. */
        if (is_present(quota) || (count == 0 && file_exists(cgroup.folder, "cpu.stat")))
            watch(&limits->counters[count++], cgroup.folder);
    }
    while (count < COUNT_OF(limits->counters))
        watch(&limits->counters[count++], NULL);
}

static bool read_counter(struct throttle_counter *counter)
{
    const char *text = kept_read(&counter->cpu_stat, "%s/cpu.stat", counter->folder);
    if (!text || !scan_keyed_unsigned(text, "nr_throttled ", &counter->throttled_periods))
        return false;
    if (scan_keyed_unsigned(text, "throttled_time ", &counter->throttled_ns))
        return true;
    uint64_t throttled_us = 0;
    bool has_time = scan_keyed_unsigned(text, "throttled_usec ", &throttled_us);
    counter->throttled_ns = throttled_us * NS_PER_US;
    return has_time;
}

uint64_t cpu_limits_cgroup(struct cpu_limits *limits, const char *procfs, int pid, int64_t now_ns)
{
    if (!limits->cgroup_read_ns || now_ns - limits->cgroup_read_ns >= search_period_ns) {
        const char *text = kept_read(NULL, "%s/%d/cgroup", procfs, pid);
        limits->cgroup = text_hash(TEXT_HASH_SEED, text ? text : "");
        limits->cgroup_read_ns = now_ns;
    }
    return limits->cgroup;
}

static bool is_more(struct value a, struct value b)
{
    return is_present(a) && (!is_present(b) || a.number > b.number);
}

void cpu_limits_sample(struct cpu_limits *limits, const struct roots *roots, int pid,
                       int64_t now_ns, struct system_row *row)
{
    if (!limits->found_ns || now_ns - limits->found_ns >= search_period_ns) {
        find_quotas(limits, roots, pid);
        limits->found_ns = now_ns;
    }

    struct value throttled_ms = {0};
    struct value throttled_periods = {0};
    for (size_t i = 0; i < COUNT_OF(limits->counters) && limits->counters[i].folder; i++) {
        struct throttle_counter *counter = &limits->counters[i];
        struct throttle_counter before = *counter;
        counter->is_known = read_counter(counter);
        if (!before.is_known || !counter->is_known || counter->throttled_ns < before.throttled_ns ||
            counter->throttled_periods < before.throttled_periods)
            continue;
        struct value ms =
            measured((double)(counter->throttled_ns - before.throttled_ns) / NS_PER_MS);
        if (is_more(ms, throttled_ms)) {
            throttled_ms = ms;
            throttled_periods =
                measured((double)(counter->throttled_periods - before.throttled_periods));
        }
    }
    if (is_present(row->proc_allowed_cpus) && !is_more(throttled_ms, row->proc_throttled_ms))
        return;

    const char *status = kept_read(&limits->status, "%s/%d/status", roots->procfs, pid);
    const char *allowed = status ? scan_find_key(status, "Cpus_allowed_list:") : NULL;
    if (allowed)
        row->proc_allowed_cpus = measured(cpu_list_count(allowed));
    row->proc_cpu_quota = limits->quota_cores;
    row->proc_throttled_ms = throttled_ms;
    row->proc_throttled_periods = throttled_periods;
}

void cpu_limits_close(struct cpu_limits *limits)
{
    kept_close(&limits->status);
    for (size_t i = 0; i < COUNT_OF(limits->counters); i++)
        watch(&limits->counters[i], NULL);
}
