/* A tally of jobs as series. */
#pragma once

#include "model/driver_jobs/job_tally.h"

/* With the signals locked. */
void driver_job_signals_update(struct signals *signals, const struct driver_job_tally *tally);
