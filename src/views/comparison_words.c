#include "views/comparison_words.h"

#include "analysis/ramp.h"
#include "base/translate.h"
#include "views/code_words.h"
#include "views/terminal.h"

enum {
    LEADING_CONTRIBUTIONS = 3,
    KERNEL_COLUMNS = 60,
};

/* Of the change. Less is not told in the first line, nor is less than a point. */
static const double least_leading = 0.15;

/* In points. Sampling leaves less, the other way, in any comparison. */
static const double least_offset = 4;

const char *const difference_groups[GROUP_COUNT] = {N_("overall"), N_("causes"), N_("kernels"),
                                                    N_("probes")};
const char *const difference_outcomes[] = {N_("worse"), N_("better"), N_("changed"),
                                           N_("new"),   N_("gone"),   N_("same")};

/* An interval of whole numbers would hide what a small change is. */
static int decimals_of(struct change change)
{
    return MIN(MIN(fabs(change.percent), fabs(change.low)), fabs(change.high)) < 4.95 &&
           fabs(change.percent) < 9.95;
}

static double rounded(double number, int decimals)
{
    return fabs(number) < (decimals ? 0.05 : 0.5) ? 0 : number;
}

static const char *words_failure(const struct comparison *comparison)
{
    ARRAY_EACH (trial, &comparison->sides[SIDE_B])
        if (ending_is_failure(trial->explanation->ending))
            return _("Worse: the command failed in B.");
    return _("Worse: a process on the GPU died in B.");
}

void words_change(struct buffer *out, const struct comparison *comparison)
{
    struct change change = comparison->change;
    enum answer answer = comparison->answer;
    int decimals = decimals_of(change);
    bool is_signed = answer == ANSWER_SAME || answer == ANSWER_UNCERTAIN;
    const struct difference *failed = comparison_failed_row(comparison);
    if (failed && !is_present(failed->change)) {
        buffer_format(out, _("Worse: %s, whose %s went from %g to %g. "), failed->name,
                      failed->measure, failed->before.number, failed->after.number);
    } else if (failed) {
        buffer_format(out, _("Worse: %s, by "), failed->name);
        words_difference(out, failed, CELL_OF_CHANGE);
        buffer_text(out, ". ");
    }
    if (answer >= ANSWER_STOPPED || answer == ANSWER_NONE) {
        buffer_text(out, answer == ANSWER_HUNG      ? _("Worse: B hung.")
                         : answer == ANSWER_STOPPED ? _("Worse: B stopped making steps.")
                         : answer == ANSWER_FAILED
                             ? words_failure(comparison)
                             : _("There is no GPU load and no progress to compare, so the probes "
                                 "are all that there is."));
        return;
    }
    if (answer == ANSWER_UNCERTAIN && comparison->longer_pct > 0) {
        buffer_format(out, _("Cannot tell: B ran %.0f%% longer, and may have done more work."),
                      comparison->longer_pct);
        return;
    }
    buffer_format(out,
                  answer == ANSWER_SLOWER   ? _("%.*f%% slower")
                  : answer == ANSWER_FASTER ? _("Better: %.*f%% faster")
                  : answer == ANSWER_SAME   ? _("About the same: the time changed by %+.*f%%")
                                            : _("Cannot tell: the time changed by %+.*f%%"),
                  decimals, rounded(is_signed ? change.percent : fabs(change.percent), decimals));
    buffer_format(out, is_signed ? _(" (%+.*f to %+.*f)") : _(" (%.*f to %.*f)"), decimals,
                  rounded(answer == ANSWER_FASTER ? -change.high : change.low, decimals), decimals,
                  rounded(answer == ANSWER_FASTER ? -change.low : change.high, decimals));
    buffer_char(out, '.');
}

/* "1.80 to 2.10 ms" */
static void append_times(struct buffer *out, double before_s, double after_s)
{
    struct buffer before = {0}, after = {0};
    words_nanoseconds(&before, before_s * NS_PER_S);
    words_nanoseconds(&after, after_s * NS_PER_S);
    const char *units[] = {strchr(buffer_string(&before), ' '), strchr(buffer_string(&after), ' ')};
    bool is_one_unit = units[0] && units[1] && strcmp(units[0], units[1]) == 0;
    buffer_format(out, _(", %.*s to %s"),
                  (int)(is_one_unit ? (size_t)(units[0] - before.data) : before.length),
                  buffer_string(&before), buffer_string(&after));
    buffer_free(&before);
    buffer_free(&after);
}

static bool has_steps(const struct comparison *comparison)
{
    return comparison->criterion.kind > CRITERION_LENGTH;
}

static void append_amounts(struct buffer *out, const struct comparison *comparison,
                           const struct contribution *one)
{
    const double *seconds = one->seconds, *calls = one->calls;
    if (one->is_new || one->is_gone)
        return;
    bool has_calls = calls[SIDE_A] > 0 && calls[SIDE_B] > 0;
    double call_factor = ratio(calls[SIDE_B], calls[SIDE_A]),
           factor = ratio(seconds[SIDE_B], seconds[SIDE_A]);
    if (has_calls && has_steps(comparison) && 2 * fabs(log(call_factor)) > fabs(log(factor)))
        buffer_format(out, _(", %.*g to %.*g calls a step"), calls[SIDE_A] < 99.5 ? 2 : 9,
                      calls[SIDE_A] < 99.5 ? calls[SIDE_A] : round(calls[SIDE_A]),
                      calls[SIDE_B] < 99.5 ? 2 : 9,
                      calls[SIDE_B] < 99.5 ? calls[SIDE_B] : round(calls[SIDE_B]));
    else if (has_calls)
        append_times(out, seconds[SIDE_A] / calls[SIDE_A], seconds[SIDE_B] / calls[SIDE_B]);
    else if (comparison->criterion.kind >= CRITERION_LENGTH)
        append_times(out, seconds[SIDE_A], seconds[SIDE_B]);
    else
        buffer_format(out, _(", %.0f%% to %.0f%% of the time"),
                      100 * seconds[SIDE_A] / comparison->costs[SIDE_A],
                      100 * seconds[SIDE_B] / comparison->costs[SIDE_B]);
}

static void append_place(struct buffer *out, const struct contribution *one)
{
    if (one->frame)
        words_frame(out, one->frame);
    else
        buffer_format(out, _("the scope \"%s\""), one->name);
    if (one->caller) {
        buffer_text(out, _(", called by "));
        words_frame(out, one->caller);
    } else if (one->callee) {
        buffer_text(out, _(", calling "));
        words_function(out, one->callee);
    }
}

void words_contribution(struct buffer *out, const struct comparison *comparison,
                        const struct contribution *one)
{
    struct buffer name = {0};
    switch (one->kind) {
    case CONTRIBUTION_KERNEL:
        buffer_text(&name, one->name);
        terminal_shorten(&name, KERNEL_COLUMNS);
        buffer_format(out,
                      one->is_new    ? _("new kernel %s")
                      : one->is_gone ? _("no more kernel %s")
                                     : _("kernel %s"),
                      buffer_string(&name));
        break;
    case CONTRIBUTION_GPU_WORK:
        buffer_text(out, one->frame || one->name ? _("the GPU's work, in ") : _("the GPU's work"));
        if (one->frame || one->name)
            append_place(out, one);
        break;
    case CONTRIBUTION_LOSS:
        buffer_text(out, one->is_new ? _("new: ") : one->is_gone ? _("gone: ") : "");
        words_finding(out, one->finding);
        break;
    default:
        buffer_text(out, one->is_new ? _("new in ") : one->is_gone ? _("gone from ") : _("in "));
        append_place(out, one);
    }
    append_amounts(out, comparison, one);
    buffer_free(&name);
}

size_t contributions_told(const struct comparison *comparison)
{
    return comparison->answer == ANSWER_SLOWER || comparison->answer == ANSWER_FASTER
               ? comparison->contributions.count
               : 0;
}

void words_answer(struct buffer *out, const struct comparison *comparison)
{
    double percent = comparison->change.percent;
    words_change(out, comparison);
    for (size_t i = 0; i < MIN(contributions_told(comparison), LEADING_CONTRIBUTIONS); i++) {
        const struct contribution *one = &comparison->contributions.items[i];
        double points = one->points * copysign(1, percent);
        if (points < (i ? MAX(least_leading * fabs(percent), 1) : 1))
            break;
        buffer_format(out, points < 1.5 ? _(" 1 point: ") : _(" %.0f points: "), points);
        words_contribution(out, comparison, one);
        buffer_char(out, '.');
    }
    const struct contribution *offset =
        contributions_told(comparison)
            ? &comparison->contributions.items[comparison->contributions.count - 1]
            : NULL;
    if (offset && -offset->points * copysign(1, percent) >=
                      MAX(least_leading * fabs(percent), least_offset)) {
        buffer_format(out, _(" Offset by %.0f points: "), fabs(offset->points));
        words_contribution(out, comparison, offset);
        buffer_char(out, '.');
    }
}

static void append_criterion(struct buffer *out, const struct comparison *comparison)
{
    struct buffer words[3] = {0};
    const double *costs = comparison->costs;
    enum criterion_kind kind = comparison->criterion.kind;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        words_nanoseconds(&words[side], costs[side] * NS_PER_S);
    buffer_text(&words[2], comparison->criterion.name ? comparison->criterion.name : "");
    terminal_shorten(&words[2], KERNEL_COLUMNS);
    if (kind == CRITERION_SHARE)
        buffer_format(
            out,
            _("The GPU worked %.1f%% of the running phase in A, and %.1f%% in B. The two have no "
              "count of steps in common, so kernels that got slower do not show."),
            100 / costs[SIDE_A], 100 / costs[SIDE_B]);
    else
        buffer_format(out, _("%s took %s in A, and %s in B"),
                      kind == CRITERION_LENGTH   ? _("The running phase")
                      : kind == CRITERION_TOKENS ? _("A token")
                      : kind == CRITERION_FRAMES ? _("A frame")
                      : kind == CRITERION_NAMED  ? _("A unit of progress")
                                                 : _("A step"),
                      buffer_string(&words[0]), buffer_string(&words[1]));
    if (kind > CRITERION_LENGTH &&
        !(kind == CRITERION_STEPS &&
          format_is_trace(comparison->sides->items->explanation->format)))
        buffer_format(out,
                      kind == CRITERION_KERNEL ? _(", from one launch of the kernel %s to the next")
                      : kind == CRITERION_SCOPE ? _(", from one scope \"%s\" to the next")
                                                : _(", as %s counts them"),
                      buffer_string(&words[2]));
    buffer_text(out, kind == CRITERION_SHARE ? "" : ".");
    buffer_char(out, '\0');
    for (size_t i = 0; i < COUNT_OF(words); i++)
        buffer_free(&words[i]);
}

static void append_need(struct buffer *out, const struct comparison *comparison)
{
    struct buffer length = {0};
    double unit_s = pow(10, floor(log10(MAX(comparison->needed_s, 1e-3))));
    words_seconds(&length, ceil(comparison->needed_s / unit_s) * unit_s);
    if (comparison->answer == ANSWER_STOPPED ||
        (comparison->tail_s > 0 && !comparison->needed_runs && comparison->needed_s <= 0))
        buffer_format(out, _("After its last step, B went on for %.0f s longer than A."),
                      comparison->tail_s);
    else if (comparison->longer_pct > 0)
        buffer_text(out,
                    _("Count the steps with a probe, or let the same command run for longer."));
    else if (comparison->needed_runs)
        buffer_format(out,
                      _("The runs differ too much among themselves to tell. That would take about "
                        "%zu a side."),
                      comparison->needed_runs);
    else if (comparison->needed_s > 0)
        buffer_format(out, _("The runs are too short to tell. Each should last about %s."),
                      buffer_string(&length));
    else
        buffer_format(out,
                      _("Other programs took %.0f points more of one side than of the other. Run "
                        "both again on a machine that is quiet."),
                      fabs(comparison->disturbance));
    buffer_char(out, '\0');
    buffer_free(&length);
}

/* They hardly change the average frame, and are all that a player notices. */
static void append_late_frames(struct buffer *out, const struct comparison *comparison)
{
    double counts[SIDE_COUNT] = {0};
    EACH_TRIAL (trial, comparison->sides)
        counts[trial_side] += (double)trial->explanation->late_frame_count /
                              (double)comparison->sides[trial_side].count;
    if (counts[SIDE_A] + counts[SIDE_B] <= 0)
        return;
    buffer_format(out, _("Late frames: %.0f in A, and %.0f in B."), counts[SIDE_A], counts[SIDE_B]);
    buffer_char(out, '\0');
}

void words_measurement(struct buffer *out, const struct comparison *comparison)
{
    if (comparison->criterion.kind)
        append_criterion(out, comparison);
    append_late_frames(out, comparison);
    if (comparison->answer == ANSWER_UNCERTAIN || comparison->answer == ANSWER_STOPPED)
        append_need(out, comparison);
    if (comparison->answer == ANSWER_SAME && comparison->work_growth >= 100 * LOSING_SHARE) {
        buffer_format(out,
                      _("The GPU works %.0f%% longer for each. A frame cap, a steady load or a "
                        "slow host hides that."),
                      comparison->work_growth);
        buffer_char(out, '\0');
    }
    if (comparison->answer == ANSWER_SLOWER && comparison->change.low <= 0) {
        if (comparison->between_pauses.low > SMALLEST_CHANGE)
            buffer_format(
                out,
                _("Pauses widen that interval. Between them, B is %.0f%% slower (%.0f to %.0f)."),
                comparison->between_pauses.percent, comparison->between_pauses.low,
                comparison->between_pauses.high);
        else
            buffer_text(out, _("That is within the noise, but B keeps spending that time where A "
                               "spent next to none."));
        buffer_char(out, '\0');
    }
}

void words_gate(struct buffer *out, const struct comparison *comparison)
{
    double threshold = comparison->gate.threshold.number;
    if (!is_present(comparison->gate.threshold))
        return;
    if (comparison->answer >= ANSWER_STOPPED)
        buffer_text(out, _("Failed. B did not end well."));
    else if (comparison->answer_fails)
        buffer_format(out, _("Failed. B is more than %g%% slower."), threshold);
    else if (comparison->failures > 0)
        buffer_format(out,
                      _("Failed. The rows with ! are worse by more than %g percent, or points."),
                      threshold);
    else if (!comparison->is_whole)
        buffer_text(out,
                    _("Not passed. A recording is incomplete, and what it lacks may be worse."));
    else if (comparison->gone_name)
        buffer_format(out, _("Not passed. B has nothing named '%s' for --gate to check."),
                      comparison->gone_name);
    else if (comparison->answer == ANSWER_UNCERTAIN)
        buffer_format(out, _("Passed, but a slowdown of more than %g%% cannot be ruled out."),
                      threshold);
    else if (comparison->answer == ANSWER_NONE)
        buffer_format(out,
                      _("Passed. No probe that matters is worse by more than %g%% and its noise."),
                      threshold);
    else
        buffer_format(out, _("Passed. B is not found to be more than %g%% slower."), threshold);
}

void words_difference(struct buffer *out, const struct difference *difference,
                      enum difference_cell cell)
{
    const struct value values[] = {difference->before, difference->after, difference->change,
                                   difference->noise};
    if (cell == CELL_OF_OUTCOME)
        buffer_text(out, translate(difference_outcomes[difference->outcome]));
    else if (!is_present(values[cell]))
        buffer_text(out, cell < CELL_OF_CHANGE ? "-" : "");
    else if (cell == CELL_OF_NOISE)
        buffer_format(out, "±%.*f", values[cell].number < 9.95, values[cell].number);
    else if (cell == CELL_OF_CHANGE)
        buffer_format(out, "%+.1f%s", rounded(values[cell].number, 1),
                      difference->is_in_points ? " pt" : "%");
    else if (difference->is_in_points)
        buffer_format(out, "%.1f%%", values[cell].number);
    else
        words_amount(out, values[cell].number, difference->unit_ns);
}
