#include "views/account_parts.h"

#include "base/translate.h"

enum family cause_family(enum cause cause)
{
    switch (cause) {
    case CAUSE_UNKNOWN:
        return FAMILY_UNKNOWN;
    case CAUSE_CPU_BOUND:
    case CAUSE_GIL_WAIT:
        return FAMILY_COMPUTING;
    case CAUSE_CPU_STARVED:
    case CAUSE_MEMORY_PRESSURE:
    case CAUSE_GPU_SHARED:
    case CAUSE_QUEUE_WAIT:
        return FAMILY_CROWDED;
    case CAUSE_NETWORK_WAIT:
    case CAUSE_DISK_IO:
        return FAMILY_READING;
    case CAUSE_LAUNCH_BOUND:
    case CAUSE_SYNC_BOUND:
    case CAUSE_DRIVER_PREP:
    case CAUSE_FENCE_WAIT:
        return FAMILY_LAUNCHING;
    case CAUSE_TRANSFER_BOUND:
        return FAMILY_COPYING;
    case CAUSE_COMMUNICATION_BOUND:
        return FAMILY_COMMUNICATING;
    case CAUSE_GPU_THROTTLED:
    case CAUSE_PCIE_DEGRADED:
    case CAUSE_VRAM_FULL:
    case CAUSE_GPU_LOST:
    case CAUSE_CLOCK_FAULT:
        return FAMILY_CARD;
    default:
        return cause_is_by_design(cause) ? FAMILY_NO_FAULT : FAMILY_WAITING;
    }
}

const char *family_name(enum family family)
{
    static const char *const names[FAMILY_COUNT] = {
        "working", "computing",     "crowded", "waiting", "reading", "launching",
        "copying", "communicating", "card",    "unknown", "no-fault"};
    return names[family];
}

static int compare_parts(const void *left, const void *right)
{
    const struct account_part *a = left, *b = right;
    return a->seconds != b->seconds ? COMPARE(b->seconds, a->seconds) : strcmp(a->label, b->label);
}

size_t account_parts(const struct explanation *explanation,
                     struct account_part parts[ACCOUNT_PART_LIMIT])
{
    struct account_part causes[CAUSE_COUNT];
    const double *uses = explanation->uses_in_play;
    double edges_s = 0, others_s = 0;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        causes[cause] = (struct account_part){cause_name(cause), cause_family(cause), 0};
    ARRAY_EACH (loss, &explanation->losses)
        *(loss->finding.phase == PHASE_RUNNING ? &causes[loss->finding.root_cause].seconds
                                               : &edges_s) += loss->finding.lost_s;
    array_sort(causes, CAUSE_COUNT, sizeof *causes, compare_parts);
    for (size_t i = CAUSES_IN_BAR; i < CAUSE_COUNT; i++)
        others_s += causes[i].seconds;
    struct account_part all[ACCOUNT_PART_LIMIT] = {
        {_("working"), FAMILY_WORKING, uses[USE_WORKING]},
        [CAUSES_IN_BAR + 1] = {_("other causes"), FAMILY_UNKNOWN, others_s},
        {_("start-up and shut-down"), FAMILY_NO_FAULT, edges_s},
        {_("not held by the program"), FAMILY_NO_FAULT, uses[USE_UNUSED]},
        {_("not measured"), FAMILY_NO_FAULT, uses[USE_UNMEASURED]}};
    memcpy(all + 1, causes, CAUSES_IN_BAR * sizeof *causes);
    size_t count = 0;
    for (size_t i = 0; i < ACCOUNT_PART_LIMIT; i++)
        if (explanation_share(explanation, all[i].seconds) >= 0.0005)
            parts[count++] = all[i];
    return count;
}
