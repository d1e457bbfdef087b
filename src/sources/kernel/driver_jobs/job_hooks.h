/* Attaches jobs.bpf.c to whatever this kernel's GPU drivers have, and reads what it tells. */
#pragma once

#include "model/driver_jobs/job_event.h"
#include "sources/kernel/loader.h"

/* Turns the records of jobs.bpf.c into the model's events and calls. */

struct driver_job_sink {
    void (*take_event)(const struct driver_job_event *event, void *context);
    void (*take_call)(const struct driver_call *call, void *context);
    void *context;
    bool times_memory; /* else a record's 0 means that it is not known */
};

void driver_job_record_decode(const struct driver_job_sink *sink, const void *record);

/* Zeroed, with the first set. */
struct driver_job_hooks {
    struct driver_job_sink sink;
    struct loader loader;
    struct ring_buffer *records;
    ARRAY(struct bpf_link *) links;
    ARRAY(const char *) targets; /* of those */
    bool times_driver_jobs, times_calls, has_ring_per_queue;
};

bool driver_job_hooks_open(struct driver_job_hooks *hooks, struct error *error);

/* The part of that which reads the programs' records, once they are loaded. */
bool driver_job_hooks_listen(struct driver_job_hooks *hooks, struct error *error);

/* It wakes those who wait for it only once many records do. */
int driver_job_hooks_fd(const struct driver_job_hooks *hooks);
void driver_job_hooks_read(struct driver_job_hooks *hooks);

uint64_t driver_job_hooks_lost(const struct driver_job_hooks *hooks);
void driver_job_hooks_close(struct driver_job_hooks *hooks);
