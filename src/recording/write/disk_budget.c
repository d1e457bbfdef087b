#include "recording/write/disk_budget.h"

#include <errno.h>
#include <sys/statvfs.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/timed_io.h"
#include "scopelog/reserve.h"

/* A day of eight GPUs and their threads takes about half of it. */
static const uint64_t usual_budget = UINT64_C(4) << 30;

static const int64_t look_period_ns = NS_PER_S;
/* Free space does not show a quota, so only another write tells. */
static const int64_t quota_retry_ns = 30 * NS_PER_S;

uint64_t disk_budget_bytes(const struct disk_budget *disk_budget)
{
    return disk_budget->limits.budget ? disk_budget->limits.budget : usual_budget;
}

void disk_budget_look(struct disk_budget *disk_budget, int fd, int64_t now_ns)
{
    struct statvfs disk;
    if (now_ns < disk_budget->next_look_ns)
        return;
    disk_budget->next_look_ns = now_ns + look_period_ns;
    /* Some FUSE file systems report no size at all. */
    errno = 0;
    disk_budget->knows_disk = fd >= 0 && timed_fstatvfs(fd, &disk) == 0 && disk.f_blocks > 0;
    disk_budget->is_hung = disk_budget->was_refused =
        errno == ETIMEDOUT && !disk_budget->knows_disk;
    if (!disk_budget->knows_disk)
        return;
    disk_budget->free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    disk_budget->reserve = disk_budget->limits.has_reserve
                               ? disk_budget->limits.reserve
                               : scopelog_usual_reserve((uint64_t)disk.f_blocks * disk.f_frsize);
}

enum priority priority_by_budget(const struct disk_budget *disk_budget, uint64_t bytes)
{
    uint64_t after = disk_budget->written + bytes, sixteenth = disk_budget_bytes(disk_budget) / 16;
    return after <= 12 * sixteenth   ? PRIORITY_DETAIL
           : after <= 14 * sixteenth ? PRIORITY_SAMPLES
           : after <= 15 * sixteenth ? PRIORITY_TOTALS
                                     : PRIORITY_ALWAYS;
}

enum priority priority_by_free_space(const struct disk_budget *disk_budget, uint64_t bytes)
{
    if (disk_budget->was_refused || (disk_budget->knows_disk && disk_budget->free_bytes <= bytes))
        return PRIORITY_ALWAYS;
    uint64_t left = disk_budget->free_bytes - bytes;
    return !disk_budget->knows_disk || left >= 2 * disk_budget->reserve ? PRIORITY_DETAIL
           : left >= disk_budget->reserve                               ? PRIORITY_SAMPLES
           : left >= disk_budget->reserve - disk_budget->reserve / 16   ? PRIORITY_TOTALS
                                                                        : PRIORITY_ALWAYS;
}

void disk_budget_take(struct disk_budget *disk_budget, uint64_t bytes)
{
    disk_budget->written += bytes;
    disk_budget->free_bytes -= MIN(bytes, disk_budget->free_bytes);
}

bool disk_budget_ran_out(struct disk_budget *disk_budget, int failure, int64_t now_ns)
{
    if (failure != ENOSPC && failure != EDQUOT && failure != ETIMEDOUT)
        return false;
    disk_budget->is_hung = failure == ETIMEDOUT;
    disk_budget->was_refused = true;
    disk_budget->next_look_ns = now_ns + (failure == EDQUOT ? quota_retry_ns : look_period_ns);
    return true;
}
