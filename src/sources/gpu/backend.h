/* What a GPU driver's backend provides. A new vendor is one file and a row in backend.c. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/array.h"
#include "base/error.h"
#include "model/device.h"
#include "model/roots.h"
#include "sources/gpu/cards.h"
#include "sources/gpu/engine_load.h"
#include "sources/gpu/sensor_files.h"

struct gpu_process {
    int pid;
    bool compute;
    bool graphics;
    bool has_host_pid; /* which need not be its id in our /proc */
    struct value vram_mib, gtt_mib;
    struct value mig_instance;
    struct engine_load load;
};

/* Of the DRM clients that can be seen. */
struct client_totals {
    size_t count;
    struct engine_load load;
    struct value vram_mib;
};

enum process_source {
    PROCESSES_NONE,
    PROCESSES_FROM_BACKEND,
    PROCESSES_FROM_FDINFO,
    PROCESSES_AND_LOAD_FROM_FDINFO, /* so it is read even where no process is asked for */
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
    bool may_be_empty; /* else a card with no value at all has stopped answering */
    enum presence process_status;
    bool is_list_partial;
    struct client_totals clients;
    ARRAY(struct gpu_process) processes;
};

/* Only open() runs on the caller's thread. The others may block, and run on a worker. */
struct gpu_backend {
    const char *name;
    const char *vendor;
    const char *drivers[8];
    enum process_source processes; /* those from fdinfo are in the reading before read() */
    bool is_untried;               /* on real hardware, and on a capture of it */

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
extern const struct gpu_backend nouveau_backend;
extern const struct gpu_backend amd_backend;
extern const struct gpu_backend intel_backend;
extern const struct gpu_backend embedded_backend;

/* Ended by NULL. The first one's cards come first, and the others' by address. */
extern const struct gpu_backend *const gpu_backends[];

const struct gpu_backend *gpu_backend_named(const char *name);
const struct gpu_backend *gpu_backend_of_driver(const char *driver);
enum process_source gpu_backend_processes(const struct gpu_backend *backend,
                                          const struct card *card);

/* `origin` must be static. */
void gpu_reading_set(struct gpu_reading *reading, enum gpu_metric metric, double number,
                     const struct origin *origin);

/* The same if the value is present, and the reading has none yet. */
void gpu_reading_offer(struct gpu_reading *reading, enum gpu_metric metric, struct value value,
                       const struct origin *origin);

/* Finds or adds. NULL when memory is short. */
struct gpu_process *gpu_reading_process(struct gpu_reading *reading, int pid);
