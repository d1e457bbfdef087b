#include "views/compared.h"

#include "base/translate.h"

const char *const difference_groups[GROUP_COUNT] = {N_("overall"), N_("causes"), N_("kernels"),
                                                    N_("probes")};
const char *const difference_outcomes[] = {N_("worse"), N_("better"), N_("changed"),
                                           N_("new"),   N_("gone"),   N_("same")};

bool comparison_fails(const struct comparison *comparison, const struct difference *difference)
{
    return is_present(comparison->threshold) &&
           difference_exceeds(difference, comparison->threshold.number);
}

bool comparison_is_whole(const struct comparison *comparison)
{
    return comparison->before->explanation.wholeness == RUN_WHOLE &&
           comparison->after->explanation.wholeness == RUN_WHOLE;
}
