/* Under srun, mpirun or torchrun, every rank is given the same paths, and needs its own. */
#pragma once

#include <limits.h>

#include "model/feed.h"

/*
 * The path that this rank takes for one that all of them may have been given: x.csv becomes
 * x-rank3.csv. One rank keeps it as it is: that whose number it ends in, or else rank 0.
 */
const char *launcher_own_path(const struct rank_id *rank, const char *path, char own[PATH_MAX]);
