/* The few things that a thread or a traced device can be shown doing, in a chart or a trace. */
#pragma once

#include "analysis/samples/sample.h"

enum activity {
    ACTIVITY_RUNNING,
    ACTIVITY_QUEUED,
    ACTIVITY_GPU,
    ACTIVITY_LOCK,
    ACTIVITY_SIGNAL,
    ACTIVITY_PEER,
    ACTIVITY_NETWORK,
    ACTIVITY_DISK,
    ACTIVITY_SLEEPING,
    ACTIVITY_STOPPED,
    ACTIVITY_OTHER,
    ACTIVITY_COUNT,
};

/* Marked with N_. */
extern const char *const activity_names[ACTIVITY_COUNT];

/* Adds the sample's seconds, each to what it was spent on. */
void activity_add(float seconds[ACTIVITY_COUNT], const struct thread_sample *sample);

/* Translated. */
const char *traced_use_label(enum traced_use use);
