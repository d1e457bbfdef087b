/*
 * One program's time on one GPU, from taking hold of it to leaving. Each tick goes to the steady
 * time or to a dip, and both are posted to the GPU's account every few seconds.
 */
#pragma once

#include "analysis/account/gpu_account.h"
#include "analysis/account/hang.h"

/* What a tenure is booked to, and with what knowledge. */
struct desk {
    struct gpu_account *account;
    const struct program *program;
    const char *named_feeder; /* a thread's name or id, or NULL */
};

/* Zeroed, with `start_was_seen` set. */
struct tenure {
    bool start_was_seen, has_begun;
    double seconds;
    double blur_s;       /* by which its load lags behind its threads */
    double early_busy_s; /* before its work began */
    struct holders holders;
    int feeder; /* its id, or 0 */
    struct pace pace;

    struct period steady;       /* that has yet to be posted */
    struct window usual;        /* the steady time that was posted last */
    finding_list steady_causes; /* of that */
    struct window edges;        /* the ticks in which the threads were ahead of the load */

    struct dip dip;
    bool has_counted_stall;
    struct stops stops;
};

/* The seconds that should follow a tick before it is taken. */
double tenure_lookahead_s(const struct tenure *tenure, const struct entry *entry);

/* Takes the first entry. All of them are held and measured. */
void tenure_take(struct tenure *tenure, struct desk desk, const struct entry *entries,
                 size_t count);

/* For time that was not measured, through which no dip goes on. */
void tenure_interrupt(struct tenure *tenure, struct desk desk);

/* Books all that is left. `full_vram` is a finding that may explain a bad ending, or NULL. */
void tenure_end(struct tenure *tenure, struct desk desk, struct departure departure,
                const struct finding *full_vram);

struct tenure tenure_copy(const struct tenure *tenure);

/* It is then zeroed. */
void tenure_free(struct tenure *tenure);
