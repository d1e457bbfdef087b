#include "sources/app/probe_meter.h"

enum {
    ROW_SIZE = GPUWHY_IMPL_ROW_BINS * sizeof(uint64_t),
    PRECISION = 5,
};

size_t probe_meter_cell_size(const struct probe_meter *meter)
{
    return meter->series->type == SERIES_HISTOGRAM ? sizeof(struct gpuwhy_impl_histogram)
                                                   : sizeof(struct gpuwhy_impl_pair);
}

static const void *cell_at(const struct probe_values *values, struct probe_cell cell)
{
    return values[cell.region].span.memory + cell.offset;
}

static void read_pairs(const struct probe_meter *meter, const struct probe_values *values,
                       const struct signals *signals)
{
    uint64_t total = 0;
    uint64_t samples = 0;
    union amount gauge = {0};
    ARRAY_EACH (cell, &meter->cells) {
        const struct gpuwhy_impl_pair *pair = cell_at(values, *cell);
        uint64_t count = __atomic_load_n(&pair->count, __ATOMIC_ACQUIRE);
        uint64_t value = probe_load(&pair->value);
        total += value;
        samples += count;
        if (count)
            gauge.whole = value;
    }
    if (meter->series->type == SERIES_COUNTER)
        signals_set_whole(signals, meter->series, total);
    else if (meter->series->type == SERIES_GAUGE && samples)
        signals_set_real(signals, meter->series, gauge.real);
    else
        signals_set_frame(signals, meter->series, meter->frame, total, samples);
}

/*
 * Plain loads, so that the compiler can use vectors. Aligned words do not tear on any machine that
 * has a GPU, and if one did, the next read would see the count differ and put it right.
 */
static uint64_t add_row(uint64_t *restrict counts, const uint64_t *restrict row, bool is_first)
{
    uint64_t keep = is_first ? 0 : UINT64_MAX;
    uint64_t total = 0;
    for (size_t bin = 0; bin < GPUWHY_IMPL_ROW_BINS; bin++) {
        uint64_t in_bin = row[bin];
        counts[bin] = (counts[bin] & keep) + in_bin;
        total += in_bin;
    }
    return total;
}

static void add_rows(struct histogram *histogram, struct probe_values *values,
                     struct probe_cell place, bool is_first)
{
    static const uint64_t empty_row[GPUWHY_IMPL_ROW_BINS];
    const struct gpuwhy_impl_histogram *cell = (const void *)(values->span.memory + place.offset);
    const uint64_t *rows[GPUWHY_IMPL_ROWS];
    size_t count = histogram->counts.count / GPUWHY_IMPL_ROW_BINS;

    /* Most of the time goes in cache misses, so they are all started before any is needed. */
    for (size_t i = 0; i < count; i++) {
        int32_t distance = __atomic_load_n(
            &cell->rows[histogram->first_bin / GPUWHY_IMPL_ROW_BINS + i], __ATOMIC_RELAXED);
        rows[i] = distance && values->rows_left
                      ? probe_span_at(values->span, (uint64_t)((int64_t)place.offset + distance),
                                      ROW_SIZE)
                      : NULL;
        values->rows_left -= rows[i] != NULL;
        for (size_t bin = 0; rows[i] && bin < GPUWHY_IMPL_ROW_BINS; bin += 8) {
            __builtin_prefetch(rows[i] + bin);
            __builtin_prefetch(histogram->counts.items + i * GPUWHY_IMPL_ROW_BINS + bin, 1);
        }
    }
    for (size_t i = 0; i < count; i++)
        if (rows[i] || is_first)
            histogram->count += add_row(histogram->counts.items + i * GPUWHY_IMPL_ROW_BINS,
                                        rows[i] ? rows[i] : empty_row, is_first);
}

/* The count that is shown is that of the bins, so the two agree even if a thread is half-way. */
static void read_histogram(const struct probe_meter *meter, struct probe_values *values,
                           const struct signals *signals)
{
    struct histogram *histogram = &meter->series->histogram;
    uint64_t count = 0, sum = 0, min = UINT64_MAX, max = 0;
    ARRAY_EACH (place, &meter->cells) {
        const struct gpuwhy_impl_histogram *cell = cell_at(values, *place);
        count += __atomic_load_n(&cell->count, __ATOMIC_ACQUIRE);
        sum += probe_load(&cell->sum);
        uint64_t own_min = ~probe_load(&cell->inverted_min);
        uint64_t own_max = probe_load(&cell->max);
        min = MIN(min, own_min);
        max = MAX(max, own_max);
    }
    if (min > max || (count == histogram->count && sum == meter->series->value.whole))
        return;

    unsigned first_row = gpuwhy_impl_bin(min) / GPUWHY_IMPL_ROW_BINS;
    size_t bins =
        (gpuwhy_impl_bin(max) / GPUWHY_IMPL_ROW_BINS - first_row + 1) * GPUWHY_IMPL_ROW_BINS;
    if (!ARRAY_RESERVE(&histogram->counts, bins))
        return;
    uint64_t count_before = histogram->count;

    histogram->counts.count = bins;
    histogram->first_bin = first_row * GPUWHY_IMPL_ROW_BINS;
    histogram->precision = PRECISION;
    histogram->count = 0;
    histogram->has_range = true;
    histogram->min.whole = min;
    histogram->max.whole = max;
    ARRAY_EACH (place, &meter->cells)
        add_rows(histogram, &values[place->region], *place, place == meter->cells.items);
    signals_set_whole(signals, meter->series, sum);
    if (histogram->count != count_before)
        meter->series->updated_ns = signals->now_ns;
}

void probe_meter_read(const struct probe_meter *meter, struct probe_values *values,
                      const struct signals *signals)
{
    if (meter->series->type == SERIES_HISTOGRAM)
        read_histogram(meter, values, signals);
    else
        read_pairs(meter, values, signals);
}
