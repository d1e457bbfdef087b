/* The sums of an explanation, which follow from its GPUs and its rows. */
#pragma once

#include "analysis/explanation.h"

/* Also drops the rows that have no time left, and puts rows and episodes in order. */
void explanation_total(struct explanation *explanation);
