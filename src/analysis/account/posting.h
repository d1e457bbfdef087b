/* Gives each second of a period a use, and each loss its causes. */
#pragma once

#include "analysis/account/pace.h"
#include "analysis/account/period.h"
#include "analysis/attribution/context.h"

/* What a candidate stall knows of its period, beyond the sums. Zeroed for steady time. */
struct candidate_terms {
    bool is_candidate_stall;
    enum shortfall shortfall; /* none before work has begun */
    double deficit_s;
    const finding_list *repeated; /* if it has any, they stand for what the threads would say */
};

/* Zeroed is empty. */
struct posting {
    double working_s;
    double carried_s; /* idle time that is left to the steady time around a candidate stall */
    enum use late_use;
    double late_s;           /* that went to late frames */
    finding_list losses;     /* with those three, they add up to the period's seconds */
    finding_list of_threads; /* the part of them that attribute() gave */
    int feeder;
    struct value feeder_change; /* over `evidence_s` */
    bool feeder_keeps_rhythm;
    double evidence_s;
};

/* `context` has the program, the windows, the feeders and the start of a stop. */
struct posting post(const struct period *period, int gpu, struct attribution_context context,
                    struct candidate_terms terms);
void posting_free(struct posting *posting);
