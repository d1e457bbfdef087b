#include "analysis/totals/stack_times.h"

#include <stdio.h>

#include "analysis/ramp.h"
#include "base/text.h"

enum {
    /* Past this, new stacks end at their telling frame; and past twice this, they are not known. */
    STACK_LIMIT = 1 << 17
};

static uint64_t key_of(int tid, const struct stack *stack)
{
    return (stack ? stack->hash : 0) + (uint64_t)tid * UINT64_C(0x9e3779b97f4a7c15);
}

static struct stack_time *time_of(struct stack_times *times, const struct stack_row *row)
{
    const struct stack *stack = row->stack;
    if (times->list.count >= STACK_LIMIT && !idmap_has(&times->by_hash, key_of(row->tid, stack)))
        stack = times->list.count < (size_t)2 * STACK_LIMIT ? stack_telling_frame(stack) : NULL;
    size_t position = idmap_get(&times->by_hash, key_of(row->tid, stack));
    if (position != IDMAP_NONE)
        return &times->list.items[position];
    struct stack_time *time = ARRAY_PUSH(&times->list);
    if (!time)
        return NULL;
    time->who = (struct task){.pid = row->pid, .tid = row->tid};
    time->stack = stack_table_copy(&times->table, stack);
    idmap_put(&times->by_hash, key_of(row->tid, stack), times->list.count - 1);
    return time;
}

void stack_times_add(struct stack_times *times, const struct tick *tick)
{
    int64_t middle_ns = tick_epoch_ns(tick) - tick->elapsed_ns / 2;
    bool is_in_window =
        !times->until_ns || (middle_ns >= times->from_ns && middle_ns < times->until_ns);
    ARRAY_EACH (row, &tick->stacks.rows) {
        struct stack_time *time = time_of(times, row);
        if (!time)
            continue;
        TEXT_COPY(time->who.name, row->name);
        time->seconds += is_in_window ? row->ms / 1000.0 : 0;
        time->all_s += row->ms / 1000.0;
        time->gap_s += row->gap_ms / 1000.0;
    }
}

struct blamed {
    double lost_s, all_s, gap_s;
};

struct blame {
    ARRAY(struct blamed) list;
    struct idmap by_site;
};

static struct blamed *blamed_at(const struct blame *blame, site_id site)
{
    size_t position = idmap_get(&blame->by_site, site);
    return position == IDMAP_NONE ? NULL : &blame->list.items[position];
}

static void blame_sites(struct blame *blame, const struct finding *finding)
{
    struct code_profile waiter = {.count = 1, .shares = {{finding->code.waiter, 1, 1}}};
    const struct code_profile *code =
        finding->code.count || !finding->code.waiter ? &finding->code : &waiter;
    for (int i = 0; i < code->count; i++) {
        if (!blamed_at(blame, code->shares[i].site) && ARRAY_PUSH(&blame->list))
            idmap_put(&blame->by_site, code->shares[i].site, blame->list.count - 1);
        struct blamed *blamed = blamed_at(blame, code->shares[i].site);
        if (blamed)
            blamed->lost_s +=
                finding->lost_s * ratio(code->shares[i].share, code_profile_share(code));
    }
}

/* A function with little of a loss has been counted to one of its callers. */
static struct blamed *blamed_for(const struct blame *blame, struct sites *sites,
                                 const struct stack *stack)
{
    const struct site *site = sites_get(sites, sites_take(sites, stack, 0));
    while (site && !blamed_at(blame, site->id))
        site = sites_get(sites, site->caller);
    return site ? blamed_at(blame, site->id) : NULL;
}

static bool is_wanted(const struct stack_times *times, const struct task *who)
{
    char id[16];
    snprintf(id, sizeof id, "%d", who->tid);
    bool means_main =
        times->thread && (!strcmp(times->thread, "main") || !strcmp(times->thread, "MainThread"));
    return !times->thread || (means_main && who->tid == who->pid) ||
           strstr(who->name, times->thread) || strcmp(id, times->thread) == 0;
}

void stack_times_finish(struct stack_times *times, const struct explanation *explanation)
{
    struct blame blame = {0};
    double unplaced_s = 0;
    ARRAY_EACH (loss, &explanation->losses) {
        if (cause_is_by_design(loss->finding.root_cause))
            continue;
        blame_sites(&blame, &loss->finding);
        unplaced_s += loss->finding.lost_s;
    }
    ARRAY_EACH (time, &times->list) {
        struct blamed *blamed = blamed_for(&blame, explanation->sites, time->stack);
        if (blamed)
            *blamed = (struct blamed){blamed->lost_s, blamed->all_s + time->all_s,
                                      blamed->gap_s + time->gap_s};
    }
    size_t kept = 0;
    ARRAY_EACH (time, &times->list) {
        const struct blamed *blamed = blamed_for(&blame, explanation->sites, time->stack);
        double lost_s = !blamed             ? 0
                        : blamed->gap_s > 0 ? blamed->lost_s * time->gap_s / blamed->gap_s
                                            : blamed->lost_s * ratio(time->all_s, blamed->all_s);
        unplaced_s -= lost_s;
        time->lost_s = lost_s * ratio(time->seconds, time->all_s);
        if (time->seconds > 0 && is_wanted(times, &time->who))
            times->list.items[kept++] = *time;
    }
    times->list.count = kept;
    times->unplaced_s = times->until_ns || times->thread ? 0 : MAX(unplaced_s, 0);
    idmap_clear(&times->by_hash);
    ARRAY_FREE(&blame.list);
    idmap_free(&blame.by_site);
}

void stack_times_add_known(struct stack_times *times, const struct task *who,
                           const struct stack *stack, double seconds, double lost_s)
{
    struct stack_time *time =
        is_wanted(times, who)
            ? time_of(times, &(struct stack_row){who->pid, who->tid, .stack = stack})
            : NULL;
    if (!time)
        return;
    times->is_exact = true;
    time->who = *who;
    time->seconds += seconds;
    time->lost_s += lost_s;
}

void stack_times_free(struct stack_times *times)
{
    ARRAY_FREE(&times->list);
    stack_table_free(&times->table);
    idmap_free(&times->by_hash);
}
