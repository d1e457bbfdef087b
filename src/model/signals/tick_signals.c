#include "model/signals/tick_signals.h"

#include <stdio.h>

#include "base/text.h"

/* An absent value makes a series null, so that the last reading of a lost card does not linger. */
static void update(struct signals *signals, const struct series_key *key, const char *help,
                   struct value value, double scale)
{
    struct series *known;
    if (is_present(value))
        signals_set_real(signals, signals_machine_series(signals, key, help), value.number * scale);
    else if ((known = signals_find(signals, key, ORIGIN_MACHINE)))
        known->has_value = false;
}

static void update_row(struct signals *signals, const struct table *table, const void *row,
                       struct series_key key)
{
    key.type = SERIES_GAUGE;
    for (const struct metric *metric = table->metrics; metric < table->metrics + table->count;
         metric++) {
        key.name = metric->signal;
        if (metric->signal)
            update(signals, &key, metric->help, metric_value(metric, row),
                   unit_signal_scale(metric->unit));
    }
}

static void update_sensor(struct signals *signals, const struct sensor_row *row,
                          struct series_key key)
{
    const struct quantity *quantity = quantity_named(row->quantity);
    double scale = unit_signal_scale(quantity->unit);
    if (row->label[0])
        series_key_tag(&key, "sensor", row->label);
    key.name = quantity->signal;
    key.type = quantity->is_counter ? SERIES_COUNTER : SERIES_GAUGE;
    update(signals, &key, quantity->help, row->value, scale);
    key.name = quantity->limit_signal;
    if (key.name)
        update(signals, &key, "The cap, maximum or critical value of its namesake", row->limit,
               scale);
}

static void update_process(struct signals *signals, const struct process_row *row,
                           struct series_key key)
{
    char pid[16], instance[16], rank[16];
    snprintf(pid, sizeof pid, "%d", row->pid);
    snprintf(instance, sizeof instance, "%d", (int)row->mig_instance.number);
    snprintf(rank, sizeof rank, "%d", (int)row->rank.number);
    const struct tag tags[] = {
        {"process.pid", pid},
        {"process.name", row->name},
        {"process.rank", is_present(row->rank) ? rank : ""},
        {"process.job", row->job},
        {"cgroup", row->cgroup},
        {"container.id", row->container},
        {"pod.uid", row->pod},
        {"device.mig_instance", is_present(row->mig_instance) ? instance : ""},
    };
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        if (*tags[i].value)
            series_key_tag(&key, tags[i].key, tags[i].value);
    update_row(signals, &tables[TABLE_PROCESSES], row, key);
}

static bool has_left(const struct series *series, const struct signals *signals)
{
    return series->origin == ORIGIN_MACHINE && series->updated_ns < signals->now_ns &&
           text_starts_with(series->name, "process_gpu_");
}

static double memory_of(const struct process_row *row)
{
    return row->vram_mib.number + row->gtt_mib.number;
}

static int compare_memory(const void *left, const void *right)
{
    const struct process_row *a = *(const struct process_row *const *)left;
    const struct process_row *b = *(const struct process_row *const *)right;
    return memory_of(a) != memory_of(b) ? COMPARE(memory_of(b), memory_of(a)) : COMPARE(a, b);
}

typedef ARRAY(const struct process_row *) process_picks;

static process_picks pick_processes(const struct tick *tick)
{
    process_picks picks = {0};
    ARRAY_EACH (row, &tick->processes)
        (void)ARRAY_ADD(&picks, row);
    if (picks.count > PROCESS_SERIES_LIMIT)
        ARRAY_SORT(&picks, compare_memory);
    picks.count = MIN(picks.count, PROCESS_SERIES_LIMIT);
    return picks;
}

void gpu_key_init(struct gpu_key *gpu, const struct device *device)
{
    gpu->key.tag_count = 0;
    snprintf(gpu->index, sizeof gpu->index, "%d", device->index);
    /* As NVML spells it: the domain has eight digits, and letters are capitals. */
    snprintf(gpu->bus_id, sizeof gpu->bus_id, "0000%s", device->pci_address);
    for (char *at = gpu->bus_id; *at; at++)
        *at = (char)(*at >= 'a' ? *at - 'a' + 'A' : *at);
    series_key_tag(&gpu->key, "device.index", gpu->index);
    if (device->pci_address[0])
        series_key_tag(&gpu->key, "device.bus_id", gpu->bus_id);
    if (device->uuid[0])
        series_key_tag(&gpu->key, "device.uuid", device->uuid);
}

static void update_gpu(struct signals *signals, const struct tick *tick, const struct gpu_row *row,
                       const process_picks *processes)
{
    const struct device *device = row->device;
    struct gpu_key tags;
    gpu_key_init(&tags, device);
    update_row(signals, &tables[TABLE_GPU], row, tags.key);
    ARRAY_EACH (sensor, &tick->sensors)
        if (sensor->gpu_index == row->index)
            update_sensor(signals, sensor, tags.key);
    ARRAY_EACH (process, processes)
        if ((*process)->gpu_index == row->index)
            update_process(signals, *process, tags.key);

    struct tag uuid = {"device.uuid", device->uuid[0] ? device->uuid : NULL};
    struct resource *resource = signals_resource(signals, "device", tags.key.tags[0], uuid);
    resource_describe(resource, "device.name", device->name);
    if (is_present(row->values[GPU_VRAM_TOTAL])) {
        char bytes[32];
        snprintf(bytes, sizeof bytes, "%.0f", row->values[GPU_VRAM_TOTAL].number * BYTES_PER_MIB);
        resource_describe(resource, "mem_total", bytes);
    }
}

static void warn_of(struct signals *signals, const struct tick_event *event)
{
    struct error text;
    int index = (int)event_get(event, "gpu_index").number;
    if (event->type == EVENT_GPU_LOST)
        error_set(&text, "GPU %d is lost", index);
    else if (event->type == EVENT_GPU_STALE)
        error_set(&text, "the driver of GPU %d has stopped answering", index);
    else if (event->type == EVENT_GPU_XID)
        error_set(&text, "XID error %d on GPU %d", (int)event_get(event, "xid").number, index);
    else
        return;
    signals_warn(signals, &text);
}

void tick_signals_update(struct signals *signals, const struct run_info *info,
                         const struct tick *tick)
{
    process_picks processes = pick_processes(tick);
    ARRAY_EACH (row, &tick->gpus)
        update_gpu(signals, tick, row, &processes);
    if (info->has_table[TABLE_PROCESSES]) {
        signals_remove(signals, has_left);
        update(signals, &(struct series_key){.name = "gpuwhy_unlisted_processes"},
               "Processes on a GPU that are past the limit, and have no series",
               measured((double)(tick->processes.count - processes.count)), 1);
    }
    ARRAY_FREE(&processes);
    ARRAY_EACH (row, &tick->system)
        update_row(signals, &tables[TABLE_SYSTEM], row, (struct series_key){0});
    ARRAY_EACH (row, &tick->disks)
        update_row(signals, &tables[TABLE_DISK], row,
                   (struct series_key){.tag_count = 1, .tags = {{"device", row->device}}});
    ARRAY_EACH (event, &tick->events)
        warn_of(signals, event);
    signals_resource(signals, "host", (struct tag){"host.name", info->host}, (struct tag){0});

    struct series_key dropped = {.name = "gpuwhy_dropped_series", .type = SERIES_COUNTER};
    if (signals->dropped_series > 0)
        signals_set_whole(
            signals,
            signals_machine_series(signals, &dropped,
                                   "Series that were refused or forgotten to bound memory"),
            signals->dropped_series);
}
