/*
 * A run of ticks that fell short of the pace, or that came before any work. Its losses wait in a
 * ledger of its own, since only its end tells whether it was a start-up, a shut-down or a stall.
 */
#pragma once

#include "analysis/account/posting.h"

/* Zeroed is none. */
struct candidate_stall {
    bool is_open, is_confirmed;
    enum shortfall shortfall; /* none before work has begun */
    bool has_requests, counts_frames;
    bool has_late_record; /* its last tick told of earlier ones too */
    int64_t start_ns, end_ns;
    struct sums sums;
    int64_t stop_ns; /* since when work has stood still, or 0 */
    double stop_s, longest_stop_s;
    double late_frames_s; /* booked as part of it; they came in the end, so it is no shut-down */
    double stirred_s;     /* for which it has been kept open although its shortfall has gone */
    double lively_s;      /* the part of that in which its threads moved */
    bool is_stirring;     /* it was kept open so in its last tick */

    struct period piece; /* that has yet to be posted */
    int64_t piece_start_ns;
    finding_list last_causes;

    loss_list ledger;
    finding_list episodes; /* the last is still open */
    loss_list of_episode;  /* that one's losses */
};

/* `is_stopped` is whether next to nothing got done in the tick. */
void candidate_add(struct candidate_stall *candidate, const struct slice *slice,
                   const struct sample *sample, bool is_stopped);

/*
 * Whether it is more than a step of the usual work, by its size alone. `is_cut_off` is whether
 * the program or the recording ended in it, so that the rest of a long step cannot be waited for.
 */
bool candidate_is_large_enough(const struct candidate_stall *candidate, const struct pace *pace,
                               bool is_cut_off);

/* Whether one that was too small tells how long a step takes. */
bool candidate_was_a_step(const struct candidate_stall *candidate, const struct pace *pace);

/* For how long work stood still in it. A load blurs each end of a stop by `blur_s`. */
double candidate_stopped_s(const struct candidate_stall *candidate, const struct pace *pace,
                           double blur_s);

/* Whether it is no chance either, now that its piece has been posted on trial. */
bool candidate_is_real(const struct candidate_stall *candidate, const struct pace *pace,
                       const struct posting *trial);

/* The deficit of its piece, and whether the last causes still hold for it. */
struct candidate_terms candidate_terms_of(const struct candidate_stall *candidate,
                                          const struct pace *pace);

/* Takes the posting of its piece, which is then empty. */
void candidate_take(struct candidate_stall *candidate, struct posting *posting);

/*
 * Once progress is back, some of the candidate stall may turn out to have been work. Gives that
 * time.
 */
double candidate_forgive(struct candidate_stall *candidate, const struct pace *pace);

/* Its last episode is then in the ledger too. */
void candidate_close_episode(struct candidate_stall *candidate);

/* Gives all of its losses the cause of that finding. */
void candidate_blame(struct candidate_stall *candidate, const struct finding *finding);

struct candidate_stall candidate_copy(const struct candidate_stall *candidate);

/* It is then none. */
void candidate_free(struct candidate_stall *candidate);

/* One kernel, or one step of unknown length, may take this long. */
#define LONGEST_STEP_S 30

/* A stop is a hang from here on, and a stall from about a second on. */
#define SHORTEST_HANG_S 3
#define SHORTEST_STOP_S 0.95

/* A window that is shorter has much of its evidence in the ticks around it. */
#define BRIEF_STALL_S 1.5
