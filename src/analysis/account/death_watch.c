#include "analysis/account/death_watch.h"

#include "base/clock.h"

/* A program that is about to end may kill its helpers. A short one has less time for that. */
static const int64_t shortest_shut_down_ns = 3 * NS_PER_S / 2, longest_shut_down_ns = 5 * NS_PER_S;

/* NULL unless it died. Some signals only tell a process to end, and a handler may repeat them. */
static const struct member *dead_member(const struct program *program, int pid)
{
    const struct member *member = program->is_named && pid ? program_member(program, pid) : NULL;
    return member && member->end_ns && !member->is_target && ending_is_failure(member->ending) &&
                   member->ending.status.number != 128 + SIGTERM
               ? member
               : NULL;
}

/* As a program may do to its helpers, and a script to its server. */
static bool was_merely_killed(const struct member *member)
{
    return member->ending.signal == SIGKILL && !member->ending.oom;
}

static void warn_of(struct gpu_account *account, const struct member *dead, double seconds)
{
    const double least_s = 1e-3; /* a warning without a length is none */
    struct finding death = {dead->end_ns, dead->end_ns, MAX(seconds, least_s), .use = USE_UNUSED};
    finding_blame_machine(&death, CAUSE_PEER_DIED, BASIS_SAMPLED);
    finding_blame_death(&death, dead);
    gpu_account_warn(account, WARNING_DEATH, &death);
}

void death_watch_take(struct death_watch *watch, struct death_context context,
                      const struct holders *holders, int64_t now_ns)
{
    /* A process may take a while from leaving the GPU to ending. */
    for (int i = 0; i < context.holders->count; i++)
        if (!holders_have(holders, context.holders->pids[i]))
            watch->leavers[watch->leaver_count++ % COUNT_OF(watch->leavers)] =
                context.holders->pids[i];
    for (size_t i = 0; i < COUNT_OF(watch->leavers) && !watch->first_dead.end_ns; i++) {
        const struct member *dead = dead_member(context.program, watch->leavers[i]);
        if (dead) {
            watch->first_dead = *dead;
            watch->leavers[i] = 0;
        }
    }
    int64_t died_ns = watch->first_dead.end_ns;
    if (!died_ns || now_ns - died_ns < CLAMP((died_ns - context.program->first_ns) / 4,
                                             shortest_shut_down_ns, longest_shut_down_ns))
        return;
    warn_of(context.account, &watch->first_dead, 0);
    context.account->has_stopped |= context.account->has_worked;
    watch->first_dead.end_ns = 0;
}

static bool has_clean_parent_there(struct death_context context, const struct member *dead)
{
    const struct member *parent = program_member(context.program, dead->who.ppid);
    return parent && holders_have(context.holders, parent->who.pid) &&
           ending_is_clean(parent->is_target ? context.program->ending : parent->ending);
}

/*
 * A launcher may start another, or wait for ever. A script may also hide the death by ending well
 * at once, as after `python3 train.py | tee log`.
 */
static bool judge_last(struct death_context context, const struct member *dead, double vacant_s,
                       bool is_hidden)
{
    if (!dead || (was_merely_killed(dead) && has_clean_parent_there(context, dead)) ||
        (vacant_s <= 0 && !is_hidden))
        return false;
    warn_of(context.account, dead, vacant_s);
    if (!was_merely_killed(dead))
        context.account->crash = dead->ending;
    context.account->has_stopped |= context.account->has_worked && !is_hidden;
    return true;
}

bool death_watch_end(struct death_watch *watch, struct death_context context, double vacant_s,
                     bool is_fresh)
{
    bool is_hidden = is_fresh && ending_is_its_own(context.program->ending);
    bool has_died = watch->first_dead.end_ns && !was_merely_killed(&watch->first_dead) &&
                    judge_last(context, &watch->first_dead, vacant_s, is_hidden);
    for (int i = 0; i < context.holders->count; i++)
        has_died |= judge_last(context, dead_member(context.program, context.holders->pids[i]),
                               vacant_s, is_hidden);
    *watch = (struct death_watch){0};
    return has_died;
}
