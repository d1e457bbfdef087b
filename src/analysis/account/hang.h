/* Whether a program ended in a hang: a wait in one place, much longer than any like it before. */
#pragma once

#include "analysis/account/candidate_stall.h"

/* A watchdog takes a few seconds to end a job, and a program that dies may stir its GPU. */
#define TEARDOWN_S 5
#define DEATH_THROES_S 1

/* Zeroed. */
struct stops {
    struct finding last; /* that work has yet to resume from; with no seconds if there is none */
    bool last_went_on;   /* to the end of its candidate stall */
    double resumed_s;
    double longest_s[CAUSE_COUNT]; /* of the earlier ones, by root cause */
};

/* For a candidate stall of the running phase, whose pieces have all been posted. */
void stops_take_candidate(struct stops *stops, const struct candidate_stall *candidate,
                          double stopped_s);
void stops_take_work(struct stops *stops, double seconds);

/* How a program left its GPU. Zeroed if it has not. */
struct departure {
    bool has_left;
    bool lives_on; /* it let go of the GPU, and did not end */
    struct ending ending;
};

/* By its length alone. `watched_s` is infinite for a program that has left. */
bool wait_is_a_hang(double seconds, double longest_before_s, double watched_s);

/* With no seconds if there is none. `watched_s` is all the time for which the program was seen. */
struct finding stops_hang(const struct stops *stops, struct departure departure, double watched_s);
