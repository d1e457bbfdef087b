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
    bool works_elsewhere, is_for_strangers;
    bool may_rest; /* as a desktop does, or a program that works on another GPU */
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
    bool follows_dip; /* the next tick, in which the threads may still be stalled */
    struct stops stops;
};

/* Steady time is posted in periods of this length, and a dip in pieces of at most that. */
#define PERIOD_S 5

struct scene tenure_scene(const struct tenure *tenure, struct desk desk);
void tenure_book_steady_time(struct tenure *tenure, struct desk desk);

/* False if the dip turns out to be no more than chance, and then nothing has been booked. */
bool tenure_book_piece(struct tenure *tenure, struct desk desk);

/* Its pieces have all been booked. It is then none. */
void tenure_book_dip(struct tenure *tenure, struct desk desk, enum phase phase);

/* For a dip that was too small or only chance. It is then none. */
void tenure_dismiss_dip(struct tenure *tenure);

struct tenure tenure_copy(const struct tenure *tenure);

/* It is then zeroed. */
void tenure_free(struct tenure *tenure);
