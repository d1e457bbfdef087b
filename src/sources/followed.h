/* The processes that are followed, as one source tells another. */
#pragma once

#include <stdbool.h>

#include "base/array.h"

struct followed {
    int pid;
    bool has_run; /* since the previous tick */
};

typedef ARRAY(struct followed) followed_list;
