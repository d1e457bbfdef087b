#include "analysis/account/card_limits.h"

#include <math.h>

#include "analysis/ramp.h"

/* The highest clock that a driver lists is one that few cards reach under a load. */
static const double reachable_clock = 0.9;

/*
 * The share of the best clock at which each reason counts. A dense kernel at the stock power limit
 * runs at two thirds of the boost clock, and a card with little to do lowers its clock unasked.
 */
static const struct ramp at_stock_power = {0.35, 0.25}, at_unknown_power = {0.65, 0.5},
                         at_set_clock = {0.9, 0.75}, for_no_reason = {0.7, 0.55};
static const struct ramp loaded = {0.6, 0.85};

/* A limit is set in whole watts, and read back a little off. */
static const double lowered_limit = 0.97;

/* From this temperature on, heat is the reason even where the driver gives none. */
static const double hot_c = 90;

/* A loss that is smaller says that the best clock is not known, and not that heat costs nothing. */
static const double least_sized_loss = 0.05;

/*
 * How full a link is when it holds work up. Copies that leave the GPU idle do so at once, and those
 * beside kernels only when the link is saturated, which is at 85% of its raw rate.
 */
static const struct ramp holds_up_idle = {0.2, 0.5}, holds_up_kernels = {0.7, 0.85};

/* An idle card lowers its link, and raises it again at this load. */
static const double link_wakes_at = 0.2;

static bool is_lowered(struct value limit, struct value stock)
{
    return is_present(limit) && limit.number < lowered_limit * stock.number;
}

static double weight_of_reason(const struct value *gauges, double clock, double load)
{
    if (gauges[GAUGE_HEAT_LIMITED].number > 0 || gauges[GAUGE_BRAKED].number > 0)
        return 1;
    if (gauges[GAUGE_POWER_LIMITED].number > 0) {
        if (is_lowered(gauges[GAUGE_POWER_LIMIT], gauges[GAUGE_DEFAULT_POWER_LIMIT]))
            return 1;
        return ramp_at(is_present(gauges[GAUGE_DEFAULT_POWER_LIMIT]) ? at_stock_power
                                                                     : at_unknown_power,
                       clock);
    }
    if (gauges[GAUGE_CLOCK_SET].number > 0)
        return ramp_at(at_set_clock, clock);
    return ramp_at(for_no_reason, clock) * ramp_at(loaded, load);
}

/* In MB/s, each way. */
static double capacity_of(struct value generation, struct value width)
{
    static const double by_generation[] = {0, 250, 500, 985, 1969, 3938, 7563, 15125};
    size_t last = COUNT_OF(by_generation) - 1;
    return by_generation[(size_t)CLAMP(generation.number, 0, (double)last)] * width.number;
}

static void measure_link(struct card_losses *losses, const struct gpu_sample *gpu)
{
    const struct value *gauges = gpu->gauges;
    double capacity = capacity_of(gauges[GAUGE_LINK_GENERATION], gauges[GAUGE_LINK_WIDTH]);
    double best = capacity_of(gauges[GAUGE_BEST_LINK_GENERATION], gauges[GAUGE_BEST_LINK_WIDTH]);
    if (capacity <= 0 || capacity >= best)
        return;
    double fullness = CLAMP(gauges[GAUGE_LINK_TRAFFIC].number / capacity, 0, 1);
    double lost = fullness * (1 - capacity / best);
    losses->link_idle = MIN(lost * ramp_at(holds_up_idle, fullness), 1 - gpu->load.number);
    losses->link_busy = (lost - losses->link_idle) * ramp_at(holds_up_kernels, fullness);
    losses->has_slow_link = gpu->load.number >= link_wakes_at;
}

struct card_losses card_losses_of(const struct gpu_sample *gpu, double *best_clock)
{
    const struct value *gauges = gpu->gauges;
    struct card_losses losses = {0};
    /* Video engines and MIG instances say nothing of the clock that the kernels would get. */
    double load = gauges[GAUGE_GPU_UTIL].number / 100, mhz = gauges[GAUGE_CLOCK].number;
    if (load >= loaded.none)
        *best_clock = MAX(*best_clock, mhz);
    double best = MAX(*best_clock, reachable_clock * gauges[GAUGE_MAX_CLOCK].number);
    bool is_hot = gauges[GAUGE_HEAT_LIMITED].number > 0 || gauges[GAUGE_BRAKED].number > 0;
    bool has_reason = is_hot || gauges[GAUGE_POWER_LIMITED].number > 0;
    /* Such a clock is read at an instant, and falls to its lowest level between any two jobs. */
    if (gpu->has_clock_levels && !has_reason) {
        losses.is_held_down = mhz > 0 && mhz <= for_no_reason.all * best && load >= loaded.all;
        best = *best_clock;
    }
    if (mhz > 0 && mhz < best)
        losses.throttled = (1 - mhz / best) * weight_of_reason(gauges, mhz / best, load);
    losses.is_held_down |= is_hot && !is_present(gauges[GAUGE_MAX_CLOCK]) && load >= link_wakes_at;
    losses.is_held_down &= losses.throttled < least_sized_loss;
    measure_link(&losses, gpu);
    return losses;
}

enum detail card_clock_reason(const struct value *gauges)
{
    static const struct {
        enum gauge gauge;
        enum detail detail;
    } reasons[] = {{GAUGE_HEAT_LIMITED, DETAIL_HEAT},
                   {GAUGE_BRAKED, DETAIL_BRAKE},
                   {GAUGE_POWER_LIMITED, DETAIL_POWER_LIMIT},
                   {GAUGE_CLOCK_SET, DETAIL_CLOCK_SET}};
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (gauges[reasons[i].gauge].number > 0)
            return reasons[i].detail;
    return gauges[GAUGE_TEMP].number >= hot_c ? DETAIL_HEAT : DETAIL_NO_REASON;
}

void card_blame_clock(struct finding *finding, const struct window *window,
                      const struct window *reference)
{
    struct value means[GAUGE_COUNT];
    for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++)
        means[gauge] = window_mean(window, gauge);
    enum detail reason = card_clock_reason(means);
    finding_blame_machine(finding, CAUSE_GPU_THROTTLED,
                          reason == DETAIL_NO_REASON ? BASIS_INFERRED : BASIS_SAMPLED);
    finding->detail = reason;
    finding_cite_gauges(finding, window, reference, GAUGE_GPU_UTIL, GAUGE_GPU_UTIL);
    finding_cite_gauges(finding, window, reference, GAUGE_POWER, GAUGE_TEMP);
    finding_cite_gauges(finding, window, NULL, GAUGE_MAX_CLOCK, GAUGE_DEFAULT_POWER_LIMIT);
    for (enum gauge gauge = GAUGE_POWER_LIMITED; gauge <= GAUGE_CLOCK_SET; gauge++)
        if (window_mean(window, gauge).number > 0)
            finding_cite_gauges(finding, window, reference, gauge, gauge);
}

void card_blame_link(struct finding *finding, const struct window *window)
{
    finding_blame_machine(finding, CAUSE_PCIE_DEGRADED, BASIS_SAMPLED);
    finding_cite_gauges(finding, window, NULL, GAUGE_GPU_UTIL, GAUGE_GPU_UTIL);
    finding_cite_gauges(finding, window, NULL, GAUGE_LINK_GENERATION, GAUGE_LINK_TRAFFIC);
}
