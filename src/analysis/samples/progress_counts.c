#include "analysis/samples/progress_counts.h"

#include <math.h>

#include "analysis/samples/holders.h"

enum {
    TOTAL_LIMIT = 65536,
    SOURCE_LIMIT = 1024,
};

static struct progress_source *source_of(struct progress_counts *counts, int pid)
{
    ARRAY_EACH (source, &counts->sources)
        if (source->pid == pid)
            return source;
    return ARRAY_ADD(&counts->sources, (struct progress_source){.pid = pid})
               ? &counts->sources.items[counts->sources.count - 1]
               : NULL;
}

/* Gives what it was before, which is absent at first, since it may be older than the recording. */
static struct value exchange_total(struct progress_counts *counts, const struct series *series,
                                   double total)
{
    size_t position = idmap_get(&counts->total_by_series, series->identity);
    if (position == IDMAP_NONE) {
        if (ARRAY_ADD(&counts->totals, total))
            idmap_put(&counts->total_by_series, series->identity, counts->totals.count - 1);
        return absent(ABSENT_UNSUPPORTED);
    }
    double before = counts->totals.items[position];
    counts->totals.items[position] = total;
    return measured(before);
}

static void take_series(struct progress_counts *counts, const struct series *series,
                        const char *wanted)
{
    enum progress_kind kind = progress_kind_of(wanted, series);
    enum engine_gauge gauge =
        series->type == SERIES_GAUGE ? engine_gauge_named(series->name) : ENGINE_GAUGE_NONE;
    struct progress_source *source = kind || gauge ? source_of(counts, series_pid(series)) : NULL;
    if (!source)
        return;
    double total = progress_of(series);
    struct value before = exchange_total(counts, series, total);
    double step = is_present(before) ? total - before.number : 0;
    if (gauge == ENGINE_GAUGE_REQUESTS)
        source->requests = measured(source->requests.number + total - before.number);
    source->has_stirred |= gauge == ENGINE_GAUGE_CACHE && step != 0;
    source->has[kind] = true;
    /* A gauge may as well count down what is left. */
    source->made[kind] += MIN(series->type == SERIES_GAUGE ? fabs(step) : MAX(step, 0), 1e18);
    counts->has_any |= kind != PROGRESS_NONE;
}

static void give_to_gpu(const struct progress_counts *counts, const struct sample *sample,
                        const struct program *program, struct gpu_sample *gpu)
{
    struct progress *progress = &gpu->progress;
    ARRAY_EACH (source, &counts->sources) {
        if (!holdings_cover(sample, program, gpu, source->pid))
            continue;
        for (enum progress_kind kind = MAX(progress->kind, 1); kind < PROGRESS_KIND_COUNT; kind++) {
            /* Many small kernels are not more progress than a few large ones. */
            if (!source->has[kind] || (kind == PROGRESS_KERNELS && gpu->trace.was_on))
                continue;
            progress->made = (kind == progress->kind ? progress->made : 0) + source->made[kind];
            progress->kind = kind;
        }
        progress->has_stirred |= source->has_stirred;
        gpu->gauges[GAUGE_REQUESTS] = value_sum(gpu->gauges[GAUGE_REQUESTS], source->requests);
    }
    if (progress->kind && sample->seconds > 0)
        gpu->gauges[GAUGE_PROGRESS] = measured(progress->made / sample->seconds);
}

void progress_counts_take(struct progress_counts *counts, struct sample *sample,
                          const struct program *program, const struct run_info *info,
                          const struct tick *tick)
{
    if (counts->totals.count >= TOTAL_LIMIT || counts->sources.count >= SOURCE_LIMIT)
        progress_counts_free(counts);
    ARRAY_EACH (source, &counts->sources) {
        memset(source->made, 0, sizeof source->made);
        source->has_stirred = false;
    }
    if (tick->signals)
        ARRAY_EACH (series, &tick->signals->series)
            if ((*series)->updated_ns >= tick->monotonic_ns && (*series)->origin != ORIGIN_MACHINE)
                take_series(counts, *series, counts->wanted ? counts->wanted : info->progress);
    ARRAY_EACH (gpu, &sample->gpus)
        give_to_gpu(counts, sample, program, gpu);
    give_to_gpu(counts, sample, program, &sample->stand_in);
}

void progress_counts_free(struct progress_counts *counts)
{
    ARRAY_FREE(&counts->totals);
    ARRAY_FREE(&counts->sources);
    idmap_free(&counts->total_by_series);
}
