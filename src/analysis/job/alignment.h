/* Hosts' clocks need not agree, but ranks that work in step are disturbed at the same moments. */
#pragma once

#include "analysis/job/job.h"

/*
 * Gives all the ranks buckets of one length, and each its offset, which is a whole number of
 * those.
 */
void job_align(struct job *job);
