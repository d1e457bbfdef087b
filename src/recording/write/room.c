#include "recording/write/room.h"

#include <errno.h>
#include <sys/statvfs.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/patience.h"

/* A day of eight GPUs and their threads takes about half of it. */
static const uint64_t usual_budget = UINT64_C(4) << 30;
static const uint64_t largest_usual_reserve = UINT64_C(1) << 30;

static const int64_t look_period_ns = NS_PER_S;
/* Free space does not show a quota, so only another write tells. */
static const int64_t quota_retry_ns = 30 * NS_PER_S;

uint64_t room_budget(const struct room *room)
{
    return room->limits.budget ? room->limits.budget : usual_budget;
}

void room_look(struct room *room, int fd, int64_t now_ns)
{
    struct statvfs disk;
    if (now_ns < room->next_look_ns)
        return;
    room->next_look_ns = now_ns + look_period_ns;
    /* Some FUSE file systems report no size at all. */
    errno = 0;
    room->knows_disk = fd >= 0 && patient_fstatvfs(fd, &disk) == 0 && disk.f_blocks > 0;
    room->is_hung = room->was_refused = errno == ETIMEDOUT && !room->knows_disk;
    if (!room->knows_disk)
        return;
    room->free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    room->reserve = room->limits.has_reserve
                        ? room->limits.reserve
                        : MIN((uint64_t)disk.f_blocks * disk.f_frsize / 20, largest_usual_reserve);
}

enum worth room_by_budget(const struct room *room, uint64_t bytes)
{
    uint64_t after = room->written + bytes, sixteenth = room_budget(room) / 16;
    return after <= 12 * sixteenth   ? WORTH_DETAIL
           : after <= 14 * sixteenth ? WORTH_SAMPLES
           : after <= 15 * sixteenth ? WORTH_TOTALS
                                     : WORTH_ALWAYS;
}

enum worth room_by_disk(const struct room *room, uint64_t bytes)
{
    if (room->was_refused || (room->knows_disk && room->free_bytes <= bytes))
        return WORTH_ALWAYS;
    uint64_t left = room->free_bytes - bytes;
    return !room->knows_disk || left >= 2 * room->reserve ? WORTH_DETAIL
           : left >= room->reserve                        ? WORTH_SAMPLES
           : left >= room->reserve - room->reserve / 16   ? WORTH_TOTALS
                                                          : WORTH_ALWAYS;
}

void room_take(struct room *room, uint64_t bytes)
{
    room->written += bytes;
    room->free_bytes -= MIN(bytes, room->free_bytes);
}

bool room_ran_out(struct room *room, int failure, int64_t now_ns)
{
    if (failure != ENOSPC && failure != EDQUOT && failure != ETIMEDOUT)
        return false;
    room->is_hung = failure == ETIMEDOUT;
    room->was_refused = true;
    room->next_look_ns = now_ns + (failure == EDQUOT ? quota_retry_ns : look_period_ns);
    return true;
}
