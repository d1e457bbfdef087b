/* The status of a job is that of its worst GPU. */
#pragma once

#include "analysis/account/gpu_account.h"
#include "analysis/explanation.h"

/* Sets the status, the doubt and the hang, once the rest of the explanation is there. */
void status_judge(struct explanation *explanation, const struct gpu_account *accounts,
                  size_t count);

/* Of several hangs, the one with the most is told. */
double weight_of_hang(const struct finding *hang);
