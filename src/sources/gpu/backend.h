/* What a GPU driver's backend provides. A new vendor is one file and a row in backend.c. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/array.h"
#include "base/error.h"
#include "model/device.h"
#include "model/roots.h"
#include "sources/gpu/cards.h"

struct gpu_process {
    int pid;
    bool compute;
    bool graphics;
    struct value vram_mib;
    struct value mig_instance;
};

struct gpu_request {
    bool metrics;
    bool processes;
};

struct gpu_reading {
    enum presence status; /* of the card as a whole */
    const char *detail;   /* the driver's word for a fault, or NULL */
    struct device device; /* kept from one read to the next */
    struct value values[GPU_METRIC_COUNT];
    enum presence process_status;
    ARRAY(struct gpu_process) processes;
};

/* Only open() runs on the caller's thread. The others may block, and run on a worker. */
struct gpu_backend {
    const char *name;
    const char *vendor;
    const char *drivers[2];
    bool has_processes;

    /* Touches no device. `card` outlives the state; it is NULL for a state that only enumerates. */
    void *(*open)(const struct card *card, const struct roots *roots);
    void (*close)(void *state);

    /* Optional: replaces the cards that sysfs lists with those that the driver offers. */
    bool (*enumerate)(void *state, card_list *cards, struct error *why_not);

    /* Optional, after enumerate(): whether the card, or a part of it, has a UUID that starts so. */
    bool (*has_uuid)(void *state, const struct card *card, const char *prefix);

    /* Fills in what it can measure. Never called for a card that is asleep. */
    void (*read)(void *state, struct gpu_request request, struct gpu_reading *reading);

    /* Optional: the load alone, where that may be of an instant. It has a worker of its own. */
    struct value (*instant_load)(const struct card *card);

    /* Optional: the driver's name for a process that /proc does not show. */
    bool (*command_line)(void *state, int pid, char *command, size_t size);
};

extern const struct gpu_backend nvidia_backend;
extern const struct gpu_backend amd_backend;

/* In the order that GPU indices follow, and ended by NULL. */
extern const struct gpu_backend *const gpu_backends[];

const struct gpu_backend *gpu_backend_named(const char *name);
const struct gpu_backend *gpu_backend_of_driver(const char *driver);

/* `origin` must be static. */
void gpu_reading_set(struct gpu_reading *reading, enum gpu_metric metric, double number,
                     const struct origin *origin);
