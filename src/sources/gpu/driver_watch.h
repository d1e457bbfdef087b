/* Notices that NVIDIA's driver has begun to offer cards, after it failed or was absent. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/worker.h"
#include "model/roots.h"

/* Zeroed at first. */
struct driver_watch {
    struct worker *worker;
    struct driver_trial *trial;
    int64_t next_ns, pause_ns;
};

/* Never waits: gives the result of the last try, and starts another if that is due. */
bool driver_watch_finds_cards(struct driver_watch *watch, const struct roots *roots);
void driver_watch_free(struct driver_watch *watch);
