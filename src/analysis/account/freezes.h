/* Freezes were seen by the kernel, so where one is an episode, it replaces what was inferred. */
#pragma once

#include "analysis/account/gpu_account.h"
#include "analysis/explanation.h"

/* Keeps a copy, in place of an earlier record of the same freeze. */
void freezes_keep(struct explanation *explanation, const struct freeze *freeze);

/* Gives `copy` freezes of its own, in time order, in place of those that it shares. */
void freezes_unshare(struct explanation *copy);

/* Once all episodes are known. With no load or progress to judge by, each freeze becomes one. */
void freezes_apply(const struct explanation *explanation, struct gpu_account *account);
