#include "recording/write/event_lines.h"

#include <time.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "model/row_json.h"
#include "recording/format.h"
#include "recording/write/csv_row.h"

static void begin_line(struct buffer *out, const char *type, int64_t epoch_ns)
{
    char timestamp[TIMESTAMP_SIZE];
    clock_format_local(epoch_ns, timestamp);
    json_begin_object(out, NULL);
    json_string(out, "type", type);
    json_integer(out, "time_ns", epoch_ns);
    json_string(out, "timestamp", timestamp);
}

static void end_line(struct buffer *out)
{
    json_end_object(out);
    buffer_char(out, '\n');
}

static void append_zone(struct buffer *out, int64_t epoch_ns)
{
    time_t seconds = (time_t)(epoch_ns / NS_PER_S);
    struct tm local = {0};
    localtime_r(&seconds, &local);
    json_string(out, "zone", local.tm_zone);
    json_integer(out, "utc_offset_s", local.tm_gmtoff);
}

static void append_lists(struct buffer *out, const struct run_info *info)
{
    json_begin_array(out, "tables");
    for (int table = 0; table < TABLE_COUNT; table++)
        if (info->has_table[table])
            json_string(out, NULL, tables[table].name);
    json_end_array(out);

    json_begin_array(out, "devices");
    ARRAY_EACH (device, &info->devices) {
        json_begin_object(out, NULL);
        device_json_members(out, device);
        json_end_object(out);
    }
    json_end_array(out);

    json_begin_array(out, "disks");
    ARRAY_EACH (disk, &info->disks)
        json_string(out, NULL, disk->text);
    json_end_array(out);

    json_begin_array(out, "targets");
    ARRAY_EACH (pid, &info->targets)
        json_integer(out, NULL, *pid);
    json_end_array(out);

    json_begin_array(out, "notices");
    ARRAY_EACH (notice, &info->notices)
        json_string(out, NULL, notice->english);
    json_end_array(out);
}

void event_line_header(struct buffer *out, const struct run_info *info)
{
    int64_t epoch_ns = info->start_ns + info->anchor_ns;
    begin_line(out, "header", epoch_ns);
    json_integer(out, "format_version", FORMAT_VERSION);
    json_string(out, "gpuwhy_version", GPUWHY_VERSION);
    json_string(out, "host", info->host);
    json_string(out, "kernel", info->kernel);
    json_integer(out, "cpus", info->cpu_count);
    append_zone(out, epoch_ns);
    json_integer(out, "anchor_ns", info->anchor_ns);
    json_integer(out, "interval_ms", info->interval_ns / NS_PER_MS);
    json_string(out, "filter", text_or_null(filter_as_typed(info->filter)));
    json_string(out, "command", info->command_line);
    json_string(out, "progress", info->progress);
    if (info->watches_machine)
        json_string(out, "subject", "machine");
    json_boolean(out, "continued", info->is_continued);
    if (info->rank.launch[0]) {
        json_integer(out, "rank", info->rank.number);
        json_string(out, "launch", info->rank.launch);
    }
    append_lists(out, info);
    end_line(out);
}

void event_line(struct buffer *out, int64_t epoch_ns, const struct tick_event *event)
{
    begin_line(out, event_type_name(event->type), epoch_ns);
    if (event->device)
        device_json_members(out, event->device);
    event_json_fields(out, event);
    end_line(out);
}

void event_line_name(struct buffer *out, int64_t epoch_ns, const struct table *table,
                     const struct metric *column, const void *row)
{
    begin_line(out, "name", epoch_ns);
    json_string(out, "table", table->name);
    json_string(out, "column", column->name);
    for (const struct metric *id = table->metrics; id < column; id++)
        if (id->type == CELL_ID)
            json_integer(out, id->name, metric_id(id, row));

    struct buffer cell = {0};
    csv_append_text(&cell, metric_text(column, row));
    json_string(out, "cell", buffer_string(&cell));
    buffer_free(&cell);
    json_exact_string(out, "name", metric_text(column, row));
    end_line(out);
}

void event_line_mended(struct buffer *out, int64_t epoch_ns, const char *file_name, int64_t offset)
{
    begin_line(out, "mended", epoch_ns);
    json_string(out, "file", file_name);
    json_integer(out, "offset", offset);
    end_line(out);
}

void event_line_warning(struct buffer *out, int64_t epoch_ns, const char *message, bool is_of_loss)
{
    begin_line(out, "warning", epoch_ns);
    json_string(out, "message", message);
    if (is_of_loss)
        json_boolean(out, "loss", true);
    end_line(out);
}

void event_line_limit(struct buffer *out, int64_t epoch_ns, const char *keeps, const char *message)
{
    begin_line(out, "limit", epoch_ns);
    json_string(out, "keeps", keeps);
    json_string(out, "message", message);
    end_line(out);
}

void event_line_end(struct buffer *out, int64_t epoch_ns, int64_t ticks, int64_t own_cpu_ns)
{
    begin_line(out, "end", epoch_ns);
    json_integer(out, "ticks", ticks);
    json_integer(out, "own_cpu_ns", own_cpu_ns);
    end_line(out);
}
