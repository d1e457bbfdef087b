/* The timed loops. They are built twice: into the benchmark, and into a library that it opens. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    BATCH = 1 << 16,
    INPUTS = 4096,
    FRAME_COUNT = 250,
};

struct inputs {
    uint64_t values[INPUTS];
    const char *names[INPUTS];
    unsigned counter_mask; /* 15 to rotate over 16 counters, 0 for one */
};

typedef void probe_loop(const struct inputs *inputs);

struct comparison {
    probe_loop *ours, *shared_atomics;
};

struct probe_loops {
    void (*prepare)(const struct inputs *inputs);
    struct comparison histogram, counter, by_name;
};

extern const struct probe_loops probe_loops;
