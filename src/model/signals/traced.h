/* The series that the injected libraries make, as far as others have to know them. */
#pragma once

#include "base/error.h"
#include "model/driver_jobs/driver_job.h"
#include "model/signals/series.h"

#define TRACED_FRAMES "vulkan_frame_nanoseconds"
#define TRACED_GRAPHS "cuda_graphs_nanoseconds"
#define TRACING_FAULT "cuda_tracing_fault"

enum traced {
    TRACED_NOTHING,
    TRACED_KERNELS,
    TRACED_DEVICE_TIME,
    TRACED_GAPS,
};

/* Whether it is of the CUDA or the OpenCL library. */
bool traced_is_runtimes(const struct series *series);

enum traced traced_kind(const struct series *series);

/* The stage of a launch that the series times, or SPAN_COUNT. */
enum stage traced_stage(const struct series *series);

/* Whether explaining needs the series of this name, whatever counts as progress. */
bool traced_is_judged(const char *name);

/* Whether that is at every tick. */
bool traced_is_needed(const struct series *series);

/* Whether the series says that a trace has ended while its program goes on. */
bool traced_has_ended(const struct series *series);

enum traced_problem {
    TRACED_NO_PROBLEM,
    TRACED_LESS,      /* what was recorded is whole */
    TRACED_WITH_LOSS, /* its totals are short */
};

/* Whether the series is how a library says that something went wrong in that process, and what. */
enum traced_problem traced_problem(const struct series *series, int pid, struct error *text);
