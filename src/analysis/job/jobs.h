/*
 * The stage after the GPUs' accounts: finds the jobs among the ranks, says who held each up, and
 * charges that rank with the time of those that waited.
 */
#pragma once

#include "analysis/explanation.h"

/* Once, for an explanation of one recording or of several that have been joined. */
void jobs_judge(struct explanation *explanation);
