/* Puts ranks into jobs, by their launchers' variables, or else by their parents. */
#pragma once

#include "analysis/job/job.h"

/*
 * Takes the ranks. A rank alone is no job. `are_side_by_side` says that the user gave several
 * recordings.
 */
job_list jobs_of_ranks(rank_list *ranks, bool are_side_by_side);
