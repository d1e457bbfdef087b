#include "sources/gpu/card_reader.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

struct card_reader *card_reader_new(const struct gpu_backend *backend, const struct card *card,
                                    const struct roots *roots, struct gpu_request request)
{
    struct card_reader *reader = malloc(sizeof *reader);
    if (!reader)
        return NULL;
    *reader = (struct card_reader){
        .backend = backend, .card = *card, .roots = *roots, .request = request};
    reader->backend_state = backend->open(&reader->card, roots);
    if (!reader->backend_state) {
        free(reader);
        return NULL;
    }
    descriptor_sweep_join();
    struct device *device = &reader->reading.device;
    device->backend = backend->name;
    device->vendor = backend->vendor;
    snprintf(device->name, sizeof device->name, "%s GPU", backend->vendor);
    TEXT_COPY(device->pci_address, card->pci_address);
    TEXT_COPY(device->driver, card->driver);
    return reader;
}

void card_reader_free(void *state)
{
    struct card_reader *reader = state;
    reader->backend->close(reader->backend_state);
    ARRAY_FREE(&reader->reading.processes);
    process_names_free(&reader->names);
    drm_clients_free(&reader->clients);
    descriptor_sweep_leave();
    free(reader);
}

static void clear_values(struct gpu_reading *reading, enum presence reason)
{
    for (int metric = 0; metric < GPU_METRIC_COUNT; metric++)
        reading->values[metric] = absent(reason);
    reading->processes.count = 0;
    reading->process_status = reason;
}

static void derive_used_share(struct gpu_reading *reading)
{
    struct value total = reading->values[GPU_VRAM_TOTAL];
    struct value used = reading->values[GPU_VRAM_USED];
    if (is_present(total) && is_present(used) && total.number > 0)
        gpu_reading_set(reading, GPU_VRAM_USED_PCT, 100 * used.number / total.number,
                        reading->device.origins[GPU_VRAM_USED]);
}

/* A card that has fallen off the bus often stays listed, and only its reads fail. */
static void judge_silence(struct card_reader *reader)
{
    for (int metric = 0; metric < GPU_METRIC_COUNT; metric++) {
        if (is_present(reader->reading.values[metric])) {
            reader->has_answered = true;
            return;
        }
    }
    reader->reading.status = reader->has_answered ? ABSENT_LOST : ABSENT_UNSUPPORTED;
}

static void read_awake_card(struct card_reader *reader)
{
    enum process_source source = gpu_backend_processes(reader->backend, &reader->card);
    if (source == PROCESSES_AND_LOAD_FROM_FDINFO ||
        (source == PROCESSES_FROM_FDINFO && reader->request.processes))
        drm_clients_read(&reader->clients, &reader->card, &reader->roots, &reader->reading);
    reader->backend->read(reader->backend_state, reader->request, &reader->reading);
    if (!reader->request.processes) {
        reader->reading.processes.count = 0;
        reader->reading.process_status = ABSENT_UNSUPPORTED;
        reader->reading.is_list_partial = false;
    }
}

void card_reader_read(void *state)
{
    struct card_reader *reader = state;
    struct gpu_reading *reading = &reader->reading;
    if (!reader->finished_ns)
        card_name(&reader->card, reader->backend->vendor, reading->device.name);
    if (reading->status == ABSENT_LOST)
        reader->is_located = false;
    if (!reader->is_located && reading->device.pci_address[0]) {
        card_locate(&reader->card, reader->roots.sysfs, reading->device.pci_address);
        reader->is_located = true;
    }

    clear_values(reading, ABSENT_UNSUPPORTED);
    reading->detail = NULL;
    reading->status = card_is_asleep(&reader->card) ? ABSENT_ASLEEP : PRESENT;
    if (reading->status == PRESENT)
        read_awake_card(reader);

    if (reading->status == PRESENT) {
        derive_used_share(reading);
        if (reader->request.metrics && reading->processes.count == 0 && !reading->may_be_empty)
            judge_silence(reader);
    } else {
        clear_values(reading, reading->status);
    }
    process_names_update(&reader->names, reading, reader->roots.procfs, reader->backend,
                         reader->backend_state);
    reader->finished_ns = clock_now();
}
