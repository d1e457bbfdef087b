#include <json-c/json.h>

#include "base/clock.h"
#include "recording/read/stack_reader.h"
#include "recording/write/stack_lines.h"
#include "unit.h"

enum {
    THREADS = 40,
    LINES = 20,
    TICKS_IN_AN_HOUR = 7200
};

/* Line 1 has 310 ms of each thread's 500, and the others 10 each. */
static void fill(struct tick *tick, struct stack_table *table)
{
    for (int tid = 1; tid <= THREADS; tid++)
        for (int line = 1; line <= LINES; line++) {
            struct code_frame frame = code_frame_of("load", "data.py", line, false);
            struct stack_row row = {tid,          tid,
                                    "worker",     stack_table_push(table, NULL, &frame),
                                    WAIT_RUNNING, .ms = line == 1 ? 310 : 10};
            assert_true(ARRAY_ADD(&tick->stacks.rows, row));
        }
}

static void past_its_budget_the_file_is_thinned_and_each_line_keeps_its_share(void **state)
{
    (void)state;
    struct stack_table table = {0};
    struct stack_lines lines = {0};
    struct stack_reader reader = {0};
    struct tick tick = {0};
    struct tick_stacks read = {0};
    struct buffer out = {0};
    int64_t bytes = 0, ms[2] = {0};
    fill(&tick, &table);
    stack_lines_begin(&lines, UINT64_C(4) << 30);
    for (int i = 0; i < TICKS_IN_AN_HOUR; i++) {
        tick.monotonic_ns += 500 * NS_PER_MS;
        stack_lines_add(&lines, &out, &tick);
        struct json_object *line = json_tokener_parse(buffer_string(&out));
        assert_non_null(line);
        stack_reader_take(&reader, line, &read);
        ARRAY_EACH (row, &read.rows)
            ms[row->stack->frame.line == 1] += row->ms;
        bytes += (int64_t)out.length;
        read.rows.count = 0;
        json_object_put(line);
        buffer_clear(&out);
    }
    assert_in_range(bytes, 18000000, 18100000 + (4 << 20));
    assert_int_equal(ms[0] + ms[1], INT64_C(500) * THREADS * TICKS_IN_AN_HOUR);
    assert_in_range(1000 * ms[1] / (ms[0] + ms[1]), 610, 630);
    ARRAY_FREE(&tick.stacks.rows);
    ARRAY_FREE(&read.rows);
    buffer_free(&out);
    stack_reader_free(&reader);
    stack_lines_free(&lines);
    stack_table_free(&table);
}

static void take_text(struct stack_reader *reader, const char *text, struct tick_stacks *stacks)
{
    struct json_object *line = json_tokener_parse(text);
    assert_non_null(line);
    stack_reader_take(reader, line, stacks);
    json_object_put(line);
}

/* Gives how many rows the scan found. */
static size_t assert_scan_agrees(struct stack_reader *reader, const char *text)
{
    struct plain_stack_line line;
    struct tick_stacks scanned = {0}, parsed = {0};
    if (!stack_line_scan(text, &line))
        return 0;
    stack_reader_take_plain(reader, &line, &scanned);
    take_text(reader, text, &parsed);
    size_t count = scanned.rows.count;
    assert_true(count == parsed.rows.count && scanned.taken == parsed.taken &&
                scanned.torn == parsed.torn);
    for (size_t i = 0; i < count && i < parsed.rows.count; i++) {
        const struct stack_row *a = &scanned.rows.items[i], *b = &parsed.rows.items[i];
        assert_true(a->tid == b->tid && a->stack == b->stack && a->kind == b->kind &&
                    a->ms == b->ms && a->joined_ms == b->joined_ms && a->gap_ms == b->gap_ms &&
                    a->late_ms == b->late_ms);
    }
    ARRAY_FREE(&scanned.rows);
    ARRAY_FREE(&parsed.rows);
    return count;
}

static void what_the_scan_takes_it_reads_as_json_c_does(void **state)
{
    (void)state;
    static const char whole[] =
        "{\"time_ns\":5,\"reads\":9,\"torn\":1,\"samples\":"
        "[[7,[1,\"run\",40,30,20,10],[0,\"pipe_write\",5]],[8,[1,\"gil\",6]]]}";
    struct stack_reader reader = {0};
    struct tick_stacks none = {0};
    take_text(&reader,
              "{\"anew\":true,\"threads\":[[7,7,\"a\"],[8,7,\"b\"]],"
              "\"frames\":[[1,\"f\",\"f.py\",2]],\"stacks\":[[1,0,1]]}",
              &none);
    assert_int_equal(assert_scan_agrees(&reader, whole), 3);
    for (size_t at = 0; at + 1 < sizeof whole; at++) {
        char text[sizeof whole];
        memcpy(text, whole, sizeof whole);
        for (int byte = 0; byte < 128; byte++) {
            text[at] = (char)byte;
            assert_scan_agrees(&reader, text);
        }
        memmove(text + at, text + at + 1, sizeof whole - at - 1);
        assert_scan_agrees(&reader, text);
    }
    stack_reader_free(&reader);
}

RUN_TESTS(cmocka_unit_test(past_its_budget_the_file_is_thinned_and_each_line_keeps_its_share),
          cmocka_unit_test(what_the_scan_takes_it_reads_as_json_c_does))
