#include "analysis/account/freezes.h"

#include "analysis/account/candidate_stall.h"
#include "base/clock.h"
#include "base/text.h"

enum {
    KEPT_STACK_LIMIT = 64
};

/* By so much more than a tick, a driver's average may show a stall late. */
static const double load_lag_s = 0.5;

/*
 * Of a core. A thread that used this much during a freeze was computing, however it was last seen.
 */
static const double computing_share = 0.5;

void freezes_keep(struct explanation *explanation, const struct freeze *freeze)
{
    struct freeze **place = NULL, **shortest = NULL;
    ARRAY_EACH (kept, &explanation->freezes) {
        if (!(*kept)->is_final && (*kept)->who.tid == freeze->who.tid &&
            llabs((*kept)->start_ns - freeze->start_ns) < (*kept)->length_ns)
            place = kept;
        shortest = !shortest || (*kept)->length_ns < (*shortest)->length_ns ? kept : shortest;
    }
    explanation->freeze_count += !place;
    if (!place && explanation->freezes.count < FREEZE_LIMIT)
        place = ARRAY_PUSH(&explanation->freezes);
    else if (!place && shortest && (*shortest)->length_ns < freeze->length_ns)
        place = shortest;
    struct freeze *copy = place ? freeze_copy(freeze, KEPT_STACK_LIMIT) : NULL;
    if (!copy) {
        explanation->freezes.count -= place && !*place;
        return;
    }
    freeze_free(*place);
    *place = copy;
}

static struct link link_of(const struct thread_id *who, enum wait_kind kind, double cpu_share)
{
    struct link link = {
        {who->pid, who->tid, 0, ""}, 1, true, cause_of_wait(kind), kind, 1, (float)cpu_share};
    TEXT_COPY(link.who.name, who->name);
    return link;
}

/*
 * One that sends a signal ends the wait, but is not what it was for. Linux's EINTR and ERESTARTs.
 */
static bool was_released_by_thread(const struct freeze *freeze)
{
    bool was_interrupted =
        freeze->has_result &&
        (freeze->result == -4 || (freeze->result <= -512 && freeze->result >= -516));
    return freeze->waker_kind == WAKER_THREAD && !was_interrupted &&
           !strstr(freeze->waker_call, "kill");
}

static struct link first_link(const struct freeze *freeze)
{
    enum wait_kind kind = freeze->wait;
    bool is_open =
        kind == WAIT_POLL || kind == WAIT_OTHER || kind == WAIT_SEMAPHORE || kind == WAIT_FUTEX;
    bool is_by_thread = was_released_by_thread(freeze);
    if (freeze->waker_kind == WAKER_TIMEOUT && is_open)
        kind = WAIT_SLEEP;
    /* A page that another thread hands over says nothing of how much memory there is. */
    else if (is_by_thread &&
             (is_open || (kind == WAIT_MEMORY && strstr(freeze->wchan, "userfault"))))
        kind = freeze->waker.pid == freeze->who.pid ? WAIT_FUTEX : WAIT_PIPE;
    return link_of(&freeze->who, kind, freeze_is_running(freeze));
}

/* Whom it waited for, with no members if nobody. */
static struct link second_link(const struct freeze *freeze, enum cause cause)
{
    bool is_holder =
        freeze->holder.tid && (freeze->wait == WAIT_LOCK || !was_released_by_thread(freeze));
    const struct thread_id *who = is_holder ? &freeze->holder : &freeze->waker;
    if (!who->tid || (!is_holder && !was_released_by_thread(freeze)) ||
        (cause != CAUSE_LOCK_WAIT && cause != CAUSE_PEER_WAIT && cause != CAUSE_GIL_WAIT))
        return (struct link){0};
    enum wait_kind kind = who->tid == freeze->holder.tid ? freeze->holder_wait : freeze->waker_wait;
    double share = freeze_cpu_share(freeze, who->tid);
    struct link link = link_of(who, share >= computing_share ? WAIT_RUNNING : kind,
                               share > 0 || kind != WAIT_RUNNING ? share : 1);
    if (link.cause == CAUSE_UNKNOWN) {
        link.cause = cause;
        link.is_observed = false;
    }
    return link;
}

static void rebuild_chain(struct finding *finding, const struct freeze *freeze)
{
    struct link first = first_link(freeze), second = second_link(freeze, first.cause);
    /* The ticks may have followed the same chain further, or know who took the CPU. */
    bool agrees = finding->chain_length > 0 && finding->chain[0].who.tid == first.who.tid &&
                  finding->cause == first.cause &&
                  (!second.members ||
                   (finding->chain_length > 1 && finding->chain[1].who.tid == second.who.tid));
    if (first.cause == CAUSE_UNKNOWN)
        return;
    finding->basis = BASIS_TRACED;
    if (agrees && (second.members || finding->chain_length == 1 || !was_released_by_thread(freeze)))
        return;
    const struct link *former = finding_last_link(finding);
    if (!former || former->who.tid != (second.members ? second : first).who.tid)
        finding->code = (struct code_profile){0};
    finding->chain[0] = first;
    finding->chain[1] = second;
    finding->chain_length = 1 + second.members;
    const struct link *last = &finding->chain[finding->chain_length - 1];
    finding->cause = first.cause;
    finding->root_cause = last->cause;
    finding->culprit = last->who;
    finding->detail = DETAIL_NONE;
    finding->target = (struct wait_target){0};
}

static const char *stack_of(const struct freeze *freeze, const struct link *link)
{
    const char *running =
        link->kind == WAIT_RUNNING ? freeze_hottest_stack(freeze, link->who.tid) : NULL;
    return running                               ? running
           : link->who.tid == freeze->who.tid    ? freeze->stack
           : link->who.tid == freeze->holder.tid ? freeze->holder_stack
                                                 : NULL;
}

/* Of a Python program, its frames are only the interpreter's. */
static site_id site_of(struct sites *sites, const char *frames)
{
    struct stack_table table = {0};
    const struct stack *stack = stack_table_add_text(&table, frames);
    site_id site = stack && stack_telling_frame(stack)->author > AUTHOR_SYSTEM
                       ? sites_take(sites, stack, 0)
                       : 0;
    stack_table_free(&table);
    return site;
}

/* Where no sample has said where the threads were, the freeze's own stacks do. */
static void locate(struct sites *sites, struct finding *finding)
{
    const struct link *last = finding_last_link(finding);
    struct code_profile *code = &finding->code;
    if (!last)
        return;
    site_id site = code->count ? 0 : site_of(sites, stack_of(finding->freeze, last));
    if (site)
        code_profile_set(code, sites, &(struct code_share){site, 1, 1}, 1);
    if (!code->waiter && last != finding->chain)
        code->waiter = site_of(sites, stack_of(finding->freeze, finding->chain));
    code->sites = sites;
}

/* A thread that is idle anyway proves nothing. */
static bool is_the_stall(const struct freeze *freeze, const struct finding *episode,
                         double interval_s)
{
    int64_t slack_ns = episode->symptom == SYMPTOM_LATE_FRAME
                           ? 0
                           : (int64_t)((interval_s + load_lag_s) * NS_PER_S);
    int64_t shared_ns = MIN(freeze->start_ns + freeze->length_ns, episode->end_ns) -
                        MAX(freeze->start_ns, episode->start_ns - slack_ns);
    return 2 * shared_ns >= freeze->length_ns &&
           shared_ns + slack_ns / 2 >= (episode->end_ns - episode->start_ns) / 2;
}

static void prove(const struct explanation *explanation, struct finding *episode)
{
    ARRAY_EACH (freeze, &explanation->freezes)
        if (is_the_stall(*freeze, episode, explanation->interval_s) &&
            (!episode->freeze || (*freeze)->length_ns > episode->freeze->length_ns))
            episode->freeze = *freeze;
    if (episode->freeze && !cause_is_of_machine(episode->root_cause) &&
        episode->root_cause != CAUSE_PEER_DIED)
        rebuild_chain(episode, episode->freeze);
    if (episode->freeze)
        locate(explanation->sites, episode);
}

static void add_freeze_episode(struct gpu_account *account, struct sites *sites,
                               const struct freeze *freeze)
{
    double seconds = (double)freeze->length_ns / NS_PER_S;
    struct finding episode = {freeze->start_ns, freeze->start_ns + freeze->length_ns,
                              seconds,          MIN(seconds, account->unmeasured_s),
                              SYMPTOM_FREEZE,   account->index,
                              USE_IDLE,         .freeze = freeze};
    rebuild_chain(&episode, freeze);
    locate(sites, &episode);
    account->unmeasured_s -= episode.lost_s;
    account->has_stopped |= seconds >= SHORTEST_STOP_S;
    ledger_add(&account->ledger, &episode, false);
    ledger_count_episode(&account->ledger, &episode);
    gpu_account_add_episode(account, &episode);
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE((*(struct freeze *const *)left)->start_ns,
                   (*(struct freeze *const *)right)->start_ns);
}

void freezes_unshare(struct explanation *copy)
{
    struct freeze **shared = copy->freezes.items;
    size_t count = copy->freezes.count;
    memset(&copy->freezes, 0, sizeof copy->freezes);
    for (size_t i = 0; i < count; i++) {
        struct freeze *own = freeze_copy(shared[i], KEPT_STACK_LIMIT);
        if (own && !ARRAY_ADD(&copy->freezes, own))
            freeze_free(own);
    }
    ARRAY_SORT(&copy->freezes, compare_starts);
}

void freezes_apply(const struct explanation *explanation, struct gpu_account *account)
{
    ARRAY_EACH (episode, &account->episodes) {
        struct finding inferred = *episode;
        prove(explanation, episode);
        if (episode->freeze)
            ledger_move_episode(&account->ledger, &inferred, episode);
    }
    if (account->hang.seconds > 0)
        prove(explanation, &account->hang);
    if (account->index == STAND_IN && !gpu_account_is_in_play(account) &&
        explanation->duration_s > 0)
        ARRAY_EACH (freeze, &explanation->freezes)
            add_freeze_episode(account, explanation->sites, *freeze);
}
