#include "analysis/status.h"

/* Less of the running phase is a tick or two, whose load may be of the start or the end. */
static const double shortest_run_s = 1.5;

/* A card that is held down for this much of its time is not healthy, whatever that costs. */
static const double lasting_warning = 0.1;

/* A card that has given no load for longer may be doing anything by now. */
static const double longest_unread_s = 3;

/* A program that held a GPU this long after a wait had got past that. */
static const int64_t outlived_ns = 10 * NS_PER_S;

struct ruling {
    enum status status;
    enum doubt doubt;
};

static struct ruling in_doubt(enum doubt doubt)
{
    return (struct ruling){STATUS_UNKNOWN, doubt};
}

static struct ruling rule_on(const struct gpu_account *account, struct ending ending)
{
    double running_s = account->working_s, lost_s = 0, by_design_s = 0;
    ARRAY_EACH (loss, &account->ledger) {
        if (loss->finding.phase == PHASE_RUNNING)
            *(loss_counts(loss) ? &lost_s : &by_design_s) += loss->finding.lost_s;
    }
    running_s += lost_s + by_design_s;
    if (account->has_stopped)
        return (struct ruling){STATUS_LOSING_TIME, DOUBT_NONE};
    if (account->is_exact ? running_s <= 0 : running_s < shortest_run_s)
        return in_doubt(running_s <= 0 && account->unmeasured_s >= shortest_run_s
                            ? DOUBT_NOTHING_MEASURED
                            : DOUBT_TOO_SHORT);
    if (lost_s >= LOSING_SHARE * running_s)
        return (struct ruling){STATUS_LOSING_TIME, DOUBT_NONE};
    if (account->warnings[WARNING_DEATH].seconds > 0 && account->has_worked)
        return in_doubt(DOUBT_KILLED);
    if (account->warnings[WARNING_XID].seconds > 0)
        return in_doubt(DOUBT_XID);
    if (account->warnings[WARNING_HELD_DOWN].seconds >= lasting_warning * running_s)
        return in_doubt(DOUBT_HELD_DOWN);
    if (account->unmeasured_s > running_s || account->unread_s >= longest_unread_s)
        return in_doubt(DOUBT_NOTHING_MEASURED);
    if (account->misses_counts)
        return in_doubt(DOUBT_COUNT_STANDS_STILL);
    if (!account->shows_progress && !ending_is_its_own(ending) && by_design_s < account->working_s)
        return in_doubt(DOUBT_ONLY_FULL_LOAD);
    return (struct ruling){STATUS_HEALTHY, DOUBT_NONE};
}

/* A GPU that reads busy, or a rank that waits on a socket, is most often waiting for another. */
double weight_of_hang(const struct finding *hang)
{
    bool may_wait_for_rank =
        hang->root_cause == CAUSE_NETWORK_WAIT || hang->root_cause == CAUSE_UNKNOWN;
    return hang->seconds * (hang->use == USE_STUCK ? 1 : 4) * (may_wait_for_rank ? 1 : 2);
}

static void choose_hang(struct explanation *explanation, const struct finding *hang)
{
    if (hang->seconds > 0 &&
        (!ending_is_clean(explanation->ending) || finding_holds_requests(hang)) &&
        weight_of_hang(hang) > weight_of_hang(&explanation->hang))
        explanation->hang = *hang;
}

/* A pipe or a script gives its last command's status, whatever became of the one on the GPU. */
static void uncover_crash(struct explanation *explanation, const struct gpu_account *accounts,
                          size_t count, int64_t held_until_ns)
{
    for (size_t i = 0; i < count && ending_is_its_own(explanation->ending); i++) {
        if (!ending_is_bad(accounts[i].crash) ||
            accounts[i].held_until_ns + outlived_ns < held_until_ns)
            continue;
        explanation->ending = accounts[i].crash;
        explanation->ending.is_hidden = true;
    }
}

void status_judge(struct explanation *explanation, const struct gpu_account *accounts, size_t count)
{
    struct ruling worst = in_doubt(DOUBT_TOO_SHORT);
    int64_t held_until_ns = 0;
    for (size_t i = 0; i < count; i++)
        held_until_ns = MAX(held_until_ns, accounts[i].held_until_ns);
    for (size_t i = 0; i < count; i++) {
        if (!gpu_account_is_in_play(&accounts[i]))
            continue;
        /* A GPU that was hardly used says nothing against the others. */
        struct ruling ruling = rule_on(&accounts[i], explanation->ending);
        if (ruling.doubt != DOUBT_TOO_SHORT &&
            (worst.doubt == DOUBT_TOO_SHORT || ruling.status > worst.status))
            worst = ruling;
        if (accounts[i].hang.end_ns + outlived_ns >= held_until_ns)
            choose_hang(explanation, &accounts[i].hang);
    }
    uncover_crash(explanation, accounts, count, held_until_ns);
    if (explanation->gpus_in_play == 0)
        worst = in_doubt(explanation->has_gpu ? DOUBT_NO_GPU_USED : DOUBT_NOTHING_MEASURED);
    if (explanation->never_used_gpu && worst.status <= STATUS_UNKNOWN &&
        (explanation->start_was_seen || worst.doubt != DOUBT_TOO_SHORT))
        worst = in_doubt(DOUBT_NO_GPU_USED);
    bool was_brief = explanation->has_progress && explanation->duration_s < shortest_run_s;
    if (explanation->duration_s <= 0 || (was_brief && worst.doubt == DOUBT_NOTHING_MEASURED))
        worst = in_doubt(DOUBT_TOO_SHORT);
    explanation->doubt = worst.doubt;
    explanation->status = explanation->hang.seconds > 0            ? STATUS_HUNG
                          : ending_is_failure(explanation->ending) ? STATUS_FAILED
                                                                   : worst.status;
}
