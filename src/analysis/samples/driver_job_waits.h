/* The time that the followed program lost to its jobs' waits in the driver. */
#pragma once

#include "analysis/samples/program.h"

/* Fills in each GPU's gauges from GAUGE_IDLE_PREP on, and adds who held the jobs up. */
void driver_job_waits_take(struct sample *sample, const struct program *program,
                           const struct tick *tick);
