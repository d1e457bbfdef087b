#include "analysis/job/deaths.h"

#include <signal.h>

#include "analysis/account/candidate_stall.h"
#include "base/clock.h"
#include "base/idmap.h"

/* Ends that are closer cannot be told apart: by their ticks, and by two hosts' clocks. */
static const int64_t tick_slack_ns = NS_PER_S, host_slack_ns = 60 * NS_PER_S;

/* Processes that one blow ends are gone within the first. A launcher needs the second to react. */
static const int64_t one_blow_ns = 300 * NS_PER_MS, reaction_ns = 2 * NS_PER_MS;

/* A program may take this long to die of its GPU's fault. */
static const int64_t fault_lead_ns = 30 * NS_PER_S;

/* How likely an end is to be the one that the others follow from. */
enum manner {
    MANNER_CLEAN,
    MANNER_ASKED, /* by a signal that launchers, schedulers and people end a job with */
    MANNER_UNKNOWN,
    MANNER_ERROR,
    MANNER_VIOLENT,
    MANNER_OUT_OF_MEMORY,
    MANNER_GPU_FAULT,
};

bool rank_had_fault(const struct rank *rank, int64_t since_ns)
{
    return (rank->xid || rank->has_lost_gpu) && rank->fault_ns >= since_ns - fault_lead_ns;
}

/* NCCL's watchdog aborts the victims, so that signal is no more than an error. */
static enum manner manner_of(const struct rank *rank)
{
    int signal = rank->ending.signal;
    if (ending_is_clean(rank->ending))
        return MANNER_CLEAN;
    if (rank_had_fault(rank, rank->end_ns))
        return MANNER_GPU_FAULT;
    if (rank->ending.oom)
        return MANNER_OUT_OF_MEMORY;
    if (signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGALRM)
        return MANNER_ASKED;
    return signal && signal != SIGABRT   ? MANNER_VIOLENT
           : ending_is_bad(rank->ending) ? MANNER_ERROR
                                         : MANNER_UNKNOWN;
}

static int64_t end_of(const struct rank *rank)
{
    return rank->end_ns + rank->offset_ns;
}

static bool went_before(const struct rank *a, const struct rank *b)
{
    int64_t slack_ns = a->host != b->host                   ? host_slack_ns
                       : a->is_end_exact && b->is_end_exact ? 0
                                                            : tick_slack_ns;
    /* Freeing much memory, or a broken GPU, takes longer than the others need to notice. */
    if (MAX(manner_of(a), manner_of(b)) >= MANNER_OUT_OF_MEMORY)
        slack_ns = host_slack_ns;
    bool is_close = llabs(end_of(a) - end_of(b)) <= slack_ns;
    return is_close && manner_of(a) != manner_of(b) ? manner_of(a) > manner_of(b)
                                                    : end_of(a) < end_of(b);
}

typedef bool rank_test(const struct rank *rank);

/*
 * The first of each host, and then the first of those: one host's victims may end more violently.
 */
static const struct rank *first_of(const struct job *job, rank_test *counts)
{
    struct idmap first_by_host = {0};
    const struct rank *first = NULL;
    ARRAY_EACH (rank, &job->ranks) {
        size_t known = idmap_get(&first_by_host, (uint64_t)rank->host);
        if (rank->end_ns && counts(rank) &&
            (known == IDMAP_NONE || went_before(rank, &job->ranks.items[known])))
            idmap_put(&first_by_host, (uint64_t)rank->host, (size_t)(rank - job->ranks.items));
    }
    ARRAY_EACH (rank, &job->ranks)
        if (idmap_get(&first_by_host, (uint64_t)rank->host) == (size_t)(rank - job->ranks.items) &&
            (!first || went_before(rank, first)))
            first = rank;
    idmap_free(&first_by_host);
    return first;
}

static bool was_moving(const struct rank *rank)
{
    return rank->stay.seconds < SHORTEST_HANG_S && rank->hang.seconds <= 0;
}

static bool was_unclean(const struct rank *rank)
{
    return !ending_is_clean(rank->ending);
}

const struct rank *job_first_to_end(const struct job *job)
{
    return first_of(job, was_moving);
}

static bool have_one_ending(const struct rank *a, const struct rank *b)
{
    return a->end_ns && b->end_ns && manner_of(a) == manner_of(b) &&
           a->ending.status.number == b->ending.status.number;
}

static size_t count_like(const struct job *job, const struct rank *first)
{
    size_t count = 0;
    ARRAY_EACH (rank, &job->ranks)
        count += have_one_ending(rank, first);
    return count;
}

bool rank_ended_with(const struct job *job, const struct rank *rank, const struct rank *first)
{
    if (rank == first || !first || !have_one_ending(rank, first))
        return rank == first;
    bool is_timed = rank->host == first->host && rank->is_end_exact && first->is_end_exact;
    return manner_of(first) >= MANNER_OUT_OF_MEMORY ||
           (manner_of(first) == MANNER_VIOLENT && 2 * count_like(job, first) <= job->ranks.count &&
            end_of(rank) - end_of(first) <= (is_timed ? one_blow_ns : host_slack_ns));
}

/* Where all end alike, one that is not clearly ahead was only the first in a row. */
static bool stands_out(const struct job *job, const struct rank *first, struct ending command)
{
    int64_t second_ns = INT64_MAX, last_ns = 0;
    bool is_timed = first->is_end_exact;
    if (count_like(job, first) < job->ranks.count || manner_of(first) >= MANNER_OUT_OF_MEMORY)
        return manner_of(first) != MANNER_ASKED || 2 * count_like(job, first) <= job->ranks.count;
    ARRAY_EACH (rank, &job->ranks) {
        second_ns = rank == first ? second_ns : MIN(second_ns, end_of(rank));
        last_ns = MAX(last_ns, end_of(rank));
        is_timed &= rank->is_end_exact && rank->host == first->host;
    }
    int64_t lead_ns = second_ns - end_of(first);
    if (!is_timed)
        return lead_ns > 0 && manner_of(first) != MANNER_ASKED;
    if (manner_of(first) == MANNER_ASKED)
        return !command.signal && lead_ns >= MAX(one_blow_ns / 10, 2 * (last_ns - second_ns));
    return !first->ending.signal ||
           (command.signal != first->ending.signal && lead_ns >= reaction_ns);
}

/* A rank that runs out of data ends well, and the others then fail in their next collective. */
static bool left_too_soon(const struct job *job, const struct rank *early,
                          const struct rank *failed)
{
    size_t failures = 0;
    ARRAY_EACH (rank, &job->ranks)
        failures += ending_is_bad(rank->ending);
    return ending_is_clean(early->ending) && manner_of(failed) <= MANNER_ERROR &&
           (2 * failures > job->ranks.count || place_waits_for_ranks(&failed->last_place));
}

void job_find_death(struct job *job, struct ending command)
{
    const struct rank *first = first_of(job, was_unclean), *earliest = job_first_to_end(job);
    bool has_failed = ending_is_bad(command);
    ARRAY_EACH (rank, &job->ranks)
        has_failed |=
            rank->end_ns && manner_of(rank) != MANNER_CLEAN && manner_of(rank) != MANNER_UNKNOWN;
    /* Of programs that were only started together, one may fail while the others go on. */
    ARRAY_EACH (rank, &job->ranks)
        has_failed &=
            job->bond == BOND_SEEN || job->launcher || (rank->end_ns && was_unclean(rank));
    if (!first || !has_failed)
        return;
    first = earliest && left_too_soon(job, earliest, first) ? earliest : first;
    bool has_culprit = stands_out(job, first, command);
    job->trouble = TROUBLE_DEATH;
    ARRAY_EACH (rank, &job->ranks) {
        struct rank_group rank_group = {rank->end_ns ? RANK_STATE_ENDED : RANK_STATE_AT_WORK,
                                        .is_culprit =
                                            has_culprit && rank_ended_with(job, rank, first)};
        if (rank_group.is_culprit || !has_culprit) {
            rank_group.ending = rank->ending;
            rank_group.xid = rank_had_fault(rank, rank->end_ns) ? rank->xid : 0;
        }
        job_join_group(job, rank_group, rank->id.number, rank->host);
    }
}
