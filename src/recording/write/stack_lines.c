#include "recording/write/stack_lines.h"

#include <math.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/random.h"
#include "base/text.h"

enum {
    /* That is 18 MB an hour, after a start that a short run never uses up. */
    BYTES_PER_S = 5000,
    FIRST_BYTES = 4 << 20,
    NUMBER_LIMIT = 20000,
};

/* A reader that seeks has to go back this far at most. */
static const int64_t renewal_ns = 900 * NS_PER_S;

void stack_lines_begin(struct stack_lines *lines, uint64_t budget)
{
    lines->credit = lines->most_credit = budget ? (double)MIN(FIRST_BYTES, budget / 16) : INFINITY;
}

void stack_lines_forget(struct stack_lines *lines)
{
    idmap_clear(&lines->frame_numbers);
    idmap_clear(&lines->stack_numbers);
    idmap_clear(&lines->named_threads);
    lines->begun_ns = 0;
}

/* A list that starts with a number. */
static void begin_item(struct buffer *items, uint64_t number)
{
    buffer_text(items, items->length ? ",[" : "[");
    buffer_unsigned(items, number);
}

static size_t frame_number(struct stack_lines *lines, const struct code_frame *frame)
{
    size_t number = idmap_get(&lines->frame_numbers, code_frame_hash(frame));
    if (number != IDMAP_NONE)
        return number;
    number = lines->frame_numbers.count + 1;
    lines->frames.failed |= !idmap_put(&lines->frame_numbers, code_frame_hash(frame), number);
    begin_item(&lines->frames, number);
    json_string(&lines->frames, NULL, frame->function);
    json_string(&lines->frames, NULL, frame->file);
    json_integer(&lines->frames, NULL, frame->line);
    if (frame->is_native)
        json_string(&lines->frames, NULL, "native");
    json_end_array(&lines->frames);
    return number;
}

static size_t stack_number(struct stack_lines *lines, const struct stack *stack)
{
    const struct stack *levels[STACK_DEPTH_LIMIT];
    size_t caller = stack ? idmap_get(&lines->stack_numbers, stack->hash) : 0;
    if (caller != IDMAP_NONE)
        return caller;
    caller = 0;
    for (size_t level = 0, depth = stack_unfold(stack, levels); level < depth; level++) {
        size_t number = idmap_get(&lines->stack_numbers, levels[level]->hash);
        if (number == IDMAP_NONE) {
            number = lines->stack_numbers.count + 1;
            lines->stacks.failed |= !idmap_put(&lines->stack_numbers, levels[level]->hash, number);
            begin_item(&lines->stacks, number);
            json_unsigned(&lines->stacks, NULL, caller);
            json_unsigned(&lines->stacks, NULL, frame_number(lines, &levels[level]->frame));
            json_end_array(&lines->stacks);
        }
        caller = number;
    }
    return caller;
}

static void add_sample(struct stack_lines *lines, const struct stack_row *row)
{
    struct buffer *out = &lines->samples;
    json_begin_array(out, NULL);
    json_unsigned(out, NULL, stack_number(lines, row->stack));
    json_string(out, NULL, wait_kind_name(row->kind));
    json_integer(out, NULL, row->ms);
    if (row->joined_ms || row->late_ms) {
        json_integer(out, NULL, row->joined_ms);
        json_integer(out, NULL, row->gap_ms);
    }
    if (row->late_ms)
        json_integer(out, NULL, row->late_ms);
    json_end_array(out);
}

/* One row, drawn by its time, stands for all. Over many ticks each stack still gets its share. */
static void add_drawn(struct stack_lines *lines, const struct stack_row *rows, size_t count,
                      bool is_joined)
{
    uint64_t random = (uint64_t)lines->now_ns + (uint64_t)rows->tid;
    int64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += is_joined ? rows[i].joined_ms : rows[i].ms;
    if (total <= 0)
        return;
    const struct stack_row *row = rows;
    for (int64_t left = random_moment(&random, 0, total);
         (left -= is_joined ? row->joined_ms : row->ms) >= 0 && row < rows + count - 1;)
        row++;
    struct stack_row drawn = {.stack = row->stack, .kind = row->kind};
    *(is_joined ? &drawn.joined_ms : &drawn.ms) = (int)MIN(total, INT32_MAX);
    drawn.gap_ms =
        is_joined ? (int)((int64_t)drawn.joined_ms * row->gap_ms / MAX(row->joined_ms, 1)) : 0;
    drawn.late_ms = (int)((int64_t)drawn.ms * row->late_ms / MAX(row->ms, 1));
    add_sample(lines, &drawn);
}

static void add_thread(struct stack_lines *lines, const struct stack_row *rows, size_t count)
{
    size_t name = (size_t)(text_hash(TEXT_HASH_SEED + (uint64_t)rows->pid, rows->name) >> 1);
    if (idmap_get(&lines->named_threads, (uint64_t)rows->tid) != name) {
        idmap_put(&lines->named_threads, (uint64_t)rows->tid, name);
        begin_item(&lines->threads, (uint64_t)rows->tid);
        json_integer(&lines->threads, NULL, rows->pid);
        json_string(&lines->threads, NULL, rows->name);
        json_end_array(&lines->threads);
    }
    begin_item(&lines->samples, (uint64_t)rows->tid);
    for (size_t i = 0; i < count && lines->credit > 0; i++)
        add_sample(lines, &rows[i]);
    for (int is_joined = 0; is_joined < 2 && lines->credit <= 0; is_joined++)
        add_drawn(lines, rows, count, is_joined);
    json_end_array(&lines->samples);
}

static void append_list(struct buffer *out, const char *key, struct buffer *items)
{
    if (items->length > 0) {
        json_begin_array(out, key);
        buffer_bytes(out, items->data, items->length);
        json_end_array(out);
    }
    out->failed |= items->failed;
    buffer_clear(items);
}

void stack_lines_add(struct stack_lines *lines, struct buffer *out, const struct tick *tick)
{
    const struct tick_stacks *stacks = &tick->stacks;
    double elapsed_s = lines->now_ns ? (double)(tick->monotonic_ns - lines->now_ns) / NS_PER_S : 0;
    lines->credit = MIN(lines->credit + BYTES_PER_S * elapsed_s, lines->most_credit);
    lines->now_ns = tick->monotonic_ns;
    /* Where even thinned ticks take too much, some are left out. */
    if ((stacks->rows.count == 0 && stacks->torn == 0) || lines->credit < -lines->most_credit / 4)
        return;
    if (lines->now_ns - lines->begun_ns >= renewal_ns ||
        lines->stack_numbers.count + lines->named_threads.count >= NUMBER_LIMIT)
        stack_lines_forget(lines);
    size_t before = out->length;
    json_begin_object(out, NULL);
    json_integer(out, "time_ns", tick_epoch_ns(tick));
    if (!lines->begun_ns)
        json_boolean(out, "anew", true);
    lines->begun_ns = lines->begun_ns ? lines->begun_ns : lines->now_ns;
    json_integer(out, "reads", stacks->taken);
    if (stacks->torn)
        json_integer(out, "torn", stacks->torn);
    for (size_t first = 0, end = 0; first < stacks->rows.count; first = end) {
        while (end < stacks->rows.count &&
               stacks->rows.items[end].tid == stacks->rows.items[first].tid)
            end++;
        add_thread(lines, &stacks->rows.items[first], end - first);
    }
    append_list(out, "threads", &lines->threads);
    append_list(out, "frames", &lines->frames);
    append_list(out, "stacks", &lines->stacks);
    append_list(out, "samples", &lines->samples);
    buffer_text(out, "}\n");
    lines->credit -= (double)(out->length - before);
}

void stack_lines_free(struct stack_lines *lines)
{
    idmap_free(&lines->frame_numbers);
    idmap_free(&lines->stack_numbers);
    idmap_free(&lines->named_threads);
    buffer_free(&lines->threads);
    buffer_free(&lines->frames);
    buffer_free(&lines->stacks);
    buffer_free(&lines->samples);
}
