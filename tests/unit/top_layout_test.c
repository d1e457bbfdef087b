/* Every page of top, at many sizes, after random keys. */
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "unit.h"
#include "views/terminal.h"
#include "views/top/layout.h"

enum {
    MOST_GPUS = 16,
    PROCESSES = 12,
    TICKS = 40,
    FIRST_PID = 700,
};

static const int64_t start_ns = 1800000000 * NS_PER_S;
static const int64_t interval_ns = NS_PER_S / 2;
static const int gpu_counts[] = {0, 1, 2, 8, MOST_GPUS};
static const char *const names[] = {
    "plain",
    "训练训练训练训练训练训练训练",
    "a显b卡c",
    "e\u0301 ação",
    "\033[2J\a\r\n",
    "\xff\xe8\xae",
    "",
};

static const char *any_name(void)
{
    return names[next_random() % COUNT_OF(names)];
}

static struct value any_value(void)
{
    static const double numbers[] = {0, 0.4, 50, 100, 81920, -3, 1e15};
    return next_random() % 8 ? measured(numbers[next_random() % COUNT_OF(numbers)])
                             : absent(ABSENT_UNSUPPORTED);
}

static void add_gpu(struct tick *tick, int index, double load)
{
    struct gpu_row row = {.index = index, .name = any_name(), .status = "ok"};
    for (int metric = 0; metric < GPU_METRIC_COUNT; metric++)
        row.values[metric] = any_value();
    row.values[GPU_UTIL] = measured(load);
    assert_true(ARRAY_ADD(&tick->gpus, row));
    const struct quantity *quantity = &quantities[next_random() % QUANTITY_COUNT];
    struct sensor_row sensor = {index, quantity->name, "", any_value(), any_value(),
                                "",    "average",      ""};
    TEXT_COPY(sensor.label, any_name());
    TEXT_COPY(sensor.source, any_name());
    assert_true(ARRAY_ADD(&tick->sensors, sensor));
}

static void add_process(struct tick *tick, int number, int gpu_count)
{
    int pid = FIRST_PID + number;
    struct process_row row = {gpu_count ? number % gpu_count : 0,
                              pid,
                              "C",
                              .vram_mib = any_value(),
                              .util_pct = any_value(),
                              .cpu_pct = any_value()};
    struct thread_row thread = {pid, pid, 1, any_name(), "R", any_name(), .cpu_pct = measured(60)};
    TEXT_COPY(row.name, any_name());
    TEXT_COPY(row.user, any_name());
    TEXT_COPY(row.container, any_name());
    assert_true(gpu_count == 0 || ARRAY_ADD(&tick->processes, row));
    assert_true(ARRAY_ADD(&tick->threads, thread));
}

/* Busy at first, and stalled at the end. */
static struct live_state *state_with(int gpu_count)
{
    struct live_state *live = calloc(1, sizeof *live);
    struct run_info info = {.interval_ns = interval_ns, .host = "主机 box", .cpu_count = 4};
    struct tick tick = {0};
    assert_non_null(live);
    for (int i = 0; i < TICKS; i++) {
        tick_clear(&tick);
        tick.monotonic_ns = start_ns + i * interval_ns;
        tick.elapsed_ns = i ? interval_ns : 0;
        tick.starts_run = i == 0;
        for (int index = 0; index < gpu_count; index++)
            add_gpu(&tick, index, i < TICKS - 8 ? 95 : 0);
        for (int number = 0; number < PROCESSES; number++)
            add_process(&tick, number, gpu_count);
        struct system_row system = {.cpu_util_pct = measured(30), .psi_cpu_pct = any_value()};
        struct disk_row disk = {any_name(), .util_pct = any_value()};
        assert_true(ARRAY_ADD(&tick.system, system) && ARRAY_ADD(&tick.disks, disk));
        live_state_add(live, &info, &tick);
        live_state_judge(live);
    }
    tick_free(&tick);
    return live;
}

static bool shows(const struct canvas *canvas, const char *words)
{
    int length = (int)strlen(words);
    for (size_t first = 0; first + (size_t)length <= canvas->cells.count; first++) {
        int same = 0;
        while (same < length &&
               canvas->cells.items[first + (size_t)same].character == (uint8_t)words[same])
            same++;
        if (same == length)
            return true;
    }
    return false;
}

/* A terminal that is sent the row ends up exactly at its end. */
static void check_row(const struct canvas *canvas, const struct cell *row)
{
    for (int x = 0; x < canvas->width; x++) {
        uint32_t character = row[x].character;
        assert_true(row[x].style < STYLE_COUNT);
        if (character >= ' ' && character <= '~')
            continue;
        assert_false(canvas->is_ascii);
        assert_true(character != SECOND_HALF && text_is_printable(character));
        int width = terminal_character_width(character);
        assert_in_range(width, 1, 2);
        if (width == 2)
            assert_true(++x < canvas->width && row[x].character == SECOND_HALF);
    }
}

static void draw_and_check(struct canvas *canvas, int width, int height, struct top_state *view,
                           const struct live_state *live)
{
    top_draw(canvas, width, height, view, live);
    assert_int_equal(canvas->width, MIN(width, CANVAS_LIMIT));
    assert_int_equal(canvas->height, MIN(height, CANVAS_LIMIT));
    assert_true(view->scroll >= 0);
    for (int y = 0; y < canvas->height; y++)
        check_row(canvas, canvas->cells.items + y * canvas->width);
    if (width >= 20 && height >= 1 + view->is_typing)
        assert_true(shows(canvas, view->shows_help ? "Help" : canvas->is_ascii ? "|why" : "why  "));
    if (width >= 20 && height >= 6 && !view->is_typing && !view->filter[0] && !view->message[0])
        assert_true(shows(canvas, "? help  q quit"));
}

static void free_all(struct live_state *live, struct canvas *canvas)
{
    live_state_free(live);
    free(live);
    ARRAY_FREE(&canvas->cells);
}

TEST(every_page_is_whole_at_every_size)
{
    static const int widths[] = {1, 2, 3, 7, 19, 20, 31, 62, 80, 133};
    static const int heights[] = {1, 2, 3, 5, 6, 8, 10, 16, 24, 45};
    for (size_t i = 0; i < COUNT_OF(gpu_counts); i++) {
        struct live_state *live = state_with(gpu_counts[i]);
        struct canvas canvas = {0};
        for (int choice = 0; choice < 6; choice++) {
            struct top_state view = {choice <= PAGE_THREADS ? (enum page)choice : PAGE_MAIN,
                                     .shows_help = choice == 4, .gpu = choice == 5 ? 1 : ALL_GPUS,
                                     .selected_pid = FIRST_PID};
            for (size_t size = 0; size < COUNT_OF(widths) * COUNT_OF(heights); size++) {
                canvas.is_ascii = next_random() % 3 == 0;
                draw_and_check(&canvas, widths[size % COUNT_OF(widths)],
                               heights[size / COUNT_OF(widths)], &view, live);
            }
            draw_and_check(&canvas, CANVAS_LIMIT + 1, 30, &view, live);
            draw_and_check(&canvas, 30, CANVAS_LIMIT + 1, &view, live);
        }
        free_all(live, &canvas);
    }
}

TEST(a_usual_terminal_has_every_gpu_the_stall_and_the_processes)
{
    for (size_t i = 1; i < COUNT_OF(gpu_counts); i++) {
        struct live_state *live = state_with(gpu_counts[i]);
        struct canvas canvas = {0};
        struct top_state view = {.gpu = ALL_GPUS};
        draw_and_check(&canvas, 80, 24, &view, live);
        /* So many cards have faults that the verdict needs the rows of the processes. */
        assert_true(shows(&canvas, "Stalled for") &&
                    (gpu_counts[i] == MOST_GPUS || shows(&canvas, "PID")));
        int listed = 0;
        for (int y = 0; y < canvas.height; y++)
            listed +=
                canvas.cells.items[y * canvas.width + 2].character == (uint32_t)('0' + listed % 10);
        assert_true(gpu_counts[i] == 1 || listed >= gpu_counts[i]);
        free_all(live, &canvas);
    }
}

TEST(random_keys_leave_a_whole_screen_and_a_place_in_the_recording)
{
    static const uint32_t keys[] = {
        '?',
        '0',
        '1',
        '9',
        'o',
        'd',
        'k',
        's',
        'r',
        '/',
        'w',
        'n',
        'p',
        ' ',
        '<',
        '>',
        '+',
        '-',
        'q',
        '\t',
        '\n',
        '\n',
        U'训',
        0x301,
        1,
        PRESS_UP,
        PRESS_DOWN,
        PRESS_LEFT,
        PRESS_RIGHT,
        PRESS_PAGE_UP,
        PRESS_PAGE_DOWN,
        PRESS_HOME,
        PRESS_END,
        PRESS_BACK_TAB,
        PRESS_BACKSPACE,
        PRESS_ESCAPE,
    };
    int64_t end_ns = start_ns + (TICKS - 1) * interval_ns;
    struct finding episode = {end_ns - 4 * NS_PER_S, end_ns, 4, 4, .gpu = 0};
    struct explanation whole = {start_ns, end_ns, .episodes = {&episode, 1, 1}};
    for (size_t i = 0; i < 2 * COUNT_OF(gpu_counts); i++) {
        struct live_state *live = state_with(gpu_counts[i / 2]);
        struct canvas canvas = {0};
        struct top_state view = {.gpu = ALL_GPUS,
                                 .playback = {i % 2 ? &whole : NULL, start_ns, 1, false}};
        for (int press = 0; press < 600; press++) {
            uint32_t key = keys[next_random() % COUNT_OF(keys)];
            bool quits =
                !view.is_typing && (key == 'q' || (key == PRESS_ESCAPE && !view.shows_help));
            enum top_action action = top_press(&view, live, key);
            assert_int_equal(action == ACTION_QUIT, quits);
            assert_false(action == ACTION_SAVE && view.playback.explanation);
            assert_in_range(view.playback.position_ns, start_ns, end_ns);
            assert_true(view.playback.speed >= 0.25 && view.playback.speed <= 1024);
            canvas.is_ascii = next_random() % 3 == 0;
            int width = 1 + (int)(next_random() % 140);
            draw_and_check(&canvas, width, 1 + (int)(next_random() % 50), &view, live);
        }
        free_all(live, &canvas);
    }
}

RUN_TESTS(cmocka_unit_test(every_page_is_whole_at_every_size),
          cmocka_unit_test(a_usual_terminal_has_every_gpu_the_stall_and_the_processes),
          cmocka_unit_test(random_keys_leave_a_whole_screen_and_a_place_in_the_recording))
