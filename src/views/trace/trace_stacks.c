/* Each sampled thread has a track of its stacks: in each tick, the one that it was at most. */
#include "base/clock.h"
#include "base/json.h"
#include "model/filter.h"
#include "views/code_words.h"
#include "views/trace/trace_events.h"

/* A thread that sleeps for good has a row only every 5 s. */
static const int64_t longest_silence_ns = 6 * NS_PER_S;

static int track_of(int tid)
{
    return tid + 2 * PID_LIMIT;
}

static void begin_event(const struct trace *trace, struct buffer *out, const char *phase,
                        const char *name, const struct trace_stack *open, int64_t time_ns)
{
    trace_begin_untimed(out, phase, "stack", name, open->pid, track_of(open->tid));
    json_integer(out, "ts", MAX(time_ns - trace->start_ns, 0) / NS_PER_US);
}

static void end_frames(const struct trace *trace, struct buffer *out, struct trace_stack *open,
                       size_t kept, int64_t time_ns)
{
    for (; open->depth > kept; open->depth--) {
        begin_event(trace, out, "E", "", open, time_ns);
        json_end_object(out);
    }
}

static struct trace_stack *open_of(struct trace *trace, struct buffer *out,
                                   const struct stack_row *row)
{
    ARRAY_EACH (open, &trace->stacks)
        if (open->tid == row->tid)
            return open;
    struct trace_stack *open =
        trace->stacks.count < 2 * (size_t)SAMPLE_THREAD_LIMIT ? ARRAY_PUSH(&trace->stacks) : NULL;
    if (!open)
        return NULL;
    open->pid = row->pid;
    open->tid = row->tid;
    buffer_clear(&trace->name);
    buffer_format(&trace->name, "%s: stack", row->name);
    if (trace_is_new_track(trace, row->pid, track_of(row->tid)))
        trace_name(out, "thread_name", row->pid, track_of(row->tid), buffer_string(&trace->name));
    return open;
}

static void move_to(struct trace *trace, struct buffer *out, const struct stack_row *row)
{
    const struct stack *levels[STACK_DEPTH_LIMIT];
    struct trace_stack *open = open_of(trace, out, row);
    size_t depth = stack_unfold(row->stack, levels), kept = 0;
    if (!open)
        return;
    int64_t since_ns = MAX(sample_start_ns(&trace->sample), open->until_ns);
    while (kept < MIN(depth, open->depth) && open->hashes[kept] == levels[kept]->hash)
        kept++;
    end_frames(trace, out, open, kept, since_ns);
    for (; open->depth < depth; open->depth++) {
        const struct code_frame *frame = &levels[open->depth]->frame;
        open->hashes[open->depth] = levels[open->depth]->hash;
        buffer_clear(&trace->name);
        words_frame(&trace->name, frame);
        begin_event(trace, out, "B", buffer_string(&trace->name), open, since_ns);
        json_begin_object(out, "args");
        json_string(out, "file", frame->file);
        buffer_text(out, "}}");
    }
    open->until_ns = MAX(trace->sample.end_ns, since_ns);
}

void trace_end_stacks(struct trace *trace, struct buffer *out, int64_t before_ns)
{
    size_t kept = 0;
    ARRAY_EACH (open, &trace->stacks) {
        if (open->until_ns < before_ns)
            end_frames(trace, out, open, 0, open->until_ns);
        else
            memmove(&trace->stacks.items[kept++], open, sizeof *open);
    }
    trace->stacks.count = kept;
}

void trace_add_stacks(struct trace *trace, struct buffer *out, const struct tick *tick)
{
    const struct stack_row *longest = NULL;
    trace_end_stacks(trace, out,
                     tick->starts_run
                         ? INT64_MAX
                         : trace->sample.end_ns - longest_silence_ns - tick->elapsed_ns);
    ARRAY_EACH (row, &tick->stacks.rows) {
        longest = !longest || row->ms > longest->ms ? row : longest;
        if (row + 1 < tick->stacks.rows.items + tick->stacks.rows.count && row[1].tid == row->tid)
            continue;
        if (longest->ms > 0)
            move_to(trace, out, longest);
        longest = NULL;
    }
}
