/* Between a GPU's findings and a job's ranks. */
#pragma once

#include "analysis/job/job.h"

enum waiting {
    WAITING_NOT,
    WAITING_PERHAPS,
    WAITING_SURELY,
};

/* Of a finding of that rank's GPU. */
enum waiting finding_waits_for_ranks(const struct finding *finding, const struct rank *rank);

/* The same for like findings of any two ranks. */
uint64_t finding_kind(const struct finding *finding);

/* Neither has any lost time. The first is its GPU's own, if that has one. */
struct finding rank_hang_finding(const struct rank *rank, const struct sites *sites);

/* By where it spent more time than the others. */
struct finding rank_lag_finding(const struct job *job, const struct rank *rank,
                                const struct sites *sites);

/* For a rank that is late although its GPU lost no time. */
struct finding rank_slower_gpu_finding(const struct job *job, const struct rank *rank);

/*
 * Whether the others spend much of its lag there above what it does, so that it is where they meet.
 */
bool peers_wait_at(const struct job *job, const struct rank *rank, const struct sites *sites,
                   const struct site *site);
