#include "analysis/live/driver_job_lines.h"

#include "base/clock.h"

static struct driver_job_line *line_of(struct driver_job_lines *jobs,
                                       const struct driver_job_row *row)
{
    ARRAY_EACH (line, &jobs->lines)
        if (line->sum.pid == row->pid && ring_compare(&line->sum.ring, &row->ring) == 0)
            return line;
    struct driver_job_line *line =
        jobs->lines.count < DRIVER_JOB_LINE_LIMIT ? ARRAY_PUSH(&jobs->lines) : NULL;
    if (line) {
        line->sum =
            (struct driver_job_row){.pid = row->pid, .ring = row->ring, .count = measured(0)};
        memcpy(line->sum.name, row->name, sizeof row->name);
        line->is_of_calls = strcmp(row->state, DRIVER_JOB_ROW_CALL) == 0;
    }
    return line;
}

static void add_row(struct driver_job_line *line, const struct driver_job_row *row)
{
    struct driver_job_row *sum = &line->sum;
    double wait_ms = row->whole_ms.number - row->stages_ms[STAGE_ON_CHIP].number;
    if (is_present(row->holder_pid) && wait_ms > line->longest_wait_ms) {
        line->longest_wait_ms = wait_ms;
        sum->holder_pid = row->holder_pid;
        memcpy(sum->holder_name, row->holder_name, sizeof sum->holder_name);
    }
    if (strcmp(row->state, DRIVER_JOB_ROW_OPEN) == 0) {
        line->open_ms = row->whole_ms.number;
        for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
            line->open_stage = row->stages_ms[stage].number > 0 ? stage : line->open_stage;
        return;
    }
    sum->count = value_sum(sum->count, row->count);
    sum->whole_ms = value_sum(sum->whole_ms, row->whole_ms);
    for (size_t i = 0; i < COUNT_OF(sum->stages_ms); i++)
        sum->stages_ms[i] = value_sum(sum->stages_ms[i], row->stages_ms[i]);
}

static int compare_lines(const void *left, const void *right)
{
    const struct driver_job_line *a = left, *b = right;
    return COMPARE(b->sum.whole_ms.number + b->open_ms, a->sum.whole_ms.number + a->open_ms);
}

void driver_job_lines_update(struct driver_job_lines *jobs, const struct tick *tick)
{
    jobs->lines.count = 0;
    jobs->seconds = (double)tick->elapsed_ns / NS_PER_S;
    ARRAY_EACH (row, &tick->jobs) {
        struct driver_job_line *line = jobs->seconds > 0 ? line_of(jobs, row) : NULL;
        if (line)
            add_row(line, row);
    }
    ARRAY_SORT(&jobs->lines, compare_lines);
}
