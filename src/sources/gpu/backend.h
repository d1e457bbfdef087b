/* What a GPU driver's backend provides. A new vendor is one file and a row in backend.c. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/array.h"
#include "base/error.h"
#include "model/roots.h"
#include "sources/gpu/fields.h"
#include "sources/gpu/sysfs/cards.h"
#include "sources/gpu/sysfs/sensor_files.h"

enum process_source {
    PROCESSES_NONE,
    PROCESSES_FROM_BACKEND,
    PROCESSES_FROM_FDINFO,
    PROCESSES_AND_LOAD_FROM_FDINFO, /* so it is read even where no process is asked for */
};

/* Only open() runs on the caller's thread. The others may block, and run on a worker. */
struct gpu_backend {
    const char *name;
    const char *vendor;
    const char *drivers[8];
    enum process_source processes; /* those from fdinfo are in the reading before its fields */
    bool is_untried;               /* on real hardware, and on a capture of it */
    bool lets_card_sleep;          /* however often it is read */
    bool is_of_macos;              /* its cards are in IOKit's registry */
    int slow_period_ms;            /* the least for all fields but the load, where calls are dear */

    /* Touches no device. `card` outlives the state; it is NULL for a state that only enumerates. */
    void *(*open)(const struct card *card, const struct roots *roots);
    void (*close)(void *state);

    /* Optional: replaces the cards that sysfs lists with those that the driver offers. */
    bool (*enumerate)(void *state, card_list *cards, struct error *why_not);

    /* Optional, after enumerate(): whether the card, or a part of it, has a UUID that starts so. */
    bool (*has_uuid)(void *state, const struct card *card, const char *prefix);

    /* A read is these three in turn, two of them optional. None is of a card that is asleep. */
    enum presence (*begin)(void *state, struct gpu_reading *reading);
    const struct gpu_field *fields;
    void (*finish)(void *state, struct gpu_reading *reading);

    /* Optional: gives up all that could keep the card awake, until the next read. */
    void (*let_go)(void *state);

    /* Optional: the same for all that a reset, a MIG change or a new driver would wait for. */
    void (*step_aside)(void *state);

    /* Optional, after any read: adds the counts of faults, which matter most when it failed. */
    void (*add_faults)(void *state, struct gpu_reading *reading);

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
extern const struct gpu_backend mac_linuxgpu_backend;
extern const struct gpu_backend macamdgpu_backend;

/* Ended by NULL. The first one's cards come first, and the others' by address. */
extern const struct gpu_backend *const gpu_backends[];

const struct gpu_backend *gpu_backend_named(const char *name);
const struct gpu_backend *gpu_backend_of_driver(const char *driver);
enum process_source gpu_backend_processes(const struct gpu_backend *backend,
                                          const struct card *card);

/* For a backend whose state is the card itself. */
void *gpu_backend_open_stateless(const struct card *card, const struct roots *roots);
void gpu_backend_close_stateless(void *state);
