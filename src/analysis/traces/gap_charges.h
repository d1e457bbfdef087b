/* The second pass over a trace: charges each lost span to what its thread was in. */
#pragma once

#include "analysis/traces/device_sweep.h"
#include "analysis/traces/thread_walk.h"

struct charge {
    path_id path;
    uint16_t thread;
    uint8_t device;
    uint8_t reason; /* REASON_LATE only where the place itself is to blame; else that is a launch */
    uint8_t role;   /* of a copy, or of the place */
    double ns;
};

/* A gap that people would see in a timeline, with the charge that it added most to. */
struct long_gap {
    int64_t start_ns, end_ns;
    size_t charge;
};

/* Zeroed, with the walk set. */
struct gap_charges {
    struct thread_walk walk;
    ARRAY(struct charge) list;
    struct idmap by_key;
    ARRAY(struct long_gap) long_gaps; /* the first so many */
};

/* False without memory. */
bool trace_charge(struct trace *trace, struct swept_trace *swept, struct gap_charges *charges);
void gap_charges_free(struct gap_charges *charges);
