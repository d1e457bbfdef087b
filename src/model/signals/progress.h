/* Which series count a program's progress, and how far they have got. */
#pragma once

#include <stdbool.h>

#include "model/signals/series.h"

/* In rising order of how surely a program that works keeps it rising. */
enum progress_kind {
    PROGRESS_NONE,
    PROGRESS_SCOPES,
    PROGRESS_KERNELS,
    PROGRESS_STEPS,
    PROGRESS_TOKENS,
    PROGRESS_FRAMES,
    PROGRESS_NAMED,
    PROGRESS_KIND_COUNT,
};

/* With NULL for `wanted`, it goes by the words in the name. */
bool progress_is_named(const char *wanted, const char *name);

/* The same, but a type of series that cannot count that is left out. */
enum progress_kind progress_kind_of(const char *wanted, const struct series *series);

/* Its value, or for a histogram or a profile how often it was recorded. */
double progress_of(const struct series *series);

/* What an inference engine's gauge tells of whether it should be working, or is. */
enum engine_gauge {
    ENGINE_GAUGE_NONE,
    ENGINE_GAUGE_REQUESTS, /* running or waiting */
    ENGINE_GAUGE_CACHE, /* it grows with each token, while SGLang counts them at a request's end */
};

enum engine_gauge engine_gauge_named(const char *name);
