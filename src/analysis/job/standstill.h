/* Whether a job hangs, and who is waited for: the ranks are grouped by where they stand. */
#pragma once

#include "analysis/job/job.h"

enum standstill {
    STANDSTILL_NONE,
    STANDSTILL_PASSING, /* some ranks wait for one that is at work, as on a checkpoint */
    STANDSTILL_HANG, /* then the job has its trouble and its groups, and each rank its standing */
};

/* `command` is how the program that started the job ended. */
enum standstill job_find_standstill(struct job *job, struct ending command);

/* Whether each of its ranks has shown some life, up to its end. */
bool job_keeps_moving(const struct job *job);
