#include "analysis/account/hang.h"

#include <math.h>

static const int64_t teardown_ns = TEARDOWN_S * NS_PER_S;

/* A wait is the usual one, such as for a checkpoint, until it is this many times as long. */
static const double unusual_length = 2;

/* A look that is shorter shows nothing, and one that is all but filled by a wait shows a hang. */
static const double shortest_look_s = 1.5, nearly_all = 0.85;

/* Of a core, and in MiB a second: a thread that uses more is getting somewhere. */
static const double moving_cpu = 0.1, moving_mib_s = 0.5;

/* In percent. A higher load is slow work, unless the feeder runs less than the second. */
static const double residual_load = 3, still_feeder = 0.3;

/* With no load and no progress to go by, a feeder that uses this much of a core is in its loop. */
static const double lively_cpu = 0.01;

static void retire(struct stops *stops, const struct finding *stop)
{
    double *longest_s = &stops->longest_s[stop->root_cause];
    *longest_s = MAX(*longest_s, stop->seconds);
}

static bool is_a_wait(const struct finding *stop)
{
    const struct link *last = finding_last_link(stop);
    enum cause root = stop->root_cause;
    if (stop->use == USE_STUCK || root == CAUSE_GPU_LOST || finding_holds_requests(stop))
        return !cause_is_by_design(root);
    if (finding_figure(stop, GAUGE_GPU_UTIL).number > residual_load &&
        finding_figure(stop, FIGURE_FEEDER_RUNNING).number >= still_feeder)
        return false;
    /* Without threads, an idle GPU may as well belong to a program that computes. */
    return last && !cause_is_by_design(root) && root != CAUSE_CPU_BOUND &&
           root != CAUSE_CPU_STARVED && last->cpu_share < moving_cpu &&
           finding_figure(stop, FIGURE_READ).number + finding_figure(stop, FIGURE_WRITTEN).number <
               moving_mib_s;
}

void stops_take_candidate(struct stops *stops, const struct candidate_stall *candidate,
                          double stopped_s)
{
    ARRAY_EACH (episode, &candidate->episodes) {
        struct finding stop = *episode, *last = &stops->last;
        stop.seconds = MIN(stop.seconds, stopped_s);
        bool may_be_at_work = !candidate->shortfall && candidate->sums.of[SUM_LOADED_S] <= 0 &&
                              finding_figure(&stop, FIGURE_FEEDER_RUNNING).number >= lively_cpu;
        if (!is_a_wait(&stop) || may_be_at_work)
            continue;
        if (last->seconds > 0 && stop.end_ns - last->end_ns > teardown_ns) {
            retire(stops, last);
            last->seconds = 0;
        }
        if (stop.seconds > last->seconds) {
            *last = stop;
            stops->resumed_s = 0;
        }
    }
    stops->last_went_on = candidate->stop_s > 0 && stops->last.end_ns == candidate->end_ns;
    if (candidate->end_ns - stops->last.end_ns > teardown_ns)
        stops_take_work(stops, DEATH_THROES_S);
}

void stops_take_work(struct stops *stops, double seconds)
{
    stops->last_went_on = false;
    stops->resumed_s += seconds;
    if (stops->last.seconds > 0 && stops->resumed_s >= DEATH_THROES_S) {
        retire(stops, &stops->last);
        stops->last.seconds = 0;
    }
}

bool wait_is_a_hang(double seconds, double longest_before_s, double watched_s)
{
    return seconds >= MIN(SHORTEST_HANG_S, MAX(shortest_look_s, nearly_all * watched_s)) &&
           seconds >= unusual_length * longest_before_s;
}

struct finding stops_hang(const struct stops *stops, struct departure departure, double watched_s)
{
    const struct finding *stop = &stops->last;
    double longest_s = stops->longest_s[stop->root_cause];
    bool is_long =
        wait_is_a_hang(stop->seconds, longest_s, departure.has_left ? INFINITY : watched_s) ||
        (stop->detail == DETAIL_DEADLOCK && stop->seconds >= unusual_length * longest_s);
    bool never_resumed = stops->last_went_on || ending_is_bad(departure.ending);
    /* A server that is told to stop exits cleanly, however wedged its engine was. */
    bool left_requests = finding_holds_requests(stop);
    bool may_have_finished = ending_is_clean(departure.ending) || departure.lives_on ||
                             (departure.has_left && !is_present(departure.ending.status) &&
                              stop->root_cause == CAUSE_SLEEPING);
    return is_long && never_resumed && (left_requests || !may_have_finished) ? *stop
                                                                             : (struct finding){0};
}
