/* The ioctls of the drivers whose jobs are submitted from user space. */
#pragma once

#include "model/driver_jobs/driver_job.h"

enum {
    CALLED_DRIVER_COUNT = 3
};

/* The kernel function that takes that driver's. */
const char *driver_call_function(unsigned driver);

/* A command that is not known is named by its number. */
struct ring_name driver_call_name(unsigned driver, uint32_t command);
