/* Explains one imported trace, with the books and the closing that recordings have. */
#pragma once

#include "analysis/explanation.h"
#include "analysis/traces/gap_charges.h"

/* Zeroed, with `swept` and the walk of `charges` set as those ask. */
struct trace_account {
    struct swept_trace swept;
    struct gap_charges charges;
};

/* The explanation is the caller's, even after a failure. */
bool trace_explain(struct trace *trace, struct trace_account *account, struct sites *sites,
                   size_t episode_limit, struct explanation *explanation, struct error *error);

void trace_account_free(struct trace_account *account);
