#include "model/signals/progress.h"

#include <math.h>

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

bool progress_is_named(const char *wanted, const char *name)
{
    if (wanted)
        return strcmp(wanted, name) == 0;
    /* Frames that were dropped, or kernels that failed, are the opposite of progress. */
    static const char *const faults[] = {"drop",  "dropped", "missed",  "late",      "skipped",
                                         "error", "failed",  "failure", "unfinished"};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (has_word(name, faults[i]))
            return false;
    return has_word(name, "frame") || has_word(name, "kernel") || has_word(name, "scope") ||
           strcmp(name, TRACED_GRAPHS) == 0;
}

double progress_of(const struct series *series)
{
    if (series->type == SERIES_HISTOGRAM)
        return (double)series->histogram.count;
    double total = series->has_value ? series_real(series, series->value) : 0;
    total += (double)series_samples(series);
    return isfinite(total) ? total : 0;
}
