#include "recording/read/stack_reader.h"

#include "base/text.h"
#include "model/filter.h"
#include "recording/read/json_members.h"

enum {
    NUMBER_LIMIT = 1 << 17, /* of each kind; the writer starts anew long before */
    ROW_LIMIT = 1 << 16,
};

static int number_at(const struct json_value *list, size_t position)
{
    return json_as_small(json_item(list, position));
}

static const char *text_at(const struct json_value *list, size_t position)
{
    return json_as_text(json_item(list, position));
}

static const char *keep_text(struct stack_reader *reader, const struct json_value *list,
                             size_t position)
{
    char text[FILE_NAME_SIZE];
    TEXT_COPY(text, text_at(list, position));
    return text_pool_keep(&reader->names, text);
}

static void take_thread(struct stack_reader *reader, const struct json_value *item)
{
    struct stack_row thread = {number_at(item, 1), number_at(item, 0),
                               .name = keep_text(reader, item, 2)};
    if (thread.tid > 0 && thread.tid <= PID_LIMIT && reader->threads.count < NUMBER_LIMIT &&
        ARRAY_ADD(&reader->threads, thread))
        idmap_put(&reader->thread_by_tid, (uint64_t)thread.tid, reader->threads.count - 1);
}

static void take_frame(struct stack_reader *reader, const struct json_value *item)
{
    if (reader->frames.count < NUMBER_LIMIT &&
        ARRAY_ADD(&reader->frames,
                  code_frame_of(keep_text(reader, item, 1), keep_text(reader, item, 2),
                                number_at(item, 3), strcmp(text_at(item, 4), "native") == 0)))
        idmap_put(&reader->frame_by_number, (uint64_t)number_at(item, 0), reader->frames.count - 1);
}

/* Number 0 is the stack that is not known. */
static bool find_stack(const struct stack_reader *reader, int number, const struct stack **stack)
{
    size_t position = idmap_get(&reader->stack_by_number, (uint64_t)number);
    *stack = number && position != IDMAP_NONE ? reader->stacks.items[position] : NULL;
    return *stack || number == 0;
}

static void take_stack(struct stack_reader *reader, const struct json_value *item)
{
    const struct stack *caller;
    size_t frame = idmap_get(&reader->frame_by_number, (uint64_t)number_at(item, 2));
    if (reader->stacks.count < NUMBER_LIMIT && frame != IDMAP_NONE &&
        find_stack(reader, number_at(item, 1), &caller) &&
        ARRAY_ADD(&reader->stacks,
                  stack_table_push(&reader->table, caller, &reader->frames.items[frame])))
        idmap_put(&reader->stack_by_number, (uint64_t)number_at(item, 0), reader->stacks.count - 1);
}

/* The thread's id, and then rows: the stack, the wait and up to four times. */
static void take_samples(const struct stack_reader *reader, const struct json_value *item,
                         struct tick_stacks *stacks)
{
    size_t thread = idmap_get(&reader->thread_by_tid, (uint64_t)number_at(item, 0));
    for (const struct json_value *sample = json_item(item, 1);
         sample && thread < reader->threads.count && stacks->rows.count < ROW_LIMIT;
         sample = sample->next) {
        struct stack_row row = reader->threads.items[thread];
        struct thread_wait wait;
        int ms[4] = {0}, *next = ms;
        if (!wait_scan(&(const char *){text_at(sample, 1)}, &wait) ||
            !find_stack(reader, number_at(sample, 0), &row.stack))
            continue;
        for (const struct json_value *time = json_item(sample, 2); time && next < ms + COUNT_OF(ms);
             time = time->next)
            *next++ = json_as_small(time);
        row.kind = wait.kind;
        row.ms = ms[0];
        row.joined_ms = ms[1];
        row.gap_ms = MIN(ms[2], row.joined_ms);
        row.late_ms = MIN(ms[3], row.ms);
        (void)ARRAY_ADD(&stacks->rows, row);
    }
}

bool stack_line_is_anew(const struct json_value *line)
{
    return member_is_true(line, "anew");
}

static int count_of(const struct json_value *line, const char *key)
{
    return (int)CLAMP(member_integer(line, key), 0, INT32_MAX / 2);
}

void stack_reader_take(struct stack_reader *reader, const struct json_value *line,
                       struct tick_stacks *stacks)
{
    if (stack_line_is_anew(line)) {
        stack_reader_free(reader);
        stacks->rows.count = 0;
        reader->has_begun = true;
    }
    if (!reader->has_begun)
        return;
    stacks->taken = count_of(line, "reads");
    stacks->torn = count_of(line, "torn");
    MEMBER_EACH (item, line, "threads")
        take_thread(reader, item);
    MEMBER_EACH (item, line, "frames")
        take_frame(reader, item);
    MEMBER_EACH (item, line, "stacks")
        take_stack(reader, item);
    MEMBER_EACH (item, line, "samples")
        take_samples(reader, item, stacks);
}

void stack_reader_free(struct stack_reader *reader)
{
    stack_table_free(&reader->table);
    text_pool_free(&reader->names);
    ARRAY_FREE(&reader->frames);
    ARRAY_FREE(&reader->stacks);
    ARRAY_FREE(&reader->threads);
    idmap_free(&reader->frame_by_number);
    idmap_free(&reader->stack_by_number);
    idmap_free(&reader->thread_by_tid);
    reader->has_begun = false;
}
