#include "model/signals/traced.h"

#include "base/text.h"
#include "base/translate.h"

bool traced_is_runtimes(const struct series *series)
{
    return text_starts_with(series->name, "cuda_") || text_starts_with(series->name, "opencl_");
}

static bool is_runtimes(const struct series *series, enum series_type type)
{
    return series->type == type && traced_is_runtimes(series);
}

enum traced traced_kind(const struct series *series)
{
    static const struct {
        const char *ending;
        enum traced kind;
    } kinds[] = {{"_kernels_nanoseconds", TRACED_KERNELS},
                 {"_graphs_nanoseconds", TRACED_KERNELS},
                 {"_device_time_nanoseconds", TRACED_DEVICE_TIME},
                 {"_gaps_nanoseconds", TRACED_GAPS}};
    if (!is_runtimes(series, SERIES_PROFILE))
        return TRACED_NOTHING;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(strchr(series->name, '_'), kinds[i].ending) == 0)
            return kinds[i].kind;
    return TRACED_NOTHING;
}

enum stage traced_stage(const struct series *series)
{
    static const char *const endings[SPAN_COUNT] = {
        [STAGE_QUEUE_WAIT] = "_submit_delay_nanoseconds",
        [STAGE_RING_WAIT] = "_start_delay_nanoseconds",
        [STAGE_ON_CHIP] = "_run_time_nanoseconds",
        [STAGE_WHOLE] = "_latency_nanoseconds",
    };
    enum stage stage = is_runtimes(series, SERIES_HISTOGRAM) && !series->is_real ? 0 : SPAN_COUNT;
    while (stage < SPAN_COUNT &&
           (!endings[stage] || strcmp(strchr(series->name, '_'), endings[stage]) != 0))
        stage++;
    return stage;
}

bool traced_is_judged(const char *name)
{
    return strcmp(name, TRACED_FRAMES) == 0 || strcmp(name, TRACING_FAULT) == 0 ||
           strstr(name, "_device_time_nanoseconds") || strstr(name, "_kernels_nanoseconds") ||
           strstr(name, "_graphs_nanoseconds");
}

static const char *fault_of(const struct series *series)
{
    return strcmp(series->name, TRACING_FAULT) == 0 ? series_tag(series, "reason") : NULL;
}

bool traced_is_needed(const struct series *series)
{
    return traced_kind(series) == TRACED_DEVICE_TIME || fault_of(series);
}

bool traced_has_ended(const struct series *series)
{
    const char *reason = fault_of(series);
    return reason && text_starts_with(reason, "ended_");
}

static const char *words_for(const char *reason)
{
    static const char *const words[][2] = {
        {"cupti_taken", N_("another profiler holds CUPTI")},
        {"cupti_missing", N_("there is no libcupti; name one in GPUWHY_CUPTI")},
        {"cupti_version", N_("its CUPTI is not of CUDA 12 or 13")},
        {"cupti_unsafe", N_("CUPTI 13.0 can crash it; use 13.0 Update 1, or see --cuda-allow")},
        {"ended_for_profiler", N_("the program's own profiler needs CUPTI")},
        {"ended_at_record_limit", N_("this CUPTI is not safe for longer; see --cuda-allow")},
        {"ended_without_times", N_("CUPTI no longer gives times")},
        {"ended_by_backlog", N_("CUPTI holds back 64 MiB of records")},
    };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcmp(reason, words[i][0]) == 0)
            return words[i][1];
    return N_("CUPTI would not start, and may not fit the driver");
}

enum traced_problem traced_problem(const struct series *series, int pid, struct error *text)
{
    const char *reason = fault_of(series);
    if (strcmp(series->name, "cuda_dropped_records") == 0) {
        error_set(text, "process %d dropped CUDA records, so its profiles are short of some", pid);
    } else if (strcmp(series->name, "nvtx_dropped_ranges") == 0) {
        error_set(text, "process %d has too many NVTX ranges open, so some are not counted", pid);
    } else if (!reason) {
        return TRACED_NO_PROBLEM;
    } else if (strcmp(reason, "flush_stuck") == 0) {
        error_set(text,
                  "the last CUDA records of process %d are lost: CUPTI did not give them in time",
                  pid);
    } else if (traced_has_ended(series)) {
        error_set(text, "the CUDA trace of process %d has ended, and the GPU's load stands in",
                  pid);
        error_suffix(text, ": ", words_for(reason));
        return strcmp(reason, "ended_for_profiler") == 0 ? TRACED_LESS : TRACED_WITH_LOSS;
    } else {
        error_set(text, "CUDA is not traced in process %d", pid);
        error_suffix(text, ": ", words_for(reason));
        return TRACED_LESS;
    }
    return TRACED_WITH_LOSS;
}
