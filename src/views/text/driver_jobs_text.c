#include "base/clock.h"
#include "base/translate.h"
#include "views/driver_job_views.h"
#include "views/terminal.h"
#include "views/words.h"

enum {
    PLACE_COLUMNS = 38,
    NARROW_PLACE_COLUMNS = 24,
    WIDE_COLUMNS = 103,
    BAR_COLUMNS = 40,
};

static bool is_narrow(struct driver_jobs_layout layout)
{
    return layout.columns > 0 && layout.columns < WIDE_COLUMNS;
}

static int place_columns(struct driver_jobs_layout layout)
{
    return is_narrow(layout) ? NARROW_PLACE_COLUMNS : PLACE_COLUMNS;
}

static void append_length(struct buffer *out, double ns)
{
    struct buffer words = {0};
    words_nanoseconds(&words, ns);
    buffer_format(out, " %8s", buffer_string(&words));
    buffer_free(&words);
}

static void append_quantiles(struct buffer *out, const struct lengths *lengths, bool with_p95)
{
    struct length_figures figures = lengths_figures(lengths);
    append_length(out, figures.p50_ns);
    if (with_p95)
        append_length(out, figures.p95_ns);
    append_length(out, figures.p99_ns);
}

static void append_place(struct buffer *out, const struct driver_job_place *place, int columns)
{
    const struct thread_id *who = &place->who;
    const struct ring_name *ring = &place->ring;
    struct buffer words = {0};
    if (who->pid)
        buffer_format(&words, "%s%s%d", who->name, *who->name ? " " : "", who->pid);
    else
        buffer_text(&words, *who->name ? who->name : _("(not seen)"));
    buffer_format(&words, ", %s%s%s", ring->name, *ring->device ? " " : "", ring->device);
    if (columns == NARROW_PLACE_COLUMNS)
        terminal_shorten(&words, columns);
    terminal_padded(out, buffer_string(&words), columns);
    buffer_free(&words);
}

static void append_stage(struct buffer *out, const struct driver_job_tally *tally, enum stage stage)
{
    static const char *const kinds[] = {N_("unavailable"), N_("derived"), N_("measured")};
    enum knowledge knowledge = driver_job_tally_knowledge(tally, stage);
    buffer_format(out, stage == STAGE_MEMORY ? "    %-11s" : "  %-13s", stage_names[stage]);
    terminal_padded(out, translate(kinds[knowledge]), knowledge == STAGE_UNAVAILABLE ? 0 : 12);
    if (knowledge != STAGE_UNAVAILABLE) {
        append_quantiles(out, &tally->all.stages[stage], true);
        buffer_format(out, " %7.1f%%", 100 * driver_job_group_share(&tally->all, stage));
    }
    buffer_char(out, '\n');
}

static void append_stages(struct buffer *out, const struct driver_job_tally *tally)
{
    buffer_format(out, "\n%-27s %8s %8s %8s %8s\n", "", "p50", "p95", "p99", _("share"));
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        append_stage(out, tally, stage);
        if (stage == STAGE_DRIVER_PREP && tally->is_live)
            append_stage(out, tally, STAGE_MEMORY);
    }
    if (driver_job_tally_knowledge(tally, STAGE_QUEUE_WAIT) == STAGE_MEASURED)
        buffer_format(out, "%s\n",
                      _("No dependency was traced, so any wait for a fence is in queue_wait."));
    if (tally->has_ring_per_queue)
        buffer_format(
            out, "%s\n",
            _("This GPU's firmware shares the chip out, so on_chip may include others' turns."));
    else if (tally->has_overlap)
        buffer_format(
            out, "%s\n",
            _("Jobs overlap, so on_chip is an estimate: from the end of the ring's last job."));
}

static void append_shares(struct buffer *out, const struct driver_job_tally *tally,
                          const struct driver_job_group *group)
{
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        if (driver_job_group_knows(tally, group, stage))
            buffer_format(out, " %4.0f%%", 100 * driver_job_group_share(group, stage));
        else
            buffer_format(out, " %5s", "-");
    }
}

static void append_groups(struct buffer *out, const struct driver_job_tally *tally,
                          const struct driver_job_groups *groups, struct driver_jobs_layout layout)
{
    bool is_of_calls = groups == &tally->process_calls;
    buffer_char(out, '\n');
    terminal_padded(out,
                    is_of_calls                  ? _("process, ioctl")
                    : groups == &tally->launches ? _("process, runtime")
                                                 : _("process, ring"),
                    place_columns(layout));
    buffer_format(out, " %7s %8s%s %8s %s\n", is_of_calls ? "calls" : "jobs", "p50",
                  is_narrow(layout) ? "" : "      p95", "p99",
                  is_of_calls ? "   total" : " prep fence queue  ring  chip");
    size_t count = 0;
    ARRAY_EACH (slot, &groups->list) {
        const struct driver_job_group *group = *slot;
        if (group->finished == 0 || ++count > layout.top)
            continue;
        append_place(out, &group->place, place_columns(layout));
        buffer_format(out, " %7llu", (unsigned long long)group->finished);
        append_quantiles(out, &group->stages[STAGE_WHOLE], !is_narrow(layout));
        if (is_of_calls)
            append_length(out, (double)group->stages[STAGE_WHOLE].bins.value.whole);
        else
            append_shares(out, tally, group);
        buffer_char(out, '\n');
    }
    if (count > layout.top || groups->dropped) {
        buffer_format(out, _("and %zu more"),
                      count - MIN(layout.top, count) + (size_t)groups->dropped);
        buffer_char(out, '\n');
    }
}

static void append_counts(struct buffer *out, const struct driver_job_tally *tally)
{
    struct buffer length = {0};
    double ns = (double)(tally->last_ns - tally->first_ns);
    words_nanoseconds(&length, ns);
    if (!tally->is_live || tally->times_driver_jobs) {
        buffer_format(out,
                      _("Jobs: %llu in %s. One or more was on the chip for %.0f%% of that time."),
                      (unsigned long long)tally->all.finished, buffer_string(&length),
                      ns > 0 ? 100 * (double)tally->all.busy.total_ns / ns : 0);
        buffer_char(out, '\n');
    }
    buffer_free(&length);
    if (tally->all.incomplete > 0 || tally->lost_events > 0 || tally->skipped_runs > 0) {
        buffer_format(out, _("Left out as incomplete: %llu. Events lost: %llu."),
                      (unsigned long long)tally->all.incomplete,
                      (unsigned long long)tally->lost_events);
        if (tally->is_live)
            buffer_format(out, _(" Hooks that the kernel skipped: %llu."),
                          (unsigned long long)tally->skipped_runs);
        buffer_char(out, '\n');
    }
}

static void append_user_space(struct buffer *out, const struct driver_job_tally *tally,
                              struct driver_jobs_layout layout)
{
    bool has_calls = tally->process_calls.list.count > 0;
    /* amdgpu always has ROCm's ioctls, whether or not anything uses them. */
    bool is_in_use = has_calls || (tally->times_calls && !tally->times_driver_jobs);
    if (is_in_use)
        buffer_format(out, "%s%s\n", tally->times_driver_jobs ? "\n" : "",
                      _("NVIDIA's driver and ROCm submit from user space, so their jobs have no\n"
                        "stages in the kernel. Their ioctls are timed instead."));
    if (has_calls)
        append_groups(out, tally, &tally->process_calls, layout);
    if (tally->launches.list.count > 0) {
        append_groups(out, tally, &tally->launches, layout);
        buffer_format(out, "%s\n",
                      _("By the runtime's stamps: queue is from queued to submitted, ring from\n"
                        "there to the start, and chip from there to the end."));
    } else if (is_in_use) {
        buffer_format(out, "\n%s\n",
                      _("For the launches of CUDA and OpenCL, use gpuwhy run --jobs -- COMMAND."));
    }
}

/* With its longest stage. */
static void append_job(struct buffer *out, const struct driver_job_tally *tally,
                       const struct driver_job *job, struct driver_jobs_layout layout)
{
    int64_t lengths_ns[SPAN_COUNT];
    enum stage longest = STAGE_ON_CHIP;
    driver_job_lengths(job, lengths_ns);
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        longest = lengths_ns[stage] > lengths_ns[longest] ? stage : longest;
    append_length(out, (double)lengths_ns[STAGE_WHOLE]);
    /* A trace's own time finds the job in it. */
    int64_t done_ns = MAX(job->done_ns - (tally->is_live ? tally->first_ns : 0), 0);
    buffer_format(out, "  %3lld.%06lld  ", (long long)(done_ns / NS_PER_S),
                  (long long)(done_ns % NS_PER_S / NS_PER_US));
    append_place(out, &job->place, place_columns(layout));
    buffer_format(out, " %-11s", stage_names[longest]);
    append_length(out, (double)lengths_ns[longest]);
    if (*job->held_by.ring.name) {
        buffer_format(out, "\n%11s%s ", "", _("held up by"));
        append_place(out, &job->held_by, 0);
    }
    buffer_char(out, '\n');
}

void driver_jobs_table(struct buffer *out, const struct driver_job_tally *tally,
                       struct driver_jobs_layout layout)
{
    append_counts(out, tally);
    if (tally->open.count > 0)
        buffer_format(out, "\n%s\n",
                      _("not done, with when they were last seen and their longest stage:"));
    ARRAY_EACH (job, &tally->open)
        append_job(out, tally, job, layout);
    if (tally->all.finished > 0) {
        append_stages(out, tally);
        append_groups(out, tally, &tally->processes, layout);
    }
    append_user_space(out, tally, layout);
}

static void append_histogram(struct buffer *out, const uint64_t doublings[DOUBLING_COUNT])
{
    int first = DOUBLING_COUNT, last = 0;
    uint64_t most = 1;
    for (int i = 0; i < DOUBLING_COUNT; i++) {
        first = doublings[i] ? MIN(first, i) : first;
        last = doublings[i] ? i : last;
        most = MAX(most, doublings[i]);
    }
    buffer_format(out, "\n%s\n", _("whole jobs that took under:"));
    for (int i = first; i <= last; i++) {
        append_length(out, (double)(NS_PER_US << i));
        buffer_format(out, " %7llu%s", (unsigned long long)doublings[i], doublings[i] ? " " : "");
        for (uint64_t bar = 0; bar * most < doublings[i] * BAR_COLUMNS; bar++)
            buffer_char(out, '#');
        buffer_char(out, '\n');
    }
}

void driver_jobs_text(struct buffer *out, const struct driver_job_tally *tally,
                      struct driver_jobs_layout layout)
{
    driver_jobs_table(out, tally, layout);
    if (tally->all.finished == 0)
        return;
    append_histogram(out, tally->all.stages[STAGE_WHOLE].doublings);
    if (tally->slowest.count > 0)
        buffer_format(out, "\n%s\n",
                      _("the slowest, with when they were done and their longest stage:"));
    ARRAY_EACH (job, &tally->slowest)
        append_job(out, tally, job, layout);
}
