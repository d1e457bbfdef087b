/* Closes the GPUs' accounts into one explanation. */
#pragma once

#include "analysis/account/gpu_account.h"
#include "analysis/explanation.h"

struct accounts {
    ARRAY(struct gpu_account) gpus; /* by rising index */
    struct gpu_account stand_in;
    bool are_chosen; /* by the user, so that none is left out as a bystander */
    bool is_of_named_program;
};

/* The explanation has all that is not the accounts'. They are changed, and stay the caller's. */
void accounts_close(struct accounts *accounts, struct explanation *explanation);
