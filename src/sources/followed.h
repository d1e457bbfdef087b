/* The processes that are followed, as one source tells another. */
#pragma once

#include <stdbool.h>

#include <stdint.h>

#include "base/array.h"

struct followed {
    int pid;
    bool has_run;  /* since the previous tick */
    uint32_t team; /* the same for those that may be ranks of one job; or 0 */
};

typedef ARRAY(struct followed) followed_list;
