/* The texts that NVTX's handles stand for, and the totals of the ranges of each name. */
#pragma once

#define GPUWHY_NO_WRITER
#include <gpuwhy/scope.h>

enum {
    NVTX_TEXT_SIZE = GPUWHY_SCOPE_MAX_NAME + 8
};

/* Handles of domains and strings last for good, so equal texts share one. A handle is the text. */
const char *nvtx_keep(const char *text);

/* The histogram of that name's durations. Past 256 names, it is that of "(other)". */
gpuwhy_probe_entry *nvtx_durations_of(const char *name);
