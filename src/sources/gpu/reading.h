/* What one read of a card gives, and how a backend fills it in. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "model/feed.h"
#include "sources/gpu/engine_load.h"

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

struct gpu_request {
    bool metrics;
    bool processes;
    bool grbm;         /* AMD's load from a register, which keeps the chip from powering down */
    bool only_columns; /* of the metrics, no sensors */
    bool is_sparing;   /* for eyes: what moves slowly, or has not moved, is asked for less often */
    bool is_unhurried; /* every field on every read, whatever it costs */
    bool steps_aside;  /* a card that is lost or unused is held only for a moment now and then */
};

struct gpu_reading {
    struct gpu_request request;
    enum presence status; /* of the card as a whole */
    const char *detail;   /* the driver's word for a fault, or NULL */
    struct device device; /* kept from one read to the next */
    struct value values[GPU_METRIC_COUNT];
    int64_t repeated_ns; /* the age of the oldest value that an earlier read gave */
    bool may_be_empty;   /* else a card with no value at all has stopped answering */
    int64_t woke_ns;     /* when it was last seen to wake up, or 0 */
    sensor_list sensors;

    enum presence process_status;
    bool is_list_partial;
    struct client_totals clients;
    ARRAY(struct gpu_process) processes;

    event_list events;   /* kept until they are taken */
    notice_list notices; /* kept for good */
};

/* `origin` must be static. */
void gpu_reading_set(struct gpu_reading *reading, enum gpu_metric metric, double number,
                     const struct origin *origin);

/* The same if the value is present, and the reading has none yet. */
void gpu_reading_offer(struct gpu_reading *reading, enum gpu_metric metric, struct value value,
                       const struct origin *origin);

/* Sets the free VRAM from the total and the used, if it has both. */
void gpu_reading_derive_free(struct gpu_reading *reading, const struct origin *origin);

/* Adds a sensor if the value is present, and the reading lacks it. The strings are copied. */
void gpu_reading_sense(struct gpu_reading *reading, enum quantity_id quantity, const char *label,
                       struct value value, struct value limit, struct origin origin);

#define NO_LIMIT absent(ABSENT_UNSUPPORTED)
#define INSTANT_FROM(source) ((struct origin){source, KIND_INSTANT, 0, 0})

const struct sensor_row *gpu_reading_sensor(const struct gpu_reading *reading,
                                            enum quantity_id quantity, const char *label);

struct throttle_name {
    const char *name;
    int bit;
    enum throttle_reason reason; /* or 0 for one that is a setting rather than a limit */
};

/*
 * Sets GPU_THROTTLE, and a sensor for each name. `seen` gathers the bits that have ever been set,
 * since the others would only be rows of zeros.
 */
void gpu_reading_throttle(struct gpu_reading *reading, const struct throttle_name *names,
                          size_t count, uint64_t bits, uint64_t *seen, const struct origin *origin);

/* Finds or adds. NULL when memory is short. */
struct gpu_process *gpu_reading_process(struct gpu_reading *reading, int pid);

/* With the card's index in it. NULL when too many are waiting. */
struct tick_event *gpu_reading_event(struct gpu_reading *reading, enum event_type type);

/* Adds it unless it is there. */
void gpu_reading_notice(struct gpu_reading *reading, const struct error *notice);

void gpu_reading_free(struct gpu_reading *reading);
