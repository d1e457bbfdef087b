/*
 * A live state as labelled readouts, each with its source. The terminal and the browser both draw
 * these.
 */
#pragma once

#include "analysis/live/live_state.h"
#include "base/buffer.h"

enum tone {
    TONE_PLAIN,
    TONE_ABSENT,
    TONE_GOOD,
    TONE_WARNING,
    TONE_BAD,
};

/* Labels and texts can hold any bytes. */
struct readout {
    char label[100];
    char text[128];
    char source[96];
    const char *tag; /* for an average, an estimate or a proxy; else "" */
    double share;    /* of its limit, for a bar; negative for none */
    enum tone tone;
};

enum panel_id {
    PANEL_LOAD,
    PANEL_CLOCKS,
    PANEL_SENSORS,
    PANEL_HEALTH,
    PANEL_HOST,
    PANEL_COUNT,
};

/* Zeroed at first. What matters most comes first, so a small screen may leave out the end. */
struct panel {
    const char *title;
    ARRAY(struct readout) readouts;
};

/* Each empties the panels that it fills. */
void panels_of_gpu(struct panel panels[PANEL_HOST], const struct live_state *live,
                   const struct live_gpu *gpu);
void panel_of_host(struct panel *panel, const struct live_state *live);
void panel_of_probes(struct panel *panel, const struct live_state *live);
void panel_of_driver_jobs(struct panel *panel, const struct live_state *live);

void panel_start(struct panel *panel, const char *title);

/* Gives a scratch readout when memory is short. */
struct readout *panel_add(struct panel *panel, const char *label, const char *source,
                          enum value_kind kind, const char *format, ...)
    __attribute__((format(printf, 5, 6)));

/* Gives it a bar, and a warning from this share of the limit on. */
void readout_fill(struct readout *readout, double share, double warning_share);
#define NEVER 1e9

/* "nvmlDeviceGetUtilizationRates, average of 167-1000 ms"; "" for NULL. */
void words_origin(struct buffer *out, const struct origin *origin);

/* "812 MiB" or "22.4 GiB", or "-". The text lasts as long as the struct. */
struct size_text {
    char text[24];
};
struct size_text size_text(struct value mib);

/* The same for a plain number. */
struct size_text number_text(struct value value, int decimals, const char *unit);
