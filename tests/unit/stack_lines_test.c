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
    struct json_document document = {.value_limit = 1 << 16};
    int64_t bytes = 0, ms[2] = {0};
    fill(&tick, &table);
    stack_lines_begin(&lines, UINT64_C(4) << 30);
    for (int i = 0; i < TICKS_IN_AN_HOUR; i++) {
        tick.monotonic_ns += 500 * NS_PER_MS;
        stack_lines_add(&lines, &out, &tick);
        const struct json_value *line;
        assert_int_equal(json_parse(&document, &(char *){out.data}, out.data + out.length, &line),
                         JSON_PARSED);
        stack_reader_take(&reader, line, &read);
        ARRAY_EACH (row, &read.rows)
            ms[row->stack->frame.line == 1] += row->ms;
        bytes += (int64_t)out.length;
        read.rows.count = 0;
        buffer_clear(&out);
    }
    assert_in_range(bytes, 18000000, 18100000 + (4 << 20));
    assert_int_equal(ms[0] + ms[1], INT64_C(500) * THREADS * TICKS_IN_AN_HOUR);
    assert_in_range(1000 * ms[1] / (ms[0] + ms[1]), 610, 630);
    ARRAY_FREE(&tick.stacks.rows);
    ARRAY_FREE(&read.rows);
    buffer_free(&out);
    json_document_free(&document);
    stack_reader_free(&reader);
    stack_lines_free(&lines);
    stack_table_free(&table);
}

RUN_TESTS(cmocka_unit_test(past_its_budget_the_file_is_thinned_and_each_line_keeps_its_share))
