/* Finds the ranks that run on this host, by their launchers' variables. */
#pragma once

#include "model/rank_id.h"

/* Those of that process's job, or with 0 all that can be seen. The list is the caller's. */
ranked_list job_search(const char *procfs, int pid);
