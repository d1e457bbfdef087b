/* What wrote the files that are explained. */
#pragma once

#include <stdbool.h>

enum format {
    FORMAT_RECORDING,
    FORMAT_SMI_QUERY, /* these three are logs, which have samples as a recording does */
    FORMAT_SMI_DMON,
    FORMAT_MANGOHUD,
    FORMAT_PYTORCH, /* these two are traces, which have spans */
    FORMAT_NSIGHT,
    FORMAT_COUNT,
};

/* What a log leaves to be guessed. */
struct log_limits {
    bool lacks_times, lacks_indexes;
    bool samples_frames; /* it has only one of each interval */
};

static inline bool format_is_trace(enum format format)
{
    return format >= FORMAT_PYTORCH;
}

static inline bool format_is_log(enum format format)
{
    return format != FORMAT_RECORDING && !format_is_trace(format);
}

static inline const char *format_name(enum format format)
{
    static const char *const names[FORMAT_COUNT] = {"gpuwhy",   "nvidia_smi", "nvidia_smi_dmon",
                                                    "mangohud", "pytorch",    "nsight"};
    return names[format];
}
