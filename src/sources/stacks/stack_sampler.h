/* A thread that looks at stacks at random moments, as often as its share of a core allows. */
#pragma once

#include "model/rows.h"
#include "model/stacks/stack_rows.h"

struct sampling_effort {
    int64_t shortest_pause_ns;  /* between two looks at a thread, on average */
    double share, native_share; /* of a core; the second is for looking beneath Python's frames */
    int64_t still_pause_ns;     /* between looks at a thread that has stopped running */
};

struct sampled_thread {
    int pid, tid;
    uint64_t program; /* it changes when the process becomes another */
};

struct stack_sample {
    int pid, tid;
    int64_t time_ns, weight_ns;
    const struct stack *stack;
    enum wait_kind kind;
    bool is_unmoved;
    unsigned round; /* in which all were looked at, within a moment */
};

struct thread_name {
    int tid;
    char name[THREAD_NAME_SIZE];
};

struct obstructed {
    int pid;
    enum stack_obstacle obstacle;
    char version[24];
};

/* Zeroed is empty. */
struct stack_harvest {
    ARRAY(struct stack_sample) samples;
    ARRAY(struct thread_name) names;
    ARRAY(struct obstructed) obstructed; /* each is told once */
    int taken, torn;
    bool ends_stacks; /* those of this harvest and the earlier ones last only until the next */
};

struct stack_sampler;

/* NULL without memory or a thread. */
struct stack_sampler *stack_sampler_open(const char *procfs, struct sampling_effort effort);
void stack_sampler_close(struct stack_sampler *sampler);

/* In place of those of the last call. */
void stack_sampler_follow(struct stack_sampler *sampler, const struct sampled_thread *threads,
                          size_t count, bool wants_native);

/* What was seen since the last call. It lasts until the next. */
const struct stack_harvest *stack_sampler_harvest(struct stack_sampler *sampler);
