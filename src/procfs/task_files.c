#include "procfs/task_files.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/platform.h"
#include "base/redact.h"
#include "base/scan.h"
#include "base/text.h"

static uint64_t ticks_to_ns(uint64_t ticks)
{
    static long ticks_per_second;
    if (!ticks_per_second)
        ticks_per_second = sysconf(_SC_CLK_TCK);
    return ticks * (uint64_t)(NS_PER_S / ticks_per_second);
}

/* The name may hold anything, but no later field has a bracket. */
static const char *find_state(const char *text)
{
    const char *name = text ? strchr(text, '(') : NULL;
    const char *end = name ? strrchr(name, ')') : NULL;
    return end && end[1] == ' ' && end[2] > ' ' ? end + 2 : NULL;
}

char task_stat_state(const char *text)
{
    const char *state = find_state(text);
    return *(state ? state : "");
}

bool task_stat_parse(const char *text, struct task_stat *stat)
{
    const char *at = find_state(text);
    if (!at)
        return false;
    const char *name = strchr(text, '(') + 1;
    text_copy_span(stat->name, sizeof stat->name, name, (size_t)(at - strlen(") ") - name));
    redact_name(stat->name);
    stat->state = *at++;

    uint64_t ppid, user, system, reaped_user, reaped_system, cpu, status;
    if (!scan_unsigned(&at, &ppid) || !scan_skip_words(&at, 5) ||
        !scan_unsigned(&at, &stat->minor_faults) || !scan_skip_words(&at, 1) ||
        !scan_unsigned(&at, &stat->major_faults) || !scan_skip_words(&at, 1) ||
        !scan_unsigned(&at, &user) || !scan_unsigned(&at, &system) ||
        !scan_unsigned(&at, &reaped_user) || !scan_unsigned(&at, &reaped_system) ||
        !scan_skip_words(&at, 2) || !scan_unsigned(&at, &stat->thread_count) ||
        !scan_skip_words(&at, 1) || !scan_unsigned(&at, &stat->start_ticks))
        return false;
    stat->ppid = (int)ppid;
    stat->user_ns = ticks_to_ns(user);
    stat->system_ns = ticks_to_ns(system);
    stat->reaped_ns = ticks_to_ns(reaped_user + reaped_system);
    uint64_t pages = 0;
    stat->virtual_bytes = 0;
    if (scan_unsigned(&at, &stat->virtual_bytes))
        scan_unsigned(&at, &pages);
    stat->resident_bytes = pages * (uint64_t)sysconf(_SC_PAGESIZE);
    stat->last_cpu = scan_skip_words(&at, 14) && scan_unsigned(&at, &cpu) ? (int)cpu : -1;
    stat->wait_status =
        scan_skip_words(&at, 12) && scan_unsigned(&at, &status) ? (int)(status & 0xffff) : -1;
    return true;
}

int64_t task_stat_age_ns(const struct task_stat *stat)
{
    struct timespec now = {0};
    clock_gettime(platform_boot_clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec - (int64_t)ticks_to_ns(stat->start_ticks);
}

static bool scan_range(const char **list, uint64_t *first, uint64_t *last)
{
    *list += **list == ',';
    if (!scan_unsigned(list, first))
        return false;
    *last = *first;
    if (**list == '-') {
        ++*list;
        scan_unsigned(list, last);
    }
    return true;
}

bool cpu_list_has(const char *list, int cpu)
{
    for (uint64_t first, last; scan_range(&list, &first, &last);)
        if ((uint64_t)cpu >= first && (uint64_t)cpu <= last)
            return true;
    return false;
}

int cpu_list_count(const char *list)
{
    uint64_t count = 0;
    for (uint64_t first, last; scan_range(&list, &first, &last);)
        count += last >= first ? last - first + 1 : 0;
    return (int)count;
}

int task_status_inner_id(const char *status, int id)
{
    const char *ids = scan_find_key(status, "NSpid:");
    for (uint64_t next; ids && scan_unsigned(&ids, &next);)
        id = (int)next;
    return id;
}
