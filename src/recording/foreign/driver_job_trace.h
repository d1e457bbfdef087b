/* The jobs in the text of a kernel trace. */
#pragma once

#include "model/driver_jobs/job_tally.h"
#include "model/feed.h"

/* The tally comes with its settings, and is sorted afterwards. */
bool driver_job_trace_read(const char *path, struct driver_job_tally *tally, notice_list *notices,
                           struct error *error);
