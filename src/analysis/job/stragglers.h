/* Which of the ranks that come late are at fault, by the sign that accounts for most waiting. */
#pragma once

#include "analysis/job/job.h"

/* The job is aligned, and its ranks have their losses. Gives each its standing. */
void job_find_stragglers(struct job *job);
