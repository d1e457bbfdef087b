/* Turns the records of jobs.bpf.c into the model's events and calls. */
#pragma once

#include "model/driver_jobs/job_event.h"

struct driver_job_sink {
    void (*take_event)(const struct driver_job_event *event, void *context);
    void (*take_call)(const struct driver_call *call, void *context);
    void *context;
    bool times_memory; /* else a record's 0 means that it is not known */
};

void driver_job_record_decode(const struct driver_job_sink *sink, const void *record);
