/* What srun, mpirun or torchrun says of the rank that this process is. */
#pragma once

#include <limits.h>

#include "model/feed.h"

struct rank launcher_rank(void);

/*
 * The path that this rank takes for one that all of them may have been given: x.csv becomes
 * x-rank3.csv. One rank keeps it as it is: that whose number it ends in, or else rank 0.
 */
const char *launcher_own_path(const struct rank *rank, const char *path, char own[PATH_MAX]);
