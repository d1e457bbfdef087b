/* Each sampled thread has a track of its stacks: in each tick, the one that it was at most. */
#include "base/clock.h"
#include "base/json.h"
#include "model/filter.h"
#include "views/code_words.h"
#include "views/export/trace_events.h"

/* A thread that sleeps for good has a row only every 5 s. */
static const int64_t longest_silence_ns = 6 * NS_PER_S;

static int track_of(int tid)
{
    return tid + 2 * PID_LIMIT;
}

static void begin_event(const struct exporter *exporter, struct buffer *out, const char *phase,
                        const char *name, const struct trace_stack *open, int64_t time_ns)
{
    trace_begin_untimed(out, phase, "stack", name, open->pid, track_of(open->tid));
    json_integer(out, "ts", MAX(time_ns - exporter->start_ns, 0) / NS_PER_US);
}

static void end_frames(const struct exporter *exporter, struct buffer *out,
                       struct trace_stack *open, size_t kept, int64_t time_ns)
{
    for (; open->depth > kept; open->depth--) {
        begin_event(exporter, out, "E", "", open, time_ns);
        json_end_object(out);
    }
}

static struct trace_stack *open_of(struct exporter *exporter, struct buffer *out,
                                   const struct stack_row *row)
{
    ARRAY_EACH (open, &exporter->stacks)
        if (open->tid == row->tid)
            return open;
    struct trace_stack *open = exporter->stacks.count < 2 * (size_t)SAMPLE_THREAD_LIMIT
                                   ? ARRAY_PUSH(&exporter->stacks)
                                   : NULL;
    if (!open)
        return NULL;
    open->pid = row->pid;
    open->tid = row->tid;
    buffer_clear(&exporter->name);
    buffer_format(&exporter->name, "%s: stack", row->name);
    if (trace_is_new_track(exporter, row->pid, track_of(row->tid)))
        trace_name(out, "thread_name", row->pid, track_of(row->tid),
                   buffer_string(&exporter->name));
    return open;
}

static void move_to(struct exporter *exporter, struct buffer *out, const struct stack_row *row)
{
    const struct stack *levels[STACK_DEPTH_LIMIT];
    struct trace_stack *open = open_of(exporter, out, row);
    size_t depth = stack_unfold(row->stack, levels), kept = 0;
    if (!open)
        return;
    int64_t since_ns = MAX(sample_start_ns(&exporter->sample), open->until_ns);
    while (kept < MIN(depth, open->depth) && open->hashes[kept] == levels[kept]->hash)
        kept++;
    end_frames(exporter, out, open, kept, since_ns);
    for (; open->depth < depth; open->depth++) {
        const struct code_frame *frame = &levels[open->depth]->frame;
        open->hashes[open->depth] = levels[open->depth]->hash;
        buffer_clear(&exporter->name);
        words_frame(&exporter->name, frame);
        begin_event(exporter, out, "B", buffer_string(&exporter->name), open, since_ns);
        json_begin_object(out, "args");
        json_string(out, "file", frame->file);
        buffer_text(out, "}}");
    }
    open->until_ns = MAX(exporter->sample.end_ns, since_ns);
}

void trace_end_stacks(struct exporter *exporter, struct buffer *out, int64_t before_ns)
{
    size_t kept = 0;
    ARRAY_EACH (open, &exporter->stacks) {
        if (open->until_ns < before_ns)
            end_frames(exporter, out, open, 0, open->until_ns);
        else
            memmove(&exporter->stacks.items[kept++], open, sizeof *open);
    }
    exporter->stacks.count = kept;
}

void trace_add_stacks(struct exporter *exporter, struct buffer *out, const struct tick *tick)
{
    const struct stack_row *longest = NULL;
    trace_end_stacks(exporter, out,
                     tick->starts_run
                         ? INT64_MAX
                         : exporter->sample.end_ns - longest_silence_ns - tick->elapsed_ns);
    ARRAY_EACH (row, &tick->stacks.rows) {
        longest = !longest || row->ms > longest->ms ? row : longest;
        if (row + 1 < tick->stacks.rows.items + tick->stacks.rows.count && row[1].tid == row->tid)
            continue;
        if (longest->ms > 0)
            move_to(exporter, out, longest);
        longest = NULL;
    }
}
