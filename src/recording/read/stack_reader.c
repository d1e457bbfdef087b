#include "recording/read/stack_reader.h"

#include <json-c/json.h>

#include "base/scan.h"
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

static void take_sample(const struct stack_reader *reader, const struct stack_sample *sample,
                        struct tick_stacks *stacks)
{
    size_t thread = idmap_get(&reader->thread_by_tid, (uint64_t)sample->tid);
    if (thread == IDMAP_NONE || stacks->rows.count == ROW_LIMIT)
        return;
    struct stack_row row = reader->threads.items[thread];
    row.kind = sample->kind;
    row.ms = sample->ms[0];
    row.joined_ms = sample->ms[1];
    row.gap_ms = MIN(sample->ms[2], row.joined_ms);
    row.late_ms = MIN(sample->ms[3], row.ms);
    if (find_stack(reader, sample->stack, &row.stack))
        (void)ARRAY_ADD(&stacks->rows, row);
}

static void take_samples(const struct stack_reader *reader, const struct json_object *item,
                         struct tick_stacks *stacks)
{
    for (size_t i = 1; i < length_of(item); i++) {
        const struct json_object *row = item_at(item, i, json_type_array);
        struct thread_wait wait;
        if (!wait_scan(&(const char *){text_at(row, 1)}, &wait))
            continue;
        struct stack_sample sample = {number_at(item, 0), number_at(row, 0), .kind = wait.kind};
        for (size_t number = 0; number < SAMPLE_NUMBERS; number++)
            sample.ms[number] = number_at(row, 2 + number);
        take_sample(reader, &sample, stacks);
    }
}

static inline bool pass(const char **at, const char *text)
{
    bool is_there = strncmp(*at, text, strlen(text)) == 0;
    *at += is_there ? strlen(text) : 0;
    return is_there;
}

static inline bool scan_after(const char **at, const char *text, int *number)
{
    const char *cursor = *at;
    uint64_t scanned;
    if (!pass(&cursor, text) || !scan_unsigned(&cursor, &scanned) || scanned > INT32_MAX / 2)
        return false;
    *number = (int)scanned;
    *at = cursor;
    return true;
}

static bool scan_sample(const char **at, struct stack_sample *sample)
{
    char word[16];
    size_t length = 0;
    struct thread_wait wait;
    if (!scan_after(at, ",[", &sample->stack) || !pass(at, ",\""))
        return false;
    while (length + 1 < sizeof word && (**at == '_' || (**at >= 'a' && **at <= 'z')))
        word[length++] = *(*at)++;
    word[length] = '\0';
    if (!pass(at, "\"") || !wait_scan(&(const char *){word}, &wait))
        return false;
    sample->kind = wait.kind;
    for (int *ms = sample->ms; ms < sample->ms + SAMPLE_NUMBERS && scan_after(at, ",", ms);)
        ms++;
    return pass(at, "]");
}

int64_t stack_line_scan(const char *text, void *plain_line)
{
    struct plain_stack_line *line = plain_line;
    uint64_t ns;
    int tid;
    line->count = 0;
    line->torn = 0;
    if (!pass(&text, "{\"time_ns\":") || !scan_unsigned(&text, &ns) || ns > INT64_MAX / 2 ||
        !scan_after(&text, ",\"reads\":", &line->reads))
        return 0;
    scan_after(&text, ",\"torn\":", &line->torn);
    for (const char *start = ",\"samples\":[["; scan_after(&text, start, &tid); start = ",[") {
        while (!pass(&text, "]")) {
            if (line->count == PLAIN_SAMPLE_LIMIT)
                return 0;
            line->samples[line->count] = (struct stack_sample){.tid = tid};
            if (!scan_sample(&text, &line->samples[line->count++]))
                return 0;
        }
    }
    return line->count > 0 && strcmp(text, "]}") == 0 ? (int64_t)ns : 0;
}

void stack_reader_take_plain(const struct stack_reader *reader, const struct plain_stack_line *line,
                             struct tick_stacks *stacks)
{
    if (!reader->has_begun)
        return;
    stacks->taken = line->reads;
    stacks->torn = line->torn;
    for (size_t i = 0; i < line->count; i++)
        take_sample(reader, &line->samples[i], stacks);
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
