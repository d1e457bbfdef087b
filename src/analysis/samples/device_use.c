#include "analysis/samples/device_use.h"

#include "analysis/samples/holders.h"
#include "base/clock.h"
#include "base/scan.h"
#include "model/signals/traced.h"

enum {
    SERIES_KEPT = 1024
};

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

static struct traced_series *find_or_add(struct device_use *use, const struct series *series)
{
    size_t position = idmap_get(&use->position_by_series, series->identity);
    if (position != IDMAP_NONE)
        return &use->series.items[position];
    uint64_t ordinal = 0;
    if (series_tag(series, "device"))
        parse_unsigned(series_tag(series, "device"), &ordinal);
    if (!ARRAY_ADD(&use->series, (struct traced_series){series_pid(series),
                                                        .ordinal = (int)(ordinal % GPU_LIMIT)}))
        return NULL;
    idmap_put(&use->position_by_series, series->identity, use->series.count - 1);
    return &use->series.items[use->series.count - 1];
}

static void take_device_time(struct traced_series *known, const struct series *series)
{
    ARRAY_EACH (frame, &series->frames) {
        enum traced_use use = 0;
        while (use < TRACED_USE_COUNT && strcmp(frame->name, traced_use_name(use)) != 0)
            use++;
        if (use == TRACED_USE_COUNT)
            continue;
        known->grown_s[use] = MAX((double)frame->value - known->ns[use], 0) / NS_PER_S;
        known->ns[use] = (double)frame->value;
        known->has_worked |= frame->value > 0;
        if (use == TRACED_WORK) {
            known->new_kernels = MAX((double)frame->samples - known->kernels, 0);
            known->kernels = (double)frame->samples;
        }
    }
}

/* `most` is the growth of the process that presented most in this tick. */
static void take_frames(struct device_use *use, struct traced_series *known, struct frame_rate now,
                        struct frame_rate *most)
{
    if (now.count > known->frames.count + most->count)
        *most = (struct frame_rate){now.count - known->frames.count,
                                    .total_ns = now.total_ns - known->frames.total_ns};
    if (now.count > use->frames.count)
        use->frames = now;
    known->frames = now;
}

static void take_signals(struct device_use *use, struct sample *sample,
                         const struct signals *signals)
{
    struct frame_rate most = {0};
    ARRAY_EACH (series, &signals->series) {
        struct frame_rate frames = frame_rate_of(*series);
        bool is_wanted = frames.count || traced_kind(*series) == TRACED_DEVICE_TIME;
        struct traced_series *known = is_wanted ? find_or_add(use, *series) : NULL;
        if (known && frames.count)
            take_frames(use, known, frames, &most);
        else if (known)
            take_device_time(known, *series);
        else if (traced_has_ended(*series))
            ARRAY_EACH (other, &use->series)
                other->has_ended |= other->pid == series_pid(*series);
    }
    if (most.total_ns > 0)
        sample->gauges[GAUGE_FRAME_MS] = measured(most.total_ns / NS_PER_MS / (double)most.count);
}

/*
 * A runtime numbers only the devices that a process can see. So its one card is the device,
 * whatever the number; and of several, they are taken in order.
 */
static bool is_device_of(const struct device_use *use, const struct traced_series *series,
                         const struct sample *sample, const struct program *program,
                         const struct gpu_sample *gpu)
{
    if (!series->has_worked || !holdings_cover(sample, program, gpu, series->pid))
        return false;
    if (gpu->index == STAND_IN)
        return true;
    int cards = 0, cards_before = 0, devices_before = 0;
    ARRAY_EACH (other, &sample->gpus) {
        bool is_covered = holdings_cover(sample, program, other, series->pid);
        cards += is_covered;
        cards_before += is_covered && other->index < gpu->index;
    }
    ARRAY_EACH (other, &use->series)
        devices_before +=
            other->has_worked && other->pid == series->pid && other->ordinal < series->ordinal;
    return cards == 1 ||
           cards_before == (series->ordinal < cards ? series->ordinal : devices_before);
}

/*
 * Processes that share a card take turns on it, so their busy times add up, and the gaps of one
 * hide the work of another. The devices of the stand-in are pooled.
 */
static void join_growth(struct trace_growth *trace, bool takes_turns, double longest_s)
{
    double busy_s = 0, gaps_s = 0;
    for (enum traced_use use = 0; use < TRACED_USE_COUNT; use++)
        *(use < TRACED_LAUNCH_GAP ? &busy_s : &gaps_s) += trace->seconds[use];
    double busy_scale = longest_s / (takes_turns ? MAX(busy_s, longest_s) : busy_s + gaps_s);
    double gap_scale = gaps_s > 0 ? MAX(longest_s - busy_scale * busy_s, 0) / gaps_s : 0;
    for (enum traced_use use = 0; use < TRACED_USE_COUNT; use++)
        trace->seconds[use] *= use < TRACED_LAUNCH_GAP ? busy_scale : gap_scale;
}

static void give_to_gpu(const struct device_use *use, const struct sample *sample,
                        const struct program *program, struct gpu_sample *gpu)
{
    struct trace_growth *trace = &gpu->trace;
    double longest_s = 0, kernels = 0;
    ARRAY_EACH (series, &use->series) {
        if (!is_device_of(use, series, sample, program, gpu))
            continue;
        double all_s = 0;
        for (enum traced_use kind = 0; kind < TRACED_USE_COUNT; kind++) {
            trace->seconds[kind] += series->grown_s[kind];
            all_s += series->grown_s[kind];
        }
        longest_s = MAX(longest_s, all_s);
        kernels += series->new_kernels;
        trace->is_on |= !series->has_ended;
        trace->was_on = true;
    }
    if (kernels > 0)
        gpu->gauges[GAUGE_KERNEL_US] = measured(1e6 * trace->seconds[TRACED_WORK] / kernels);
    if (longest_s <= 0)
        return;
    join_growth(trace, gpu->index != STAND_IN, longest_s);
    for (enum traced_use kind = 0; kind < TRACED_USE_COUNT; kind++)
        gpu->gauges[GAUGE_TRACED + kind] = measured(100 * trace->seconds[kind] / longest_s);
}

void device_use_take(struct device_use *use, struct sample *sample, const struct program *program,
                     const struct tick *tick)
{
    if (use->series.count >= SERIES_KEPT)
        device_use_free(use);
    ARRAY_EACH (series, &use->series) {
        memset(series->grown_s, 0, sizeof series->grown_s);
        series->new_kernels = 0;
    }
    if (tick->signals)
        take_signals(use, sample, tick->signals);
    ARRAY_EACH (gpu, &sample->gpus)
        give_to_gpu(use, sample, program, gpu);
    give_to_gpu(use, sample, program, &sample->stand_in);
}

void device_use_free(struct device_use *use)
{
    ARRAY_FREE(&use->series);
    idmap_free(&use->position_by_series);
}
