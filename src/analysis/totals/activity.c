#include "analysis/totals/activity.h"

#include "analysis/cause.h"
#include "base/translate.h"

const char *const activity_names[ACTIVITY_COUNT] = {
    N_("running"),      N_("queued"),        N_("GPU"),        N_("lock"),
    N_("other thread"), N_("other process"), N_("network"),    N_("disk"),
    N_("sleeping"),     N_("stopped"),       N_("other wait"),
};

static enum activity activity_of(enum wait_kind kind)
{
    switch (cause_of_wait(kind)) {
    case CAUSE_LOCK_WAIT:
        return kind == WAIT_LOCK ? ACTIVITY_LOCK : ACTIVITY_SIGNAL;
    case CAUSE_GIL_WAIT:
        return ACTIVITY_LOCK;
    case CAUSE_PEER_WAIT:
    case CAUSE_TERMINAL_WAIT:
        return ACTIVITY_PEER;
    case CAUSE_NETWORK_WAIT:
    case CAUSE_NO_REQUESTS:
        return ACTIVITY_NETWORK;
    case CAUSE_DISK_IO:
    case CAUSE_MEMORY_PRESSURE:
        return ACTIVITY_DISK;
    case CAUSE_SLEEPING:
        return ACTIVITY_SLEEPING;
    case CAUSE_STOPPED:
        return ACTIVITY_STOPPED;
    default:
        return kind == WAIT_GPU || kind == WAIT_VSYNC ? ACTIVITY_GPU : ACTIVITY_OTHER;
    }
}

void activity_add(float seconds[ACTIVITY_COUNT], const struct thread_sample *sample)
{
    float left_s = MAX(sample->usage[USAGE_SECONDS] - sample->usage[USAGE_RUN_S], 0);
    float queued_s = MIN(sample->usage[USAGE_QUEUED_S], left_s);
    seconds[ACTIVITY_RUNNING] += sample->usage[USAGE_RUN_S];
    seconds[ACTIVITY_QUEUED] += queued_s;
    left_s -= queued_s;

    int blocked_looks = 0;
    for (int i = 0; i < sample->look_count; i++)
        blocked_looks += sample->looks[i] != WAIT_RUNNING;
    for (int i = 0; i < sample->look_count; i++)
        if (sample->looks[i] != WAIT_RUNNING)
            seconds[activity_of(sample->looks[i])] += left_s / (float)blocked_looks;
    if (blocked_looks == 0)
        seconds[sample->look_count && sample->usage[USAGE_WAKES] <= 0 ? ACTIVITY_QUEUED
                                                                      : ACTIVITY_OTHER] += left_s;
}

const char *traced_use_label(enum traced_use use)
{
    static const char *const labels[TRACED_USE_COUNT] = {
        N_("kernels running"),       N_("only in collectives"), N_("only copying"),
        N_("gaps between launches"), N_("gaps after waits"),    N_("longer gaps")};
    return translate(labels[use]);
}
