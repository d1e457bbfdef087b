#include "recording/logs/mangohud_log.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/median.h"
#include "base/scan.h"
#include "base/text.h"
#include "base/translate.h"
#include "model/frame_pace.h"
#include "model/signals/traced.h"
#include "recording/logs/log_feed.h"
#include "recording/read/timestamps.h"

enum {
    CELL_LIMIT = 64,
    SURVEYED_ROWS = 64,
    FRAMES_IN_ROW_LIMIT = 4096,
    LATE_FRAME_LIMIT = 1024, /* in one tick */
};

static const int64_t tick_ns = 250 * NS_PER_MS, longest_log_ns = 400 * 86400 * NS_PER_S;

static const struct origin load_origin = {"MangoHud", KIND_AVERAGE, 500, 1000};

enum column {
    FPS,
    CPU_LOAD,
    GPU_LOAD,
    ELAPSED, /* up to 0.4, there were these four, and no header */
    FRAME_TIME,
    GPU_TEMPERATURE,
    CORE_CLOCK,
    MEMORY_CLOCK,
    VRAM_USED,
    POWER,
    COLUMN_COUNT,
};

static const char *const column_names[COLUMN_COUNT] = {
    "fps",      "cpu_load",       "gpu_load",      "elapsed",       "frametime",
    "gpu_temp", "gpu_core_clock", "gpu_mem_clock", "gpu_vram_used", "gpu_power"};

struct row {
    struct value values[COLUMN_COUNT];
    int64_t elapsed_ns, frame_ns;
};

struct mangohud_log {
    struct log_feed log;
    int64_t start_ns;
    bool has_gpu; /* that MangoHud could read */

    struct {
        int columns[CELL_LIMIT]; /* COLUMN_COUNT for one that is not read */
        size_t cell_count;
        char separator;
        bool follows_system_header, has_row, has_ahead;
        struct row last, row, ahead;
        int64_t until_ns; /* the end of the previous tick, as time elapsed */
        double frames;    /* the fraction that is yet to be counted */
        struct frame_pace pace;
    } state;
};

static void take_header(struct mangohud_log *mango, char **cells, size_t count)
{
    mango->state.cell_count = count;
    for (size_t i = 0; i < count; i++) {
        int *column = &mango->state.columns[i];
        for (*column = 0;
             *column < COLUMN_COUNT &&
             (cells ? strcmp(cells[i], column_names[*column]) != 0 : *column != (int)i);)
            ++*column;
    }
}

/* Up to 0.6.8 a frame's time is in microseconds, under the same name; up to 0.5 there is none. */
static bool parse_row(struct mangohud_log *mango, char **cells, struct row *row)
{
    *row = (struct row){0};
    for (size_t i = 0; i < mango->state.cell_count; i++)
        if (mango->state.columns[i] < COLUMN_COUNT &&
            !log_number(cells[i], mango->state.separator, &row->values[mango->state.columns[i]]))
            return false;
    double fps = row->values[FPS].number, frame = row->values[FRAME_TIME].number;
    double elapsed_ns =
        row->values[ELAPSED].number * (is_present(row->values[FRAME_TIME]) ? 1 : 1e3);
    double frame_ns = frame <= 0 ? (fps > 0 ? 1e9 / fps : 0)
                                 : frame * (fps * frame > 3e7   ? 1
                                            : fps * frame > 3e4 ? 1e3
                                                                : 1e6);
    if (!is_present(row->values[ELAPSED]) || elapsed_ns < 0 || elapsed_ns > (double)longest_log_ns)
        return false;
    row->elapsed_ns = (int64_t)elapsed_ns;
    /* The first frame may count from the machine's start. */
    row->frame_ns = frame_ns <= elapsed_ns + 1e8 ? (int64_t)frame_ns : 0;
    return true;
}

static bool read_row(struct mangohud_log *mango, struct row *row)
{
    char *cells[CELL_LIMIT];
    for (char *line; (line = line_reader_next(&mango->log.lines));) {
        bool is_row = is_digit(line[*line == '"']) && !mango->state.follows_system_header;
        if (!is_row || !mango->state.separator)
            mango->state.separator = log_separator(line);
        size_t count = log_split(line, mango->state.separator, cells, CELL_LIMIT);
        struct device *device = mango->state.follows_system_header && count > 2
                                    ? log_feed_device(&mango->log, 0)
                                    : NULL;
        if (device)
            TEXT_COPY(device->name, cells[2]);
        mango->state.follows_system_header = strcmp(*cells, "os") == 0;
        if (strcmp(*cells, "fps") == 0 ||
            (is_row && mango->state.cell_count == 0 && count == ELAPSED + 1))
            take_header(mango, is_row ? NULL : cells, count);
        if (!is_row)
            continue;
        if (count != mango->state.cell_count || !parse_row(mango, cells, row))
            line_reader_skip(&mango->log.lines, count != mango->state.cell_count
                                                    ? N_("it has another number of cells")
                                                    : N_("a cell is no number"));
        else if (row->elapsed_ns < mango->state.last.elapsed_ns)
            line_reader_skip(&mango->log.lines, N_("its time goes back"));
        else
            return true;
    }
    return false;
}

/* A time that is too late shows only by the next row, and would make all after it go back. */
static bool next_row(struct mangohud_log *mango)
{
    struct row *row = &mango->state.row, *ahead = &mango->state.ahead;
    if (!mango->state.has_ahead && !read_row(mango, ahead))
        return false;
    for (*row = *ahead;
         (mango->state.has_ahead = read_row(mango, ahead)) && ahead->elapsed_ns < row->elapsed_ns;
         *row = *ahead)
        line_reader_skip(&mango->log.lines, N_("its time goes back"));
    return true;
}

/* A row of an interval has only its last frame, which stands for the others unless it was late. */
static void take_frames(struct mangohud_log *mango, const struct row *row)
{
    struct log_feed *log = &mango->log;
    struct frame_pace *pace = &mango->state.pace;
    struct series *frames = signals_series(
        &log->signals, &(struct series_key){TRACED_FRAMES, .type = SERIES_HISTOGRAM}, ORIGIN_PROBE);
    if (row->frame_ns <= 0 || !frames)
        return;
    bool is_late = frame_pace_is_late(pace, row->frame_ns);
    /* While a game is frozen, every row repeats the frame before. */
    bool is_repeat = log->info.log_limits.samples_frames &&
                     row->frame_ns == mango->state.last.frame_ns && is_late;
    struct tick_event *event = is_late && !is_repeat && log->tick.events.count < LATE_FRAME_LIMIT
                                   ? event_list_add(&log->tick.events, EVENT_LATE_FRAME)
                                   : NULL;
    event_set_number(event, "start_ns", mango->start_ns + row->elapsed_ns - row->frame_ns);
    event_set_number(event, "duration_ns", row->frame_ns);
    event_set_number(event, "usual_ns", pace->usual_ns);
    if (log->info.log_limits.samples_frames && !is_repeat)
        mango->state.frames +=
            (double)(row->elapsed_ns - mango->state.last.elapsed_ns) / (double)row->frame_ns;
    int count = !log->info.log_limits.samples_frames
                    ? 1
                    : (int)MIN(mango->state.frames, FRAMES_IN_ROW_LIMIT);
    mango->state.frames = fmod(mango->state.frames, 1);
    for (int i = 0; i < MAX(count, event != NULL); i++)
        series_record(frames, (uint64_t)row->frame_ns);
    frames->updated_ns = INT64_MAX; /* every tick reads it */
    frame_pace_add(pace, row->frame_ns);
}

/* MangoHud writes 0 for what it could not read. */
static struct value unless_zero(struct value value, double scale)
{
    return value.number > 0 ? measured(value.number * scale) : absent(ABSENT_UNSUPPORTED);
}

static void add_rows(struct mangohud_log *mango, const struct value *values)
{
    struct log_feed *log = &mango->log;
    struct device *device = log_feed_device(log, 0);
    struct gpu_row *gpu = device && mango->has_gpu ? ARRAY_PUSH(&log->tick.gpus) : NULL;
    (void)ARRAY_ADD(&log->tick.system, (struct system_row){.cpu_util_pct = values[CPU_LOAD]});
    if (!gpu)
        return;
    device->origins[GPU_UTIL] = &load_origin;
    *gpu = (struct gpu_row){device, 0, device->name, .status = presence_name(PRESENT)};
    gpu->values[GPU_UTIL] = values[GPU_LOAD];
    gpu->values[GPU_TEMP] = unless_zero(values[GPU_TEMPERATURE], 1);
    gpu->values[GPU_SM_CLOCK] = unless_zero(values[CORE_CLOCK], 1);
    gpu->values[GPU_MEM_CLOCK] = unless_zero(values[MEMORY_CLOCK], 1);
    gpu->values[GPU_VRAM_USED] = unless_zero(values[VRAM_USED], 1024);
    gpu->values[GPU_POWER] = unless_zero(values[POWER], 1);
}

/* A tick ends with a row, so that its frames fill it. Only a freeze has ticks without one. */
static bool read_tick(struct log_feed *log)
{
    struct mangohud_log *mango = (struct mangohud_log *)log;
    const struct row *row = &mango->state.row;
    int64_t from_ns = mango->state.until_ns;
    bool has_rows = false;
    while ((!has_rows || (log->past.last_ns &&
                          mango->state.until_ns < from_ns + log->info.interval_ns * 9 / 10)) &&
           (mango->state.has_row || (mango->state.has_row = next_row(mango)))) {
        int64_t ahead_ns = row->elapsed_ns - mango->state.until_ns;
        if (log->past.last_ns && ahead_ns > 2 * log->info.interval_ns) {
            mango->state.until_ns += has_rows                     ? 0
                                     : ahead_ns > 3600 * NS_PER_S ? ahead_ns
                                                                  : log->info.interval_ns;
            break;
        }
        take_frames(mango, row);
        mango->state.last = *row;
        mango->state.until_ns = row->elapsed_ns;
        mango->state.has_row = false;
        has_rows = true;
    }
    log->tick.monotonic_ns = mango->start_ns + mango->state.until_ns;
    log->tick.signals = &log->signals;
    add_rows(mango, mango->state.last.values);
    return has_rows || mango->state.has_row;
}

static void restart(struct log_feed *log)
{
    memset(&((struct mangohud_log *)log)->state, 0, sizeof((struct mangohud_log *)log)->state);
}

/* With a row for each frame, the rows are as far apart as the frames are long. */
static void survey(struct mangohud_log *mango)
{
    double gaps_ns[SURVEYED_ROWS];
    size_t count = 0, fitting = 0;
    const struct row *row = &mango->state.row;
    for (int rows = 0;
         (count < SURVEYED_ROWS || !mango->has_gpu) && rows < 100000 && next_row(mango);
         rows++, mango->state.last = *row) {
        mango->has_gpu |= row->values[GPU_LOAD].number > 0 || row->values[CORE_CLOCK].number > 0;
        if (rows == 0 || count == SURVEYED_ROWS)
            continue;
        gaps_ns[count] = (double)(row->elapsed_ns - mango->state.last.elapsed_ns);
        fitting += fabs(gaps_ns[count++] - (double)row->frame_ns) <= 0.2 * (double)row->frame_ns;
    }
    mango->log.info.log_limits.samples_frames = 2 * fitting < count;
    mango->log.info.interval_ns =
        MAX(tick_ns,
            mango->log.info.log_limits.samples_frames ? (int64_t)lower_median(gaps_ns, count) : 0);
    log_feed_rewind(&mango->log);
}

/* The only time of day is in its name: GAME_2026-01-31_14-10-24.csv. */
static int64_t start_by_name(const char *path, int64_t otherwise_ns)
{
    char timestamp[32];
    int64_t start_ns;
    for (const char *at = path; *at; at++) {
        if (fnmatch("_2[0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]_[0-2][0-9]-[0-5][0-9]-[0-6][0-9]*", at,
                    0) != 0)
            continue;
        snprintf(timestamp, sizeof timestamp, "%.10sT%.2s:%.2s:%.2s", at + 1, at + 12, at + 15,
                 at + 18);
        if (row_clock_read(&(struct row_clock){0}, timestamp, "", &start_ns) == TIME_READ)
            return start_ns;
    }
    return otherwise_ns;
}

struct feed *mangohud_log_open(const char *path, struct error *error)
{
    struct mangohud_log *mango =
        (struct mangohud_log *)log_feed_open(sizeof *mango, path, FORMAT_MANGOHUD, error);
    if (!mango)
        return NULL;
    mango->log.read_tick = read_tick;
    mango->log.restart = restart;
    mango->log.info.signals = &mango->log.signals;
    mango->log.info.has_table[TABLE_SYSTEM] = true;
    mango->start_ns = start_by_name(path, mango->log.changed_ns);
    survey(mango);
    return &mango->log.feed;
}
