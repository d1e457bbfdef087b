#include "recording/read/stack_reader.h"

#include <json-c/json.h>

#include "base/text.h"
#include "model/filter.h"
#include "recording/read/json_reader.h"

enum {
    NUMBER_LIMIT = 1 << 17, /* of each kind; the writer starts anew long before */
    ROW_LIMIT = 1 << 16,
};

static size_t length_of(const struct json_object *list)
{
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

static struct json_object *item_at(const struct json_object *list, size_t position, json_type type)
{
    struct json_object *item =
        position < length_of(list) ? json_object_array_get_idx(list, position) : NULL;
    return json_object_is_type(item, type) ? item : NULL;
}

/* One that is missing or negative is 0. */
static int number_at(const struct json_object *list, size_t position)
{
    return MAX(json_object_get_int(item_at(list, position, json_type_int)), 0);
}

static const char *text_at(const struct json_object *list, size_t position)
{
    struct json_object *text = item_at(list, position, json_type_string);
    return text ? json_object_get_string(text) : "";
}

static const char *keep_text(struct stack_reader *reader, const struct json_object *list,
                             size_t position)
{
    char text[FILE_NAME_SIZE];
    TEXT_COPY(text, text_at(list, position));
    return text_pool_keep(&reader->names, text);
}

static void take_thread(struct stack_reader *reader, const struct json_object *item)
{
    struct stack_row thread = {number_at(item, 1), number_at(item, 0),
                               .name = keep_text(reader, item, 2)};
    if (thread.tid > 0 && thread.tid <= PID_LIMIT && reader->threads.count < NUMBER_LIMIT &&
        ARRAY_ADD(&reader->threads, thread))
        idmap_put(&reader->thread_by_tid, (uint64_t)thread.tid, reader->threads.count - 1);
}

static void take_frame(struct stack_reader *reader, const struct json_object *item)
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

static void take_stack(struct stack_reader *reader, const struct json_object *item)
{
    const struct stack *caller;
    size_t frame = idmap_get(&reader->frame_by_number, (uint64_t)number_at(item, 2));
    if (reader->stacks.count < NUMBER_LIMIT && frame != IDMAP_NONE &&
        find_stack(reader, number_at(item, 1), &caller) &&
        ARRAY_ADD(&reader->stacks,
                  stack_table_push(&reader->table, caller, &reader->frames.items[frame])))
        idmap_put(&reader->stack_by_number, (uint64_t)number_at(item, 0), reader->stacks.count - 1);
}

static void take_samples(const struct stack_reader *reader, const struct json_object *item,
                         struct tick_stacks *stacks)
{
    size_t thread = idmap_get(&reader->thread_by_tid, (uint64_t)number_at(item, 0));
    for (size_t i = 1; thread != IDMAP_NONE && i < length_of(item); i++) {
        const struct json_object *sample = item_at(item, i, json_type_array);
        struct stack_row row = reader->threads.items[thread];
        struct thread_wait wait;
        row.ms = number_at(sample, 2);
        row.joined_ms = number_at(sample, 3);
        row.gap_ms = MIN(number_at(sample, 4), row.joined_ms);
        row.late_ms = MIN(number_at(sample, 5), row.ms);
        if (stacks->rows.count == ROW_LIMIT ||
            !find_stack(reader, number_at(sample, 0), &row.stack) ||
            !wait_scan(&(const char *){text_at(sample, 1)}, &wait))
            continue;
        row.kind = wait.kind;
        (void)ARRAY_ADD(&stacks->rows, row);
    }
}

bool stack_line_is_anew(const struct json_object *line)
{
    struct json_object *anew = NULL;
    return json_object_object_get_ex(line, "anew", &anew) && json_object_get_boolean(anew);
}

static int count_of(const struct json_object *line, const char *key)
{
    return (int)CLAMP(member_integer(line, key), 0, INT32_MAX / 2);
}

void stack_reader_take(struct stack_reader *reader, const struct json_object *line,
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
    for (size_t i = 0, count = member_length(line, "threads"); i < count; i++)
        take_thread(reader, member_item(line, "threads", i));
    for (size_t i = 0, count = member_length(line, "frames"); i < count; i++)
        take_frame(reader, member_item(line, "frames", i));
    for (size_t i = 0, count = member_length(line, "stacks"); i < count; i++)
        take_stack(reader, member_item(line, "stacks", i));
    for (size_t i = 0, count = member_length(line, "samples"); i < count; i++)
        take_samples(reader, member_item(line, "samples", i), stacks);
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
