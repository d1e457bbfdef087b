#include "recording/logs/log_feed.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "recording/read/csv_cells.h"
#include "recording/read/csv_reader.h"

/* A game that froze wrote nothing meanwhile, whereas nvidia-smi was stopped and started again. */
static bool is_pause(struct log_feed *log, int64_t gap_ns)
{
    int64_t *interval_ns = &log->info.interval_ns;
    if (log->info.format == FORMAT_MANGOHUD)
        return false;
    /* It may have been started with another interval. */
    if (gap_ns > 0 && gap_ns <= 86400 * NS_PER_S && llabs(gap_ns - log->past.gap_ns) < gap_ns / 4 &&
        (gap_ns > 2 * *interval_ns || gap_ns < *interval_ns / 2))
        *interval_ns = gap_ns;
    return gap_ns > MAX(5 * *interval_ns, 5 * NS_PER_S / 2);
}

static const struct tick *next_tick(struct feed *feed)
{
    struct log_feed *log = (struct log_feed *)feed;
    struct tick *tick = &log->tick;
    uint64_t gpus = 0;
    tick_clear(tick);
    if (!log->read_tick(log))
        return NULL;
    ARRAY_EACH (gpu, &tick->gpus)
        gpus |= UINT64_C(1) << gpu->index;
    int64_t gap_ns = log->past.last_ns ? tick->monotonic_ns - log->past.last_ns : 0;
    tick->starts_run = !log->past.last_ns || gap_ns < 0 || is_pause(log, gap_ns);
    tick->elapsed_ns = tick->starts_run ? 0 : gap_ns;
    log->past.ticks++;
    log->past.steps_back += gap_ns < 0;
    /* If they are sorted by GPU, only the tick at the seam has two. */
    log->past.is_by_gpu |= gap_ns < 0 && !(gpus & log->past.gpus);
    log->past.gpus |= tick->gpus.count == 1 || log->past.ticks == 1 ? gpus : 0;
    log->past.gap_ns = gap_ns;
    log->past.last_ns = tick->monotonic_ns;
    return tick;
}

void log_feed_rewind(struct log_feed *log)
{
    line_reader_return(&log->lines, log->start);
    signals_free(&log->signals);
    signals_init(&log->signals);
    memset(&log->past, 0, sizeof log->past);
    log->restart(log);
}

static bool seek(struct feed *feed, int64_t epoch_ns, struct error *error)
{
    (void)epoch_ns;
    (void)error;
    log_feed_rewind((struct log_feed *)feed);
    return true;
}

static void position(const struct feed *feed, int64_t *done, int64_t *total)
{
    *done = line_reader_position(&((const struct log_feed *)feed)->lines);
    *total = ((const struct log_feed *)feed)->lines.file_size;
}

static bool finish(struct feed *feed, uint64_t *skipped_lines, enum wholeness *wholeness,
                   struct error *error)
{
    struct log_feed *log = (struct log_feed *)feed;
    struct error notice;
    if (line_reader_tell_damage(&log->lines, &notice))
        notice_add(&log->info.notices, &notice);
    *skipped_lines = log->lines.damage.count;
    /* A log ends when its tool is killed, so half a last line is no loss. */
    *wholeness = log->lines.was_cut && log->lines.gzip ? RUN_CUT_SHORT : RUN_WHOLE;
    if (log->past.is_by_gpu || 4 * log->past.steps_back > MAX(log->past.ticks, 8))
        return error_set(error,
                         "the rows of %s are not in the order of their times; sort them by those",
                         log->lines.path);
    return line_reader_check(&log->lines, error);
}

static void close_feed(struct feed *feed)
{
    struct log_feed *log = (struct log_feed *)feed;
    line_reader_close(&log->lines);
    tick_free(&log->tick);
    signals_free(&log->signals);
    ARRAY_FREE(&log->info.devices);
    ARRAY_FREE(&log->info.notices);
    free(log);
}

struct log_feed *log_feed_open(size_t size, const char *path, enum format format,
                               struct error *error)
{
    struct log_feed *log = calloc(1, size);
    struct stat status;
    if (!log) {
        error_out_of_memory(error);
        return NULL;
    }
    log->feed = (struct feed){&log->info, next_tick, close_feed, seek, NULL, position, finish};
    log->info = (struct run_info){format, .filter = &log->no_filter, .has_table[TABLE_GPU] = true};
    log->changed_ns =
        CLAMP(stat(path, &status) == 0 ? status.st_mtime : 0, 400 * 86400, INT32_MAX * INT64_C(2)) *
        NS_PER_S;
    signals_init(&log->signals);
    /* Rows point to the devices, which must therefore stay where they are. */
    if ((ARRAY_RESERVE(&log->info.devices, GPU_LIMIT) || error_out_of_memory(error)) &&
        line_reader_open(&log->lines, path, CSV_LINE_LIMIT, error)) {
        log->start = line_reader_mark(&log->lines);
        return log;
    }
    close_feed(&log->feed);
    return NULL;
}

struct device *log_feed_device(struct log_feed *log, int index)
{
    ARRAY_EACH (device, &log->info.devices)
        if (device->index == index)
            return device;
    return index < GPU_LIMIT &&
                   ARRAY_ADD(&log->info.devices, (struct device){.index = index, .vendor = ""})
               ? &log->info.devices.items[log->info.devices.count - 1]
               : NULL;
}

size_t log_split(char *line, char separator, char **cells, size_t limit)
{
    size_t count = 0;
    while (line && count < limit) {
        /* A spreadsheet quotes the space that nvidia-smi puts after each comma. */
        cells[count] = text_trim(csv_take_cell(&line, separator));
        count += separator != ' ' || *cells[count];
    }
    return count;
}

char log_separator(const char *line)
{
    const char *found = strpbrk(line, ",;\t");
    return (char)(found ? *found : ',');
}

bool log_number(char *cell, char separator, struct value *value)
{
    char *end = cell + strlen(cell);
    while (end > cell && !strchr("0123456789", end[-1]))
        end--;
    *value = absent(ABSENT_UNSUPPORTED);
    if (end == cell || *cell == '[')
        return *cell == '[' || csv_parse_number(cell, separator, value) == CELL_READ ||
               strstr(cell, "Not ");
    *end = '\0';
    return csv_parse_number(cell, (char)(separator == ' ' ? ',' : separator), value) == CELL_READ;
}
