#include "sources/gpu/card_reader.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "sources/gpu/sysfs/card_name.h"

static enum presence read_clients(void *state, struct gpu_reading *reading)
{
    struct card_reader *reader = state;
    drm_clients_read(&reader->clients, &reader->card, &reader->roots, reading);
    return reading->is_list_partial && reading->processes.count == 0 ? ABSENT_DENIED : PRESENT;
}

static enum presence add_engines(void *state, struct gpu_reading *reading)
{
    (void)state;
    const struct engine_load *load = &reading->clients.load;
    struct origin origin = {"fdinfo of all clients", KIND_INTERVAL, 0, 0};
    if (reading->is_list_partial)
        origin = (struct origin){"fdinfo of the visible clients", KIND_ESTIMATE, 0, 0};
    for (size_t i = 0; i < load->count; i++)
        gpu_reading_sense(reading, SENSOR_ACTIVITY, load->engines[i].name,
                          measured(load->engines[i].percent), NO_LIMIT, origin);
    return PRESENT;
}

/* The sweep paces itself, and a new client has to show within two seconds. */
static const struct gpu_field fdinfo_fields[] = {
    {"processes", "/proc/PID/fdinfo", FIELD_PROCESS_LIST, read_clients, .longest_ms = 1000},
    {"engines", "/proc/PID/fdinfo", FIELD_SENSORS, add_engines, .period_ms = 1000,
     .longest_ms = NEVER_SLOWER},
    {0},
};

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
    bool has_fdinfo = gpu_backend_processes(backend, card) >= PROCESSES_FROM_FDINFO;
    if ((has_fdinfo && !fields_add(&reader->fields, fdinfo_fields, reader, 0)) ||
        !fields_add(&reader->fields, backend->fields, reader->backend_state,
                    backend->slow_period_ms)) {
        card_reader_free(reader);
        return NULL;
    }
    struct device *device = &reader->reading.device;
    TEXT_COPY(device->backend, backend->name);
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
    gpu_reading_free(&reader->reading);
    fields_free(&reader->fields);
    runtime_pm_free(&reader->pm);
    process_names_free(&reader->names);
    drm_clients_free(&reader->clients);
    descriptor_sweep_leave();
    free(reader);
}

static void clear_values(struct gpu_reading *reading, enum presence reason)
{
    for (int metric = 0; metric < GPU_METRIC_COUNT; metric++)
        reading->values[metric] = absent(reason);
    reading->repeated_ns = 0;
    reading->sensors.count = reading->processes.count = 0;
    reading->clients = (struct client_totals){0};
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

static void let_go(struct card_reader *reader)
{
    if (reader->backend->let_go)
        reader->backend->let_go(reader->backend_state);
}

static void read_awake_card(struct card_reader *reader)
{
    const struct gpu_backend *backend = reader->backend;
    struct gpu_reading *reading = &reader->reading;
    /* Whether an idle card may be left alone depends on who has it. */
    reading->request = reader->request;
    reading->request.processes |=
        backend->processes == PROCESSES_AND_LOAD_FROM_FDINFO || reader->pm.unused_since_ns;
    if (backend->begin)
        reading->status = backend->begin(reader->backend_state, reading);
    fields_read(&reader->fields, reading);
    if (reading->status == PRESENT && backend->finish)
        backend->finish(reader->backend_state, reading);
    if (reading->status != PRESENT)
        return;

    derive_used_share(reading);
    if (!backend->lets_card_sleep &&
        runtime_pm_begin_pause(&reader->pm, &reader->card, &reader->roots, reading))
        let_go(reader);
    if (!reader->request.processes) {
        reading->processes.count = 0;
        reading->process_status = ABSENT_UNSUPPORTED;
        reading->is_list_partial = false;
    }
    if (reader->request.metrics && reading->processes.count == 0 && !reading->may_be_empty)
        judge_silence(reader);
}

static enum presence state_of_card(struct card_reader *reader)
{
    if (card_is_asleep(&reader->card)) {
        runtime_pm_note_asleep(&reader->pm);
        return ABSENT_ASLEEP;
    }
    if (reader->reading.status == ABSENT_ASLEEP)
        reader->reading.woke_ns = clock_now();
    return runtime_pm_stays_paused(&reader->pm, &reader->card, &reader->roots) ? ABSENT_UNUSED
                                                                               : PRESENT;
}

void card_reader_read(void *state)
{
    struct card_reader *reader = state;
    struct gpu_reading *reading = &reader->reading;
    if (runtime_pm_stays_aside(&reader->pm, &reader->card, &reader->roots)) {
        int64_t now_ns = clock_now();
        reading->repeated_ns += now_ns - reader->finished_ns;
        reader->finished_ns = now_ns;
        return;
    }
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
    reading->status = state_of_card(reader);
    if (reading->status == PRESENT)
        read_awake_card(reader);
    if (reading->status != PRESENT && reading->status != ABSENT_UNSUPPORTED) {
        clear_values(reading, reading->status);
        fields_forget(&reader->fields);
    }
    if (reading->status == ABSENT_ASLEEP)
        let_go(reader);
    if (reader->backend->add_faults)
        reader->backend->add_faults(reader->backend_state, reading);
    process_names_update(&reader->names, reading, reader->roots.procfs, reader->backend,
                         reader->backend_state);
    if (reader->request.steps_aside && reader->backend->step_aside &&
        runtime_pm_steps_aside(&reader->pm, &reader->card, &reader->roots, reading)) {
        reader->backend->step_aside(reader->backend_state);
        fields_forget(&reader->fields);
    }
    reader->finished_ns = clock_now();
}
