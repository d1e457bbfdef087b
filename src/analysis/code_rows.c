#include "analysis/code_rows.h"

#include "analysis/ramp.h"

/* A function is told from its caller if it has this much of the GPUs' time, or of its loss. */
static const double least_of_all = 0.02, least_of_loss = 0.25;

/* Less of a loss is left by rounding, or by a few samples that had no stack. */
static const double least_unlocated = 0.05;

/* A thread that is held up from outside is held up wherever it happens to be. */
static bool depends_on_code(const struct finding *finding)
{
    enum cause root = finding->root_cause;
    return !cause_is_by_design(root) && root != CAUSE_CPU_STARVED && root != CAUSE_STOPPED &&
           root != CAUSE_GIL_WAIT && root != CAUSE_UNKNOWN;
}

/* That of its function, or of the nearest caller that has one. */
static struct loss *row_of(struct loss *rows, int count, const struct code_profile *code)
{
    for (const struct site *site = code_profile_site(code); site;
         site = sites_get(code->sites, site->caller))
        for (int i = 0; i < count; i++)
            if (code_profile_site(&rows[i].finding.code)->function == site->function)
                return &rows[i];
    return rows;
}

static void share_out_episodes(const struct explanation *explanation, const struct loss *whole,
                               struct loss *rows, int count)
{
    uint64_t listed = 0;
    ARRAY_EACH (episode, &explanation->episodes) {
        if (!findings_are_alike(episode, &whole->finding))
            continue;
        struct loss *row = row_of(rows, count, &episode->code);
        row->first_episode_ns =
            row->episode_count ? MIN(row->first_episode_ns, episode->start_ns) : episode->start_ns;
        row->last_episode_ns = MAX(row->last_episode_ns, episode->start_ns);
        row->episode_count++;
        row->episodes_s += episode->seconds;
        row->steady_s = MAX(row->steady_s - episode->lost_s, 0);
        listed++;
    }
    /* Past their limit, only the longest are listed. */
    struct loss *largest = rows;
    if (listed < whole->episode_count && largest->episode_count == listed) {
        largest->steady_s = whole->steady_s * ratio(largest->finding.lost_s, whole->finding.lost_s);
        largest->episode_count = whole->episode_count;
        largest->episodes_s = whole->episodes_s;
        largest->first_episode_ns = whole->first_episode_ns;
        largest->last_episode_ns = whole->last_episode_ns;
    }
}

static struct loss part_of(const struct loss *whole, struct code_profile code, double share)
{
    struct loss row = {whole->finding, whole->largest_part_s * share, .gpus = whole->gpus};
    row.finding.code = code;
    row.steady_s = row.finding.lost_s *= share;
    row.reach_s = MAX(whole->finding.lost_s * code_profile_reach(&code), row.finding.lost_s);
    return row;
}

static void split(const struct explanation *explanation, struct loss whole, loss_list *rows)
{
    struct code_profile parts[CODE_SHARE_LIMIT];
    double least = MIN(least_of_loss,
                       ratio(least_of_all, explanation_share(explanation, whole.finding.lost_s)));
    /* A trace finds small launches in every function of a model, and they are one fault. */
    bool is_one =
        format_is_trace(explanation->format) && whole.finding.root_cause == CAUSE_LAUNCH_BOUND;
    int count = depends_on_code(&whole.finding) && !is_one
                    ? code_profile_split(&whole.finding.code, least, parts)
                    : 0;
    double located = 0;
    for (int i = 0; i < count; i++)
        located += code_profile_share(&parts[i]);
    bool is_all_located = located >= 1 - least_unlocated;
    if (count == 0 || (count == 1 && is_all_located) ||
        !ARRAY_RESERVE(rows, rows->count + (size_t)count + 1)) {
        if (count == 1)
            whole.finding.code = parts[0];
        else
            code_profile_focus(&whole.finding.code);
        (void)ARRAY_ADD(rows, whole);
        return;
    }
    struct loss *first = &rows->items[rows->count];
    for (int i = 0; i < count; i++)
        rows->items[rows->count++] = part_of(
            &whole, parts[i], code_profile_share(&parts[i]) / (is_all_located ? located : 1));
    if (!is_all_located)
        rows->items[rows->count++] = part_of(
            &whole, (struct code_profile){parts->sites, .waiter = parts->waiter}, 1 - located);
    if (whole.episode_count > 0)
        share_out_episodes(explanation, &whole, first, count);
}

/* A checkpoint both computes and writes, and whoever removes it is rid of both. */
static bool go_together(const struct site *a, const struct site *b)
{
    return a == b || (a->routine && a->function == b->function);
}

static bool differ_only_in_caller(const struct sites *sites, const struct site *a,
                                  const struct site *b)
{
    const struct site *a_caller = sites_get(sites, a->caller),
                      *b_caller = sites_get(sites, b->caller);
    return a_caller && b_caller && a_caller->line != b_caller->line && a->routine == b->routine &&
           a->routine != ROUTINE_COLLECTOR &&
           frames_share_function(&a->line->frame, &b->line->frame);
}

/* A trace may give only the function, all of whose losses then seem to be of one line. */
static void relate_rows(loss_list *rows, bool has_exact_lines)
{
    ARRAY(double) reaches = {0};
    ARRAY_EACH (row, rows) {
        const struct site *site = code_profile_site(&row->finding.code);
        double reach_s = 0;
        ARRAY_EACH (other, rows) {
            const struct site *others = site ? code_profile_site(&other->finding.code) : NULL;
            if (!others || other->finding.phase != row->finding.phase)
                continue;
            if (other->gpus == row->gpus && go_together(site, others) &&
                (row == other ||
                 (depends_on_code(&row->finding) && (has_exact_lines || site->routine))))
                reach_s += MAX(other->reach_s, other->finding.lost_s);
            row->finding.code.needs_caller |=
                differ_only_in_caller(row->finding.code.sites, site, others);
        }
        (void)ARRAY_ADD(&reaches, reach_s);
    }
    for (size_t i = 0; i < rows->count && reaches.count == rows->count; i++)
        rows->items[i].reach_s = reaches.items[i];
    ARRAY_FREE(&reaches);
}

void code_rows_split(struct explanation *explanation)
{
    loss_list rows = {0};
    code_profile_focus(&explanation->hang.code);
    code_profile_focus(&explanation->steady.code);
    ARRAY_EACH (episode, &explanation->episodes)
        code_profile_focus(&episode->code);
    ARRAY_EACH (loss, &explanation->losses)
        split(explanation, *loss, &rows);
    relate_rows(&rows, !format_is_trace(explanation->format));
    ARRAY_FREE(&explanation->losses);
    explanation->losses = rows;
}
