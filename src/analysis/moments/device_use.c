#include "analysis/moments/device_use.h"

#include "analysis/moments/moment.h"
#include "base/clock.h"
#include "model/signals/traced.h"

enum {
    SERIES_KEPT = 4096
};

/* In the order of the gauges. */
static const char *const uses[DEVICE_USE_COUNT] = {"work", "transfer", "launch_gap", "sync_gap",
                                                   "host_gap"};

struct frame_rate frame_rate_of(const struct series *series)
{
    union amount p99;
    if (series->type != SERIES_HISTOGRAM || strcmp(series->name, TRACED_FRAMES) != 0)
        return (struct frame_rate){0};
    return (struct frame_rate){series->histogram.count, series_real(series, series->value),
                               series_quantile(series, 0.99, &p99)
                                   ? measured(series_real(series, p99))
                                   : absent(ABSENT_UNSUPPORTED)};
}

static struct value per_second(double count, double ns)
{
    return count > 0 && ns >= 1 ? measured(count * NS_PER_S / ns) : absent(ABSENT_UNSUPPORTED);
}

struct value frame_rate_mean(struct frame_rate rate)
{
    return per_second((double)rate.count, rate.total_ns);
}

struct value frame_rate_low(struct frame_rate rate)
{
    return per_second(1, rate.p99_ns.number);
}

static struct device_totals totals_of(const struct series *series)
{
    struct device_totals totals = {.frames = frame_rate_of(series)};
    ARRAY_EACH (frame, &series->frames) {
        for (int use = 0; use < DEVICE_USE_COUNT; use++)
            totals.ns[use] += strcmp(frame->name, uses[use]) == 0 ? (double)frame->value : 0;
        totals.pieces_of_work += strcmp(frame->name, uses[0]) == 0 ? (double)frame->samples : 0;
    }
    return totals;
}

static struct device_totals *earlier_totals(struct device_use *use, const struct series *series)
{
    size_t position = idmap_get(&use->position_by_series, series->identity);
    if (position != IDMAP_NONE)
        return &use->totals.items[position];
    if (use->totals.count == SERIES_KEPT) {
        use->totals.count = 0;
        idmap_clear(&use->position_by_series);
    }
    if (!ARRAY_ADD(&use->totals, (struct device_totals){0}))
        return NULL;
    idmap_put(&use->position_by_series, series->identity, use->totals.count - 1);
    return &use->totals.items[use->totals.count - 1];
}

static void add_growth(struct device_totals *growth, struct device_use *use,
                       const struct series *series)
{
    struct device_totals now = totals_of(series), *before = earlier_totals(use, series);
    if (!before)
        return;
    for (int i = 0; i < DEVICE_USE_COUNT; i++)
        growth->ns[i] += MAX(now.ns[i] - before->ns[i], 0);
    growth->pieces_of_work += MAX(now.pieces_of_work - before->pieces_of_work, 0);
    if (now.frames.count > before->frames.count + growth->frames.count)
        growth->frames =
            (struct frame_rate){now.frames.count - before->frames.count,
                                .total_ns = now.frames.total_ns - before->frames.total_ns};
    if (now.frames.count > use->frames.count)
        use->frames = now.frames;
    *before = now;
}

/* Shares are of the time that was recorded meanwhile, which need not be the tick's own. */
void device_use_take(struct device_use *use, struct moment *moment, const struct signals *signals)
{
    struct device_totals growth = {0};
    int working_devices = 0;
    ARRAY_EACH (series, &signals->series) {
        double before_ns = growth.ns[0];
        if (traced_kind(*series) == TRACED_DEVICE_TIME || frame_rate_of(*series).count)
            add_growth(&growth, use, *series);
        working_devices += growth.ns[0] > before_ns;
        use->has_ended |= traced_has_ended(*series);
    }
    use->has_worked |= working_devices > 0;
    double all_ns = 0;
    for (int i = 0; i < DEVICE_USE_COUNT; i++)
        all_ns += growth.ns[i];
    for (int i = 0; i < DEVICE_USE_COUNT && all_ns > 0; i++)
        moment->gauges[GAUGE_WORKING + i] = measured(100 * growth.ns[i] / all_ns);
    /* Work is recorded in lumps, as kernels end, and a pause only once it is over. */
    if (working_devices > 0)
        moment->worked_s =
            MAX(growth.ns[0] / working_devices / NS_PER_S, moment->seconds * growth.ns[0] / all_ns);
    if (growth.pieces_of_work > 0)
        moment->gauges[GAUGE_KERNEL_US] =
            measured(growth.ns[0] / NS_PER_US / growth.pieces_of_work);
    if (growth.frames.total_ns > 0)
        moment->gauges[GAUGE_FRAME_MS] =
            measured(growth.frames.total_ns / NS_PER_MS / (double)growth.frames.count);
}

void device_use_free(struct device_use *use)
{
    ARRAY_FREE(&use->totals);
    idmap_free(&use->position_by_series);
}
