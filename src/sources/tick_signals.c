#include "sources/tick_signals.h"

#include <stdio.h>

/* An absent value makes a gauge null, so that the last reading of a lost card does not linger. */
static void update_row(struct signals *signals, const struct table *table, const void *row,
                       struct series_key key)
{
    key.type = SERIES_GAUGE;
    for (const struct metric *metric = table->metrics; metric < table->metrics + table->count;
         metric++) {
        if (!metric->signal)
            continue;
        key.name = metric->signal;
        struct value value = metric_value(metric, row);
        struct series *known = signals_find(signals, &key, ORIGIN_MACHINE);
        if (is_present(value))
            signals_set_real(signals, signals_machine_series(signals, &key, metric->help),
                             value.number * metric_signal_scale(metric));
        else if (known)
            known->has_value = false;
    }
}

static void update_gpu(struct signals *signals, const struct gpu_row *row)
{
    const struct device *device = row->device;
    char index[16];
    char bus_id[PCI_ADDRESS_SIZE + 4];
    struct series_key key = {0};
    snprintf(index, sizeof index, "%d", row->index);
    /* As NVML spells it: the domain has eight digits, and letters are capitals. */
    snprintf(bus_id, sizeof bus_id, "0000%s", device->pci_address);
    for (char *at = bus_id; *at; at++)
        *at = (char)(*at >= 'a' ? *at - 'a' + 'A' : *at);
    series_key_tag(&key, "device.index", index);
    if (device->pci_address[0])
        series_key_tag(&key, "device.bus_id", bus_id);
    if (device->uuid[0])
        series_key_tag(&key, "device.uuid", device->uuid);
    update_row(signals, &tables[TABLE_GPU], row, key);

    struct tag uuid = {"device.uuid", device->uuid[0] ? device->uuid : NULL};
    struct resource *resource = signals_resource(signals, "device", key.tags[0], uuid);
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
    else
        return;
    signals_warn(signals, &text);
}

void tick_signals_update(struct signals *signals, const struct run_info *info,
                         const struct tick *tick)
{
    ARRAY_EACH (row, &tick->gpus)
        update_gpu(signals, row);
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
