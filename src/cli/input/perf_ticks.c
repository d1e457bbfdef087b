#include "cli/input/perf_ticks.h"

#include "base/translate.h"
#include "cli/perf/perf.h"
#include "cli/system/console.h"

enum {
    EPISODES_READ = 10,
    SAMPLE_MS = 20, /* at perf's usual rate; only their shares matter */
    WINDOW_LIMIT = 400,
};

/* Before an episode, for the usual stacks; and at most, of one episode and of the steady time. */
static const double lead_s = 2, longest_episode_s = 5, longest_steady_s = 15;

static void add_windows(struct perf_ticks *ticks, const struct explanation *explanation,
                        int64_t from_ns, double seconds)
{
    int64_t step_ns = MAX((int64_t)(explanation->interval_s * NS_PER_S), NS_PER_MS);
    int64_t start_ns = from_ns - (from_ns - explanation->start_ns) % step_ns;
    for (;
         start_ns < from_ns + (int64_t)(seconds * NS_PER_S) && ticks->windows.count < WINDOW_LIMIT;
         start_ns += step_ns) {
        bool is_new = true;
        ARRAY_EACH (window, &ticks->windows)
            is_new &= window->from_ns != start_ns;
        if (is_new)
            (void)ARRAY_ADD(&ticks->windows,
                            (struct stack_window){start_ns, .until_ns = start_ns + step_ns});
    }
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct stack_window *)left)->from_ns,
                   ((const struct stack_window *)right)->from_ns);
}

bool perf_ticks_read(struct perf_ticks *ticks, const char *prefix,
                     const struct explanation *explanation)
{
    const struct finding *steady = &explanation->steady;
    struct error error;
    if (steady->root_cause == CAUSE_CPU_BOUND)
        add_windows(ticks, explanation, steady->start_ns, MIN(steady->seconds, longest_steady_s));
    episode_picks picks = explanation_longest(explanation, EPISODES_READ);
    ARRAY_EACH (episode, &picks)
        if ((*episode)->root_cause == CAUSE_CPU_BOUND ||
            (*episode)->root_cause == CAUSE_CPU_STARVED)
            add_windows(ticks, explanation, (*episode)->start_ns - (int64_t)(lead_s * NS_PER_S),
                        lead_s + MIN((*episode)->seconds, longest_episode_s));
    ARRAY_FREE(&picks);
    ARRAY_SORT(&ticks->windows, compare_starts);
    if (ticks->windows.count == 0)
        return false;
    if (perf_read(prefix, NULL, ticks->windows.items, ticks->windows.count, &error))
        return true;
    error_prefix(&error, N_("the losses have no lines"), ": ");
    console_notice(&error);
    return false;
}

static int compare_threads(const void *left, const void *right)
{
    return COMPARE(((const struct stack_row *)left)->tid, ((const struct stack_row *)right)->tid);
}

/*
 * perf sees only running threads. The rest of each one's time is given too, for the shares' sake.
 */
static void add_rest(struct tick_stacks *stacks, int all_ms)
{
    ARRAY_SORT(&stacks->rows, compare_threads);
    int left_ms = all_ms;
    for (size_t i = 0, count = stacks->rows.count; i < count; i++) {
        struct stack_row row = stacks->rows.items[i];
        left_ms -= MIN(row.ms, left_ms);
        if (i + 1 < count && stacks->rows.items[i + 1].tid == row.tid)
            continue;
        (void)ARRAY_ADD(&stacks->rows,
                        (struct stack_row){row.pid, row.tid, "", NULL, WAIT_OTHER, .ms = left_ms});
        left_ms = all_ms;
    }
    ARRAY_SORT(&stacks->rows, compare_threads);
}

const struct tick *perf_ticks_add(struct perf_ticks *ticks, const struct tick *tick)
{
    struct tick_stacks stacks = ticks->tick.stacks;
    stacks.rows.count = 0;
    for (; ticks->next < ticks->windows.count; ticks->next++) {
        const struct stack_window *window = &ticks->windows.items[ticks->next];
        if (window->from_ns + (window->until_ns - window->from_ns) / 2 > tick_epoch_ns(tick))
            break;
        ARRAY_EACH (one, &window->samples.stacks)
            (void)ARRAY_ADD(&stacks.rows,
                            (struct stack_row){one->who.pid, one->who.tid, one->who.name,
                                               stack_table_add_text(&ticks->table, one->frames),
                                               WAIT_RUNNING,
                                               .ms = SAMPLE_MS * (int)MIN(one->count, 1 << 20)});
    }
    add_rest(&stacks, (int)MIN(tick->elapsed_ns / NS_PER_MS, INT32_MAX));
    ticks->tick = *tick;
    ticks->tick.stacks = stacks;
    return &ticks->tick;
}

void perf_ticks_free(struct perf_ticks *ticks)
{
    ARRAY_EACH (window, &ticks->windows)
        stack_tally_free(&window->samples);
    ARRAY_FREE(&ticks->windows);
    ARRAY_FREE(&ticks->tick.stacks.rows);
    stack_table_free(&ticks->table);
}
