/* --fail-on, with which explain and now give their verdict as an exit status. */
#pragma once

#include "analysis/explanation.h"
#include "cli/options.h"

/* Zeroed fails on nothing. */
struct fail_on {
    enum status status; /* and any that is worse */
    struct value lost_pct;
};

void fail_on_option(struct option_list *options, struct fail_on *fail_on);

/* Gives the exit status, and says on standard error why it is not 0. */
int fail_on_judge(const struct fail_on *fail_on, const struct explanation *explanation);
