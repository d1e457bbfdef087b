/*
 * One program's time on one GPU, from taking hold of it to leaving. Each tick goes to the steady
 * time or to a candidate stall, and both are posted to the GPU's account every few seconds.
 */
#pragma once

#include "analysis/account/gpu_account.h"
#include "analysis/account/hang.h"

/* What a workload is booked to, and with what knowledge. */
struct booking {
    struct gpu_account *account;
    const struct program *program;
    const char *named_feeder; /* a thread's name or id, or NULL */
};

/* Zeroed, with `start_was_seen` set. */
struct workload {
    bool start_was_seen, has_begun;
    bool works_elsewhere, has_hidden_users;
    bool may_idle; /* as a desktop does, or a program that works on another GPU */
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

    struct candidate_stall candidate;
    bool has_counted_stall;
    bool follows_stall; /* the next tick, in which the threads may still be stalled */
    struct stops stops;
};

/*
 * Steady time is posted in periods of this length, and a candidate stall in pieces of at most that.
 */
#define PERIOD_S 5

struct attribution_context workload_context(const struct workload *workload,
                                            struct booking booking);
void workload_book_steady_time(struct workload *workload, struct booking booking);

/*
 * False if the candidate stall turns out to be no more than chance, and then nothing has been
 * booked.
 */
bool workload_book_piece(struct workload *workload, struct booking booking);

/* Its pieces have all been booked. It is then none. */
void workload_book_candidate(struct workload *workload, struct booking booking, enum phase phase);

/* For a candidate stall that was too small or only chance. It is then none. */
void workload_dismiss_candidate(struct workload *workload);

struct workload workload_copy(const struct workload *workload);

/* It is then zeroed. */
void workload_free(struct workload *workload);
