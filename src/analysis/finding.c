#include "analysis/finding.h"

#include <math.h>

#include "base/redact.h"

struct value finding_figure(const struct finding *finding, int figure)
{
    for (int i = 0; i < finding->evidence_count; i++)
        if (finding->evidence[i].figure == figure)
            return measured(finding->evidence[i].number);
    return absent(ABSENT_UNSUPPORTED);
}

static float narrowed(double number)
{
    return (float)CLAMP(number, -1e30, 1e30);
}

void finding_cite(struct finding *finding, int figure, struct value number, struct value usual)
{
    if (is_present(number) && finding->evidence_count < EVIDENCE_LIMIT &&
        !is_present(finding_figure(finding, figure)))
        finding->evidence[finding->evidence_count++] = (struct evidence){
            figure, narrowed(number.number), is_present(usual) ? narrowed(usual.number) : NAN};
}

void finding_cite_number(struct finding *finding, int figure, double number)
{
    finding_cite(finding, figure, measured(number), absent(ABSENT_UNSUPPORTED));
}

void finding_cite_gauges(struct finding *finding, const struct window *window,
                         const struct window *reference, enum gauge first, enum gauge last)
{
    for (enum gauge gauge = first; gauge <= last; gauge++)
        finding_cite(finding, (int)gauge, window_mean(window, gauge),
                     window_mean(reference, gauge));
}

void finding_blame_machine(struct finding *finding, enum cause cause, enum basis basis)
{
    finding->cause = finding->root_cause = cause;
    finding->basis = basis;
    finding->detail = DETAIL_NONE;
    finding->culprit = (struct task){0};
    finding->target = (struct wait_target){0};
    finding->code = (struct code_profile){0};
    finding->chain_length = 0;
}

void finding_blame_death(struct finding *finding, const struct member *dead)
{
    finding->culprit = dead->who;
    if (dead->ending.signal)
        finding_cite_number(finding, FIGURE_SIGNAL, dead->ending.signal);
    else if (ending_is_bad(dead->ending))
        finding_cite_number(finding, FIGURE_EXIT_STATUS, dead->ending.status.number);
}

void finding_take_cause(struct finding *finding, const struct finding *other)
{
    struct finding own = *finding;
    *finding = *other;
    finding->start_ns = own.start_ns;
    finding->end_ns = own.end_ns;
    finding->seconds = own.seconds;
    finding->lost_s = own.lost_s;
    finding->symptom = own.symptom;
    finding->gpu = own.gpu;
    finding->use = own.use;
    finding->phase = own.phase;
}

void finding_end_with(struct finding *finding, enum cause cause)
{
    if (finding->chain_length == 0) {
        finding_blame_machine(finding, cause, BASIS_INFERRED);
        return;
    }
    struct link *last = &finding->chain[finding->chain_length - 1];
    finding->root_cause = last->cause = cause;
    finding->cause = finding->chain[0].cause;
    finding->culprit = last->who;
    finding->detail = DETAIL_NONE;
}

void finding_forget_targets(struct finding *finding)
{
    finding->target = (struct wait_target){0};
    finding->code = (struct code_profile){0};
    redact_path(finding->scope, sizeof finding->scope);
    redact_path(finding->culprit.name, sizeof finding->culprit.name);
    for (struct link *link = finding->chain; link < finding->chain + finding->chain_length; link++)
        redact_path(link->who.name, sizeof link->who.name);
}

bool names_are_alike(const char *a, const char *b)
{
    size_t stem = strcspn(a, "0123456789");
    return stem == strcspn(b, "0123456789") && strncmp(a, b, stem) == 0;
}

/*
 * Workers and neighbours come and go, and the busiest of them differs from one moment to the next.
 */
static bool blame_the_same(const struct finding *a, const struct finding *b)
{
    if (a->culprit.tid == b->culprit.tid)
        return true;
    if (is_present(finding_figure(a, FIGURE_NEIGHBOUR_RUNNING)) &&
        is_present(finding_figure(b, FIGURE_NEIGHBOUR_RUNNING)))
        return names_are_alike(a->culprit.name, b->culprit.name);
    bool are_waited_for = a->chain_length > 1 && b->chain_length > 1 &&
                          a->culprit.tid == finding_last_link(a)->who.tid &&
                          b->culprit.tid == finding_last_link(b)->who.tid;
    return are_waited_for && a->culprit.ppid == b->culprit.ppid &&
           (a->culprit.pid == a->culprit.tid) == (b->culprit.pid == b->culprit.tid) &&
           names_are_alike(a->culprit.name, b->culprit.name);
}

static enum detail lasting_detail(const struct finding *finding)
{
    return finding->detail < DETAIL_AFFINITY ? finding->detail : DETAIL_NONE;
}

static int feeder_pid(const struct finding *finding)
{
    return finding->chain_length && finding->root_cause ? finding->chain[0].who.pid : 0;
}

bool findings_are_alike(const struct finding *a, const struct finding *b)
{
    return a->root_cause == b->root_cause && a->cause == b->cause && a->use == b->use &&
           a->phase == b->phase && lasting_detail(a) == lasting_detail(b) &&
           feeder_pid(a) == feeder_pid(b) && blame_the_same(a, b) &&
           strcmp(a->scope, b->scope) == 0 && strcmp(a->operation, b->operation) == 0;
}

double finding_confidence(const struct finding *finding)
{
    static const double by_basis[] = {
        [BASIS_SAMPLED] = 0.8, [BASIS_INFERRED] = 0.55, [BASIS_TRACED] = 0.95};
    if (finding->cause == CAUSE_UNKNOWN && finding->root_cause == CAUSE_UNKNOWN)
        return 0;
    return finding->freeze && finding->basis == BASIS_TRACED ? 1 : by_basis[finding->basis];
}
