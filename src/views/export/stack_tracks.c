#include "views/export/stack_tracks.h"

#include "base/clock.h"
#include "base/json.h"
#include "views/code_words.h"

/* A thread that sleeps for good has a row only every 5 s. */
static const int64_t longest_silence_ns = 6 * NS_PER_S;

static void begin_frame(const struct stack_tracks *tracks, struct buffer *out, const char *phase,
                        const char *name, const struct trace_stack *open, int64_t time_ns)
{
    trace_begin_untimed(out, phase, "stack", name, open->pid, STACK_TIDS + open->tid);
    json_integer(out, "ts", MAX(time_ns - tracks->writer->start_ns, 0) / NS_PER_US);
}

static void end_frames(const struct stack_tracks *tracks, struct buffer *out,
                       struct trace_stack *open, size_t kept, int64_t time_ns)
{
    for (; open->depth > kept; open->depth--) {
        begin_frame(tracks, out, "E", "", open, time_ns);
        json_end_object(out);
    }
}

static struct trace_stack *open_of(struct stack_tracks *tracks, struct buffer *out,
                                   const struct stack_row *row)
{
    ARRAY_EACH (open, &tracks->open)
        if (open->tid == row->tid)
            return open;
    struct trace_stack *open =
        tracks->open.count < 2 * (size_t)SAMPLE_THREAD_LIMIT ? ARRAY_PUSH(&tracks->open) : NULL;
    if (!open)
        return NULL;
    open->pid = row->pid;
    open->tid = row->tid;
    buffer_clear(&tracks->writer->name);
    buffer_format(&tracks->writer->name, "%s: stack", row->name);
    if (trace_is_new_track(tracks->writer, row->pid, STACK_TIDS + row->tid))
        trace_name(out, "thread_name", row->pid, STACK_TIDS + row->tid,
                   buffer_string(&tracks->writer->name));
    return open;
}

static void move_to(struct stack_tracks *tracks, struct buffer *out, const struct sample *sample,
                    const struct stack_row *row)
{
    const struct stack *levels[STACK_DEPTH_LIMIT];
    struct trace_stack *open = open_of(tracks, out, row);
    size_t depth = stack_unfold(row->stack, levels), kept = 0;
    if (!open)
        return;
    int64_t since_ns = MAX(sample_start_ns(sample), open->until_ns);
    while (kept < MIN(depth, open->depth) && open->hashes[kept] == levels[kept]->hash)
        kept++;
    end_frames(tracks, out, open, kept, since_ns);
    for (; open->depth < depth; open->depth++) {
        const struct code_frame *frame = &levels[open->depth]->frame;
        open->hashes[open->depth] = levels[open->depth]->hash;
        buffer_clear(&tracks->writer->name);
        words_frame(&tracks->writer->name, frame);
        begin_frame(tracks, out, "B", buffer_string(&tracks->writer->name), open, since_ns);
        json_begin_object(out, "args");
        json_string(out, "file", frame->file);
        buffer_text(out, "}}");
    }
    open->until_ns = MAX(sample->end_ns, since_ns);
}

void stack_tracks_end(struct stack_tracks *tracks, struct buffer *out, int64_t before_ns)
{
    size_t kept = 0;
    ARRAY_EACH (open, &tracks->open) {
        if (open->until_ns < before_ns)
            end_frames(tracks, out, open, 0, open->until_ns);
        else
            memmove(&tracks->open.items[kept++], open, sizeof *open);
    }
    tracks->open.count = kept;
}

void stack_tracks_add(struct stack_tracks *tracks, struct buffer *out, const struct sample *sample,
                      const struct tick *tick)
{
    const struct stack_row *longest = NULL;
    stack_tracks_end(tracks, out,
                     tick->starts_run ? INT64_MAX
                                      : sample->end_ns - longest_silence_ns - tick->elapsed_ns);
    ARRAY_EACH (row, &tick->stacks.rows) {
        longest = !longest || row->ms > longest->ms ? row : longest;
        if (row + 1 < tick->stacks.rows.items + tick->stacks.rows.count && row[1].tid == row->tid)
            continue;
        if (longest->ms > 0)
            move_to(tracks, out, sample, longest);
        longest = NULL;
    }
}
