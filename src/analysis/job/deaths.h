/* Which rank ended first, and so took the others with it. */
#pragma once

#include "analysis/job/job.h"

/* Of those that ended without having stood still before; or NULL. */
const struct rank *job_first_to_end(const struct job *job);

/* Whether it ended with that one, of the same blow. */
bool rank_ended_with(const struct job *job, const struct rank *rank, const struct rank *first);

/* Whether its GPU had a fault at about that time of its own clock, or since. */
bool rank_had_fault(const struct rank *rank, int64_t since_ns);

/* For a job that is not hung. `command` is how the program that started it ended. */
void job_find_death(struct job *job, struct ending command);
