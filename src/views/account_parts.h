/* An account as the parts of one bar, which the report, the dashboard and top all draw. */
#pragma once

#include "analysis/explanation.h"

/* Causes that call for like remedies have one colour. */
enum family {
    FAMILY_WORKING,
    FAMILY_COMPUTING,
    FAMILY_CROWDED,
    FAMILY_WAITING,
    FAMILY_READING,
    FAMILY_LAUNCHING,
    FAMILY_COPYING,
    FAMILY_COMMUNICATING,
    FAMILY_CARD,
    FAMILY_UNKNOWN,
    FAMILY_NO_FAULT,
    FAMILY_COUNT,
};

enum family cause_family(enum cause cause);

/* As the style sheet has it. */
const char *family_name(enum family family);

struct account_part {
    const char *label; /* translated */
    enum family family;
    double seconds;
};

enum {
    CAUSES_IN_BAR = 5,
    ACCOUNT_PART_LIMIT = CAUSES_IN_BAR + 5,
};

/* They add up to the time of the GPUs in play. Gives their number. */
size_t account_parts(const struct explanation *explanation,
                     struct account_part parts[ACCOUNT_PART_LIMIT]);
