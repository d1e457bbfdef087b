#include "model/signals/progress.h"

#include <math.h>

#include "base/text.h"
#include "model/signals/traced.h"

static bool has_word(const char *name, const char *word)
{
    for (const char *at = name; (at = strstr(at, word)); at++) {
        const char *end = at + strlen(word);
        end += *end == 's';
        if ((at == name || strchr("_.:", at[-1])) && strchr("_.:", *end))
            return true;
    }
    return false;
}

static enum progress_kind kind_of_name(const char *wanted, const char *name)
{
    static const struct {
        const char *word;
        enum progress_kind kind;
    } words[] = {
        {"scope", PROGRESS_SCOPES},  {"frame", PROGRESS_FRAMES}, {"kernel", PROGRESS_KERNELS},
        {"token", PROGRESS_TOKENS},  {"step", PROGRESS_STEPS},   {"iteration", PROGRESS_STEPS},
        {"batches", PROGRESS_STEPS},
    };
    /* Frames that were dropped, or kernels that failed, are the opposite of progress. */
    static const char *const faults[] = {"drop",  "dropped", "missed",  "late",      "skipped",
                                         "error", "failed",  "failure", "unfinished"};
    if (wanted)
        return strcmp(wanted, name) == 0 ? PROGRESS_NAMED : PROGRESS_NONE;
    enum progress_kind kind = strcmp(name, TRACED_GRAPHS) == 0 ? PROGRESS_KERNELS : PROGRESS_NONE;
    for (size_t i = 0; i < COUNT_OF(words) && !kind; i++)
        kind = has_word(name, words[i].word) ? words[i].kind : kind;
    for (size_t i = 0; i < COUNT_OF(faults) && kind; i++)
        kind = has_word(name, faults[i]) ? PROGRESS_NONE : kind;
    return kind;
}

bool progress_is_named(const char *wanted, const char *name)
{
    return kind_of_name(wanted, name) != PROGRESS_NONE;
}

enum progress_kind progress_kind_of(const char *wanted, const struct series *series)
{
    enum progress_kind kind = kind_of_name(wanted, series->name);
    if (kind == PROGRESS_NAMED)
        return kind;
    /* A counter stands for all ranges, since their histograms may skip ticks in a recording. */
    if (series->type == SERIES_GAUGE || series_is_of_ranges(series))
        return PROGRESS_NONE;
    /* An engine's histograms of tokens count requests, and would only blur its counters. */
    return kind == PROGRESS_TOKENS && series->type != SERIES_COUNTER ? PROGRESS_NONE : kind;
}

enum engine_gauge engine_gauge_named(const char *name)
{
    /* As vLLM and TensorRT-LLM, SGLang, TGI and llama.cpp name them. */
    static const char *const requests[] = {"num_requests_running",   "num_requests_waiting",
                                           "num_running_reqs",       "num_queue_reqs",
                                           "tgi_batch_current_size", "tgi_queue_size",
                                           "requests_processing",    "requests_deferred"};
    static const char *const caches[] = {"cache_usage_perc", "num_used_tokens", "token_usage"};
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        if (text_ends_with(name, requests[i]))
            return ENGINE_GAUGE_REQUESTS;
    for (size_t i = 0; i < COUNT_OF(caches); i++)
        if (text_ends_with(name, caches[i]))
            return ENGINE_GAUGE_CACHE;
    return ENGINE_GAUGE_NONE;
}

double progress_of(const struct series *series)
{
    if (series->type == SERIES_HISTOGRAM)
        return (double)series->histogram.count;
    double total = series->has_value ? series_real(series, series->value) : 0;
    total += (double)series_samples(series);
    return isfinite(total) ? total : 0;
}
