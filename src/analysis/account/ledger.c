#include "analysis/account/ledger.h"

enum {
    ROW_LIMIT = 256
};

/* Less than this is left by rounding. */
static const double no_time_s = 1e-9;

static struct loss *row_of(const loss_list *ledger, const struct finding *finding)
{
    ARRAY_EACH (row, ledger)
        if (findings_are_alike(&row->finding, finding))
            return row;
    return NULL;
}

static void add_episodes(struct loss *row, uint64_t count, double seconds, int64_t first_ns,
                         int64_t last_ns)
{
    if (count == 0)
        return;
    row->first_episode_ns = row->episode_count ? MIN(row->first_episode_ns, first_ns) : first_ns;
    row->last_episode_ns = MAX(row->last_episode_ns, last_ns);
    row->episode_count += count;
    row->episodes_s += seconds;
}

void loss_merge(struct loss *row, const struct loss *more)
{
    const struct finding *a = &row->finding, *b = &more->finding;
    int64_t start_ns = MIN(a->start_ns, b->start_ns), end_ns = MAX(a->end_ns, b->end_ns);
    double seconds = a->seconds + b->seconds, lost_s = a->lost_s + b->lost_s;
    struct wait_target target = a->target.name[0] ? a->target : b->target;
    struct code_profile code = a->code;
    code_profile_merge(&code, a->lost_s, &b->code, b->lost_s);
    if (more->largest_part_s > row->largest_part_s) {
        code.waiter = b->code.waiter ? b->code.waiter : code.waiter;
        row->finding = *b;
        row->largest_part_s = more->largest_part_s;
    }
    row->finding.code = code;
    if (!row->finding.target.name[0])
        row->finding.target = target;
    row->finding.start_ns = start_ns;
    row->finding.end_ns = end_ns;
    row->finding.seconds = seconds;
    row->finding.lost_s = lost_s;
    row->gpus |= more->gpus;
    row->steady_s += more->steady_s;
    add_episodes(row, more->episode_count, more->episodes_s, more->first_episode_ns,
                 more->last_episode_ns);
}

static void put(loss_list *ledger, const struct loss *loss)
{
    struct loss *row = row_of(ledger, &loss->finding);
    if (row)
        loss_merge(row, loss);
    else
        (void)ARRAY_ADD(ledger, *loss);
}

/* The smaller rows keep their time and their root cause, and lose their culprits. */
static void fold_smaller_rows(loss_list *ledger)
{
    size_t count = ledger->count;
    ledger_sort(ledger);
    ledger->count = ROW_LIMIT / 4;
    for (size_t i = ledger->count; i < count; i++) {
        struct loss loss = ledger->items[i];
        finding_blame_machine(&loss.finding, loss.finding.root_cause, loss.finding.basis);
        loss.finding.scope[0] = loss.finding.operation[0] = '\0';
        put(ledger, &loss);
    }
}

void ledger_add_loss(loss_list *ledger, const struct loss *loss)
{
    if (loss->finding.lost_s <= no_time_s)
        return;
    if (ledger->count >= ROW_LIMIT)
        fold_smaller_rows(ledger);
    put(ledger, loss);
}

void ledger_add(loss_list *ledger, const struct finding *finding, bool is_steady)
{
    ledger_add_loss(ledger, &(struct loss){*finding, finding->lost_s,
                                           finding->gpu >= 0 ? UINT64_C(1) << finding->gpu : 0,
                                           .steady_s = is_steady ? finding->lost_s : 0});
}

void ledger_merge(loss_list *ledger, const loss_list *other)
{
    ARRAY_EACH (loss, other)
        ledger_add_loss(ledger, loss);
}

void ledger_count_episode(loss_list *ledger, const struct finding *episode)
{
    struct loss *row = row_of(ledger, episode);
    if (row)
        add_episodes(row, 1, episode->seconds, episode->start_ns, episode->start_ns);
}

void ledger_move_episode(loss_list *ledger, const struct finding *from, const struct finding *to)
{
    struct loss *row = row_of(ledger, from);
    if (!row)
        return;
    struct finding moved = *to;
    moved.lost_s = MIN(from->lost_s, row->finding.lost_s - row->steady_s);
    row->finding.lost_s -= moved.lost_s;
    row->episodes_s -= row->episode_count ? from->seconds : 0;
    row->episode_count -= row->episode_count > 0;
    row->largest_part_s = MIN(row->largest_part_s, row->finding.lost_s);
    if (row->finding.lost_s <= no_time_s)
        memmove(row, &ledger->items[--ledger->count], sizeof *row);
    ledger_add(ledger, &moved, false);
    ledger_count_episode(ledger, &moved);
}

double ledger_total_s(const loss_list *ledger)
{
    double seconds = 0;
    ARRAY_EACH (row, ledger)
        seconds += row->finding.lost_s;
    return seconds;
}

const struct loss *ledger_largest(const loss_list *ledger)
{
    const struct loss *largest = NULL;
    ARRAY_EACH (row, ledger)
        largest = !largest || row->finding.lost_s > largest->finding.lost_s ? row : largest;
    return largest;
}

static int compare_rows(const void *left, const void *right)
{
    const struct finding *a = &((const struct loss *)left)->finding;
    const struct finding *b = &((const struct loss *)right)->finding;
    if (a->lost_s != b->lost_s)
        return COMPARE(b->lost_s, a->lost_s);
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
                                      : COMPARE(a->root_cause, b->root_cause);
}

void ledger_sort(loss_list *ledger)
{
    ARRAY_SORT(ledger, compare_rows);
}
