#include "analysis/attribution/thread_profile.h"

#include <math.h>

/*
 * A second. One that wakes as often as the higher is caught runnable because the look woke with it.
 */
static const double rare_wakes = 2, frequent_wakes = 500;

/* In standard deviations, by which a share of looks must differ to be believed. */
static const double look_noise = 1.2, beside_counters = 2, change_noise = 1.5;

/* Less than either is a thread that only checks a timer now and then. */
static const double active_cpu = 0.01, active_wakes = 0.8;

/* A new thread that does nothing, and another rhythm, are weaker signs than other waits. */
static const double idle_newcomer_change = 0.3, rhythm_weight = 0.8;

/*
 * Run-queue time is booked only when the wait ends, and monitor's files have none. A thread that
 * was seen runnable far more than its counters allow was queued for the difference.
 */
static double unbooked_queueing(const struct thread_sums *thread,
                                const struct thread_profile *profile, double seen_s)
{
    double surplus = thread->seen_s[WAIT_RUNNING] / seen_s - profile_runnable(profile);
    bool never_sleeps = is_present(profile->wakes) && profile->wakes.number < rare_wakes;
    if (never_sleeps && thread->seen_s[WAIT_RUNNING] >= seen_s)
        return surplus;
    double noise = is_present(profile->wakes) ? beside_counters : look_noise;
    return profile->wakes.number < frequent_wakes && surplus > noise / sqrt(thread->looks) ? surplus
                                                                                           : 0;
}

struct thread_profile profile_of(const struct thread_sums *thread)
{
    struct thread_profile profile = {0};
    if (!thread || thread->usage[USAGE_SECONDS] <= 0)
        return profile;
    const double *usage = thread->usage;
    double seconds = profile.seconds = usage[USAGE_SECONDS];
    profile.looks = thread->looks;
    profile.system_share = usage[USAGE_SYSTEM_S] / seconds;
    profile.read_bytes = usage[USAGE_READ_BYTES] / seconds;
    profile.written_bytes = usage[USAGE_WRITTEN_BYTES] / seconds;
    profile.major_faults = usage[USAGE_MAJOR_FAULTS] / seconds;
    profile.write_calls = usage[USAGE_WRITE_CALLS] / seconds;
    if (usage[USAGE_WAKES_KNOWN_S] > 0)
        profile.wakes = measured(usage[USAGE_WAKES] / usage[USAGE_WAKES_KNOWN_S]);
    profile.usual_wakes =
        3 * thread->rhythm.lead_s > seconds ? thread->rhythm.rate : profile.wakes.number;

    double *share = profile.share;
    share[WAIT_RUNNING] = MIN(usage[USAGE_RUN_S] / seconds, 1);
    share[WAIT_QUEUED] = MIN(usage[USAGE_QUEUED_S] / seconds, 1 - share[WAIT_RUNNING]);
    double seen_blocked_s = 0;
    for (int kind = WAIT_QUEUED + 1; kind < WAIT_KIND_COUNT; kind++)
        seen_blocked_s += thread->seen_s[kind];
    double seen_s = seen_blocked_s + thread->seen_s[WAIT_RUNNING];
    if (seen_s > 0)
        share[WAIT_QUEUED] += unbooked_queueing(thread, &profile, seen_s);

    double blocked = MAX(1 - profile_runnable(&profile), 0);
    for (int kind = WAIT_QUEUED + 1; kind < WAIT_KIND_COUNT && seen_blocked_s > 0; kind++)
        share[kind] = blocked * thread->seen_s[kind] / seen_blocked_s;
    if (seen_blocked_s <= 0)
        share[WAIT_OTHER] = blocked;
    return profile;
}

bool profile_is_active(const struct thread_profile *profile)
{
    return profile->share[WAIT_RUNNING] >= active_cpu || profile->wakes.number >= active_wakes;
}

/* The relative change of a rate, less the noise of counting it over a short time. */
static double rate_change(double before, double now, double seconds)
{
    double higher = MAX(before, now);
    double noise = (1 + sqrt(higher * seconds)) / seconds;
    return higher > 0 ? MAX(fabs(before - now) - noise, 0) / higher : 0;
}

double profile_change(const struct thread_profile *before, const struct thread_profile *now)
{
    if (now->seconds <= 0)
        return before->seconds > 0 ? profile_runnable(before) : 0;
    /* One that had no rows was idle, or not there. */
    if (before->seconds <= 0)
        return profile_is_active(now) || now->share[WAIT_DISK] > 0.5 ? 1 : idle_newcomer_change;

    double runnable = fabs(profile_runnable(now) - profile_runnable(before));
    double waits = 0;
    for (int kind = WAIT_QUEUED + 1; kind < WAIT_OTHER; kind++) {
        double usual = before->share[kind];
        double noise = change_noise * sqrt(MAX(usual * (1 - usual), 0) *
                                           (1 / MAX(now->looks, 1) + 1 / MAX(before->looks, 1)));
        waits += MAX(now->share[kind] - usual - noise, 0);
    }
    double seconds = MIN(now->seconds, before->seconds);
    double rhythm = rate_change(before->write_calls, now->write_calls, seconds);
    if (is_present(before->wakes) && is_present(now->wakes))
        rhythm = MAX(rhythm, rate_change(before->wakes.number, now->wakes.number, seconds));
    return MIN(MAX(MAX(runnable, waits), rhythm_weight * rhythm), 1);
}
