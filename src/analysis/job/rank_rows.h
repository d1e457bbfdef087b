/* Says whose each row is, and makes one row of a loss that many ranks have. */
#pragma once

#include "analysis/job/charges.h"

/* A row that has been merged into another is left with no time. */
void books_label_rows(struct books *books);

/* Gives the episodes their ranks, and drops those of ranks that only waited for a culprit. */
void job_label_episodes(const struct job *job, struct explanation *explanation);
