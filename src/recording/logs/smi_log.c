#include "recording/logs/smi_log.h"

#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "base/median.h"
#include "base/scan.h"
#include "base/text.h"
#include "base/translate.h"
#include "recording/logs/log_feed.h"
#include "recording/logs/smi_columns.h"
#include "recording/read/timestamps.h"

enum {
    COLUMN_LIMIT = 256,
    SURVEYED_ROWS = 256,
};

static const int64_t hour_ns = 3600 * NS_PER_S, day_ns = 24 * 3600 * NS_PER_S;

static const struct origin load_origin = {"nvidia-smi", KIND_AVERAGE, 167, 1000};

struct smi_row {
    int64_t time_ns; /* 0 if it has none */
    int index;       /* -1 if it has none */
    bool follows_header;
    uint64_t complaint; /* a hash of the line that stands for a lost GPU's row, or 0 */
    const char *name, *driver_version;
    struct smi_reading reading;
};

struct smi_log {
    struct log_feed log;
    int gpus_in_round;    /* for rows that do not say whose they are */
    int64_t round_gap_ns; /* after which such a row begins a round; or 0 */
    bool ignores_times;

    struct {
        struct smi_column columns[COLUMN_LIMIT];
        size_t column_count;
        char separator;
        bool is_after_header, has_row;
        int position; /* in the round */
        uint64_t identities[GPU_LIMIT];
        int identity_count;
        struct row_clock clock;
        int64_t wrapped_ns, last_ns; /* for times that have no date */
        int64_t row_ns;
        struct smi_row row;
    } state;
};

static bool is_dmon(const struct smi_log *smi)
{
    return smi->log.info.format == FORMAT_SMI_DMON;
}

/* A loop in a shell writes one in each round, and dmon follows its own with a line of units. */
static bool take_header(struct smi_log *smi, const char *line)
{
    char copy[COLUMN_LIMIT * 64], *cells[COLUMN_LIMIT];
    struct smi_column columns[COLUMN_LIMIT];
    line += strspn(line, " \"");
    if (is_dmon(smi) ? *line != '#' : is_digit(*line) || !strchr(line, '.'))
        return false;
    TEXT_COPY(copy, line + is_dmon(smi));
    /* The first cell of a quoted line has lost its opening quote. */
    for (char *quote; (quote = strchr(copy, '"'));)
        *quote = ' ';
    char separator = (char)(is_dmon(smi) && !strpbrk(copy, ",;\t") ? ' ' : log_separator(copy));
    size_t count = log_split(copy, separator, cells, COLUMN_LIMIT), known = 0;
    for (size_t i = 0; i < count; i++)
        known += (columns[i] = smi_column_named(cells[i], is_dmon(smi))).meaning >= SMI_METRIC;
    if (known == 0 || strstr(line, "--query"))
        return is_dmon(smi) || strstr(line, "--query");
    memcpy(smi->state.columns, columns, count * sizeof *columns);
    smi->state.column_count = count;
    smi->state.separator = separator;
    smi->state.is_after_header = true;
    return true;
}

static int index_of_identity(struct smi_log *smi, const char *cell)
{
    uint64_t identity = text_hash(TEXT_HASH_SEED, cell);
    int index = 0;
    while (index < smi->state.identity_count && smi->state.identities[index] != identity)
        index++;
    if (index == smi->state.identity_count && index < GPU_LIMIT)
        smi->state.identities[smi->state.identity_count++] = identity;
    return index;
}

/* Day and month are taken the way round that is nearer to the file's last change. */
static bool read_whole_time(struct smi_log *smi, const char *text, int64_t *time_ns)
{
    enum time_result result = row_clock_read(&smi->state.clock, text, "", time_ns);
    struct tm local = {0};
    if (result != TIME_AMBIGUOUS)
        return result == TIME_READ;
    localtime_r(&(time_t){smi->log.changed_ns / NS_PER_S}, &local);
    smi->state.clock.hint = (struct time_hint){true, smi->log.changed_ns, local.tm_gmtoff};
    return row_clock_read(&smi->state.clock, text, "", time_ns) == TIME_READ;
}

/*
 * dmon gives "20240104" and "13:54:35", and Excel keeps only "54:35.2" of a timestamp. Without a
 * date, it is taken to be of the file's last day.
 */
static bool read_time(struct smi_log *smi, const char *date, const char *time, int64_t *time_ns)
{
    char whole[64], changed[TIMESTAMP_SIZE];
    if (!date && time[strspn(time, "0123456789")] != ':')
        return read_whole_time(smi, time, time_ns);
    bool lacks_hour = !date && strchr(time, ':') == strrchr(time, ':');
    if (lacks_hour && !strpbrk(time, ".,"))
        return false;
    if (!date)
        clock_format_local(smi->log.changed_ns, changed);
    if (date && strlen(date) == 8)
        snprintf(whole, sizeof whole, "%.4s-%.2s-%.2sT%.32s", date, date + 4, date + 6, time);
    else
        snprintf(whole, sizeof whole, "%.10sT%s%.32s", date ? date : changed,
                 lacks_hour ? "00:" : "", time);
    if (date)
        return read_whole_time(smi, whole, time_ns);
    if (row_clock_read(&(struct row_clock){0}, whole, "", time_ns) != TIME_READ)
        return false;
    int64_t period_ns = lacks_hour ? hour_ns : day_ns;
    if (*time_ns < smi->state.last_ns - period_ns / 2 && smi->state.wrapped_ns < 10000 * day_ns)
        smi->state.wrapped_ns += period_ns;
    smi->state.last_ns = *time_ns;
    *time_ns += smi->state.wrapped_ns;
    return true;
}

/* Gives why the line is damaged, or NULL. */
static const char *parse_row(struct smi_log *smi, char **cells, struct smi_row *row)
{
    const char *texts[SMI_METRIC] = {0};
    uint64_t index = 0;
    row->reading.sensor_count = row->reading.is_lost = 0;
    memset(row->reading.values, 0, sizeof row->reading.values);
    for (size_t i = 0; i < smi->state.column_count; i++) {
        const struct smi_column *column = &smi->state.columns[i];
        if (column->meaning < SMI_METRIC)
            texts[column->meaning] = cells[i];
        else if (!smi_reading_take(&row->reading, column, cells[i], smi->state.separator))
            return N_("a cell is no number");
    }
    row->time_ns = 0;
    const char *time = texts[SMI_TIMESTAMP] ? texts[SMI_TIMESTAMP] : texts[SMI_TIME_OF_DAY];
    if (time && !smi->ignores_times && !read_time(smi, texts[SMI_DATE], time, &row->time_ns))
        return N_("its time cannot be read");
    if (texts[SMI_INDEX] && !parse_unsigned(texts[SMI_INDEX], &index))
        return N_("a cell is no number");
    if (!texts[SMI_INDEX] && texts[SMI_IDENTITY])
        index = (uint64_t)index_of_identity(smi, texts[SMI_IDENTITY]);
    row->index = texts[SMI_INDEX] || texts[SMI_IDENTITY] ? (int)MIN(index, GPU_LIMIT) : -1;
    row->name = texts[SMI_NAME];
    row->driver_version = texts[SMI_DRIVER_VERSION];
    smi_reading_finish(&row->reading);
    return row->index < GPU_LIMIT ? NULL : N_("its GPU's index is too high");
}

/* Scripts put dates and commands between the rows, and those are no damage. */
static bool next_row(struct smi_log *smi)
{
    struct smi_row *row = &smi->state.row;
    char *cells[COLUMN_LIMIT];
    for (char *line; (line = line_reader_next(&smi->log.lines));) {
        if (take_header(smi, line) || smi->state.column_count == 0)
            continue;
        if (strstr(line, "Unable to determine the device handle")) {
            *row = (struct smi_row){.complaint = text_hash(TEXT_HASH_SEED, line) | 1};
            smi->state.position++;
            return true;
        }
        size_t count = log_split(line, smi->state.separator, cells, COLUMN_LIMIT);
        bool is_whole = count == smi->state.column_count && (count == 1 || *cells[0] || *cells[1]);
        const char *damage =
            is_whole ? parse_row(smi, cells, row) : N_("it has another number of cells");
        if (damage && count > 0 && (is_whole || (count > 1 && is_digit(*cells[0]))))
            line_reader_skip(&smi->log.lines, damage);
        smi->state.position =
            smi->state.is_after_header ? 0 : smi->state.position + (!damage || is_whole);
        if (damage)
            continue;
        if (smi->round_gap_ns && row->time_ns - smi->state.row_ns >= smi->round_gap_ns)
            smi->state.position = 0;
        smi->state.row_ns = row->time_ns;
        row->complaint = 0;
        row->follows_header = smi->state.is_after_header;
        smi->state.is_after_header = false;
        return true;
    }
    return false;
}

static void add_row(struct smi_log *smi, const struct smi_row *row, int index)
{
    struct tick *tick = &smi->log.tick;
    struct device *device = log_feed_device(&smi->log, index);
    struct gpu_row *gpu = device ? ARRAY_PUSH(&tick->gpus) : NULL;
    if (!gpu)
        return;
    if (!*device->backend) {
        TEXT_COPY(device->backend, "nvidia");
        TEXT_COPY(device->driver, "nvidia");
        TEXT_COPY(device->name, row->name ? row->name : "");
        TEXT_COPY(device->driver_version, row->driver_version ? row->driver_version : "");
    }
    device->origins[GPU_UTIL] =
        is_present(row->reading.values[GPU_UTIL]) ? &load_origin : device->origins[GPU_UTIL];
    *gpu = (struct gpu_row){device, index, device->name,
                            .status = presence_name(row->reading.is_lost ? ABSENT_LOST : PRESENT)};
    if (!row->reading.is_lost)
        memcpy(gpu->values, row->reading.values, sizeof gpu->values);
    for (size_t i = 0; i < row->reading.sensor_count; i++)
        if (ARRAY_APPEND(&tick->sensors, &row->reading.sensors[i]))
            tick->sensors.items[tick->sensors.count - 1].gpu_index = index;
}

/* nvidia-smi names a lost card by its address, which the rows need not have. */
static void add_lost_rows(struct smi_log *smi, uint64_t seen)
{
    static const struct smi_row lost = {.reading.is_lost = true};
    for (size_t i = 0; i < smi->log.info.devices.count; i++)
        if (!(seen >> smi->log.info.devices.items[i].index & 1))
            add_row(smi, &lost, smi->log.info.devices.items[i].index);
}

/* A round ends where a GPU comes again. */
static bool read_tick(struct log_feed *log)
{
    struct smi_log *smi = (struct smi_log *)log;
    const struct smi_row *row = &smi->state.row;
    uint64_t seen = 0, complaint = 0;
    log->tick.monotonic_ns =
        log->past.last_ns ? log->past.last_ns + log->info.interval_ns : log->changed_ns;
    for (; smi->state.has_row || (smi->state.has_row = next_row(smi)); smi->state.has_row = false) {
        int index = row->index >= 0 ? row->index : smi->state.position % smi->gpus_in_round;
        if (row->complaint ? row->complaint == complaint : seen >> index & 1)
            break;
        complaint = complaint ? complaint : row->complaint;
        if (row->complaint)
            continue;
        log->tick.monotonic_ns = !seen && row->time_ns ? row->time_ns : log->tick.monotonic_ns;
        seen |= UINT64_C(1) << index;
        add_row(smi, row, index);
    }
    if (complaint)
        add_lost_rows(smi, seen);
    return seen || complaint;
}

static void restart(struct log_feed *log)
{
    memset(&((struct smi_log *)log)->state, 0, sizeof((struct smi_log *)log)->state);
}

struct surveyed_row {
    int64_t time_ns;
    bool follows_header;
};

/* The rows of a round are read within moments, or have a header before them. */
static bool is_round(const struct surveyed_row *first, const struct surveyed_row *next,
                     bool is_at_start)
{
    int64_t length_ns = next[-1].time_ns - first->time_ns;
    return !next->time_ns ? next->follows_header && first->follows_header
                          : next->time_ns - next[-1].time_ns > 2 * length_ns &&
                                (is_at_start || first->time_ns - first[-1].time_ns > 2 * length_ns);
}

/* A round that has lost a row does not hide those after it. */
static bool has_rounds_of(const struct surveyed_row *rows, size_t count, size_t size)
{
    size_t rounds = 0, first = 0;
    while (first + size < count) {
        bool fits = is_round(&rows[first], &rows[first + size], first == 0);
        rounds += fits;
        first += fits ? size : 1;
    }
    return rounds >= (rows->time_ns || size <= 8 ? 1 : 2) && 10 * rounds * size >= 8 * first;
}

static size_t survey_rows(struct smi_log *smi, struct surveyed_row rows[SURVEYED_ROWS])
{
    size_t count = 0;
    log_feed_rewind(&smi->log);
    while (count < SURVEYED_ROWS && next_row(smi)) {
        const struct smi_row *row = &smi->state.row;
        if (row->complaint)
            continue;
        smi->log.info.log_limits.lacks_indexes = row->index < 0;
        rows[count++] = (struct surveyed_row){row->time_ns, row->follows_header};
    }
    return count;
}

static void survey(struct smi_log *smi)
{
    struct log_feed *log = &smi->log;
    struct surveyed_row rows[SURVEYED_ROWS];
    double gaps_ns[SURVEYED_ROWS];
    size_t count = survey_rows(smi, rows), size = 1;
    /* A spreadsheet may have cut the times to minutes. */
    smi->ignores_times = count == 0;
    count = count ? count : survey_rows(smi, rows);
    log->info.log_limits.lacks_times = count > 0 && !rows->time_ns;
    for (size += count > 0 && rows->time_ns;
         count > 0 && size <= GPU_LIMIT && !has_rounds_of(rows, count, size);)
        size++;
    smi->gpus_in_round = size <= GPU_LIMIT && count > 0 ? (int)size : 1;
    log->info.interval_ns = NS_PER_S;
    log_feed_rewind(log);
    for (count = 0; count < SURVEYED_ROWS / 8 && (tick_clear(&log->tick), read_tick(log));
         log->past.last_ns = log->tick.monotonic_ns)
        if (log->past.last_ns && log->tick.monotonic_ns > log->past.last_ns)
            gaps_ns[count++] = (double)(log->tick.monotonic_ns - log->past.last_ns);
        else if (log->lines.line_number > 100 * SURVEYED_ROWS)
            break;
    log->info.interval_ns = count ? (int64_t)MIN(lower_median(gaps_ns, count), 86400e9) : NS_PER_S;
    smi->round_gap_ns = log->info.log_limits.lacks_times ? 0 : log->info.interval_ns / 2;
    log_feed_rewind(log);
}

struct feed *smi_log_open(const char *path, enum format format, struct error *error)
{
    struct smi_log *smi = (struct smi_log *)log_feed_open(sizeof *smi, path, format, error);
    if (!smi)
        return NULL;
    smi->log.read_tick = read_tick;
    smi->log.restart = restart;
    survey(smi);
    return &smi->log.feed;
}
