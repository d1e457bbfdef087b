#include "analysis/stalls/steady.h"

#include "analysis/inquiry/inquiry.h"

struct value steady_util(const struct stretch *stretch)
{
    struct value util = stretch_mean(stretch, GAUGE_GPU_UTIL);
    struct value working = stretch_mean(stretch, GAUGE_WORKING);
    bool knows_better = is_present(util)
                            ? rules_blame_device_time(stretch, NULL) && working.number < util.number
                            : stretch_is_traced(stretch);
    return knows_better ? working : util;
}

enum symptom steady_symptom(const struct stretch *stretch, struct value util)
{
    if (is_present(util) && util.number < WELL_USED_PCT)
        return SYMPTOM_GPU_IDLE;
    return stretch_mean(stretch, GAUGE_HEAT_LIMITED).number >= 50 ||
                   stretch_mean(stretch, GAUGE_BRAKED).number >= 50
               ? SYMPTOM_GPU_SLOW
               : SYMPTOM_NONE;
}
