#include "analysis/account/onset.h"

/* A load is work from the first on, if it lasts from the second, and beside progress from the
 * third. */
static const double some_load = 0.05, lasting_load = 0.02, least_load = 0.015;

/* So much busy time is work within the lookahead, and twice as much however it is spread. */
static const double some_work_s = 0.5;

/* Setting up makes a burst or two of load within the lookahead, and a loop more. */
static const int some_bursts = 3;

/* A driver's average is still rising while it is below this share of the next. */
static const double rising = 0.85;

static bool has_progress(const struct slice *slice)
{
    return slice->sums.of[SUM_MADE] > 0 || slice->sums.of[SUM_TRACED_S + TRACED_WORK] > 0;
}

bool work_begins(const struct entry *entries, size_t count, double early_busy_s)
{
    const struct slice *slice = &entries->slice;
    double load = sums_load(&slice->sums), busy_s = 0;
    if (slice->sums.of[SUM_LOADED_S] <= 0)
        return slice->sums.of[SUM_MADE] > 0;
    if (count > 1 && load < rising * sums_load(&entries[1].slice.sums) &&
        early_busy_s < entries->gpu->window_s / 2)
        return false;
    bool lasts = count > 1;
    int bursts = 1;
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        busy_s += entry->slice.sums.of[SUM_BUSY_S];
        bursts += entry > entries && sums_load(&entry->slice.sums) >= some_load &&
                  sums_load(&entry[-1].slice.sums) < lasting_load;
        lasts &= sums_load(&entry->slice.sums) >= lasting_load;
    }
    if (load >= some_load &&
        (busy_s >= some_work_s || bursts >= some_bursts || early_busy_s >= 2 * some_work_s))
        return true;
    return lasts || (load >= least_load && has_progress(slice));
}

bool nothing_stirs(const struct slice *slice)
{
    return sums_load(&slice->sums) < least_load && !has_progress(slice);
}
