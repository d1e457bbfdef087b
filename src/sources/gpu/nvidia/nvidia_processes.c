#include "sources/gpu/nvidia/nvidia_processes.h"

#include <limits.h>

#include "model/filter.h"
#include "sources/gpu/nvidia/nvidia_card.h"

enum {
    FIRST_CAPACITY = 64,
    PROCESS_LIMIT = 65536,
    ROOM_PER_ROW = 64, /* twice the longest row that any driver has written */
    SHORTEST_ROW = 16,
    UNWRITTEN = 0x5a,
    HIGHEST_INSTANCE = 255,
};

static struct nvml_process row_at(const struct buffer *rows, size_t row_size, unsigned index)
{
    struct nvml_process row = {.gpu_instance = UINT_MAX, .compute_instance = UINT_MAX};
    memcpy(&row, rows->data + index * row_size, MIN(row_size, sizeof row));
    return row;
}

static bool is_plausible(struct nvml_process row)
{
    return row.pid > 0 && row.pid <= PID_LIMIT &&
           (row.used_bytes < 1ULL << 50 || row.used_bytes == ULLONG_MAX);
}

/* Drivers have changed the row's size under one symbol. How far they wrote gives the real one. */
static size_t find_row_size(const struct buffer *rows, size_t promised, unsigned count)
{
    size_t written = MIN(rows->length, (size_t)count * ROOM_PER_ROW);
    while (written > 0 && rows->data[written - 1] == UNWRITTEN)
        written--;
    bool is_as_promised = count == 0 || written >= (count - 1) * promised + SHORTEST_ROW;
    for (unsigned i = 0; i < count && is_as_promised; i++)
        is_as_promised = is_plausible(row_at(rows, promised, i));
    if (is_as_promised)
        return promised;

    size_t size = SHORTEST_ROW;
    while (size * count < written)
        size += sizeof(unsigned long long);
    return size < ROOM_PER_ROW ? size : promised;
}

static enum nvml_result fetch(struct buffer *rows, nvml_list_query *query, nvml_device device,
                              unsigned *count)
{
    size_t capacity = MAX(FIRST_CAPACITY, rows->length / ROOM_PER_ROW);
    for (int tries = 0; tries < 4 && capacity <= PROCESS_LIMIT; tries++) {
        buffer_clear(rows);
        if (!buffer_reserve(rows, capacity * ROOM_PER_ROW))
            break;
        rows->length = capacity * ROOM_PER_ROW;
        memset(rows->data, UNWRITTEN, rows->length);
        *count = (unsigned)capacity;
        enum nvml_result result =
            query ? query(device, count, (void *)rows->data) : NVML_FUNCTION_NOT_FOUND;
        if (result != NVML_INSUFFICIENT_SIZE && (result != NVML_OK || *count <= capacity))
            return result;
        /* More may start before the next call. */
        capacity = MAX(*count, capacity) + (size_t)FIRST_CAPACITY;
    }
    return NVML_INSUFFICIENT_SIZE;
}

/* A process with both kinds of context is in two lists, each time with all its memory. */
static void merge(struct gpu_reading *reading, struct nvml_process row, bool graphics,
                  struct value instance)
{
    if (!is_present(instance) && reading->device.mig_enabled &&
        row.gpu_instance <= HIGHEST_INSTANCE)
        instance = measured(row.gpu_instance);

    struct gpu_process *process = NULL;
    ARRAY_EACH (known, &reading->processes)
        if (known->pid == (int)row.pid && known->mig_instance.number == instance.number)
            process = known;
    if (!process)
        process = ARRAY_PUSH(&reading->processes);
    if (!process)
        return;

    process->pid = (int)row.pid;
    process->has_host_pid = true;
    process->mig_instance = instance;
    process->graphics |= graphics;
    process->compute |= !graphics;
    if (row.used_bytes != ULLONG_MAX)
        process->vram_mib =
            measured(MAX((double)row.used_bytes / BYTES_PER_MIB, process->vram_mib.number));
}

/* A kind of list that the card does not have is no failure: a Tesla has no graphics. */
static bool is_lacking(enum nvml_result result)
{
    return result == NVML_NOT_SUPPORTED || result == NVML_FUNCTION_NOT_FOUND;
}

enum nvml_result nvidia_processes_read(struct nvidia_process_lists *lists, const struct nvml *nvml,
                                       nvml_device device, struct value mig_instance,
                                       struct gpu_reading *reading)
{
    enum nvml_result overall = NVML_NOT_SUPPORTED;
    for (int id = 0; id < NVML_LIST_COUNT; id++) {
        if (id == NVML_MPS_LIST && lists->has_no_mps)
            continue;
        unsigned count;
        const struct nvml_process_list *list = &nvml->lists[id];
        enum nvml_result result = fetch(&lists->rows, list->query, device, &count);
        if (is_lacking(result) && list->newest_query && list->newest_query != list->query)
            result = fetch(&lists->rows, list->newest_query, device, &count);
        if (nvml_presence(result) == ABSENT_LOST)
            return result;
        if (id == NVML_MPS_LIST)
            lists->has_no_mps = is_lacking(result);
        else if (!is_lacking(result) && (overall == NVML_OK || is_lacking(overall)))
            overall = result;
        if (result != NVML_OK)
            continue;

        size_t row_size = find_row_size(&lists->rows, list->row_size, count);
        for (unsigned i = 0; i < count; i++) {
            struct nvml_process row = row_at(&lists->rows, row_size, i);
            if (is_plausible(row))
                merge(reading, row, id == NVML_GRAPHICS_LIST, mig_instance);
        }
    }
    return overall;
}

/* How busy each process keeps an NVIDIA card, from the samples that the driver has taken. */

enum {
    FIRST_ROOM = 128,
    SAMPLE_LIMIT = 65536,
};

typedef ARRAY(struct nvml_process_sample) sample_list;

static enum nvml_result fetch_samples(const struct nvidia *nvidia, sample_list *samples)
{
    size_t room = FIRST_ROOM;
    for (int tries = 0; tries < 3 && room <= SAMPLE_LIMIT && ARRAY_RESERVE(samples, room);
         tries++) {
        unsigned count = (unsigned)room;
        memset(samples->items, 0, room * sizeof *samples->items);
        enum nvml_result result = NVML_CALL(nvidia->nvml, process_samples, nvidia->handle,
                                            samples->items, &count, nvidia->last_load_sample_us);
        if (result != NVML_INSUFFICIENT_SIZE) {
            samples->count = result == NVML_OK ? MIN(count, room) : 0;
            /* Only a process that did some work has a sample. */
            return result == NVML_NOT_FOUND ? NVML_OK : result;
        }
        room = MAX(count, room) + (size_t)FIRST_ROOM;
    }
    return NVML_INSUFFICIENT_SIZE;
}

static struct process_load *find(const struct nvidia *nvidia, int pid)
{
    ARRAY_EACH (load, &nvidia->process_loads)
        if (load->pid == pid)
            return load;
    return NULL;
}

static void add_sample(struct nvidia *nvidia, const struct nvml_process_sample *sample)
{
    struct process_load *load = find(nvidia, (int)sample->pid);
    if (sample->pid == 0 || sample->pid > PID_LIMIT ||
        (!load && !(load = ARRAY_PUSH(&nvidia->process_loads))))
        return;
    load->pid = (int)sample->pid;
    if (sample->time_us < 1ULL << 62)
        nvidia->last_load_sample_us = MAX(nvidia->last_load_sample_us, sample->time_us);
    if (sample->sm > 100)
        return;
    load->samples++;
    load->sm += sample->sm;
    load->encoder += sample->encoder <= 100 ? sample->encoder : 0;
    load->decoder += sample->decoder <= 100 ? sample->decoder : 0;
}

enum presence nvidia_read_process_load(void *state, struct gpu_reading *reading)
{
    struct nvidia *nvidia = state;
    sample_list samples = {0};
    enum nvml_result result =
        reading->device.mig_enabled ? NVML_NOT_SUPPORTED : fetch_samples(nvidia, &samples);
    nvidia->has_process_loads = result == NVML_OK;
    nvidia->process_loads.count = 0;
    ARRAY_EACH (sample, &samples)
        add_sample(nvidia, sample);
    ARRAY_FREE(&samples);
    return nvidia_outcome(result, reading);
}

/* In a container, some drivers list its ids, but sample by the host's. */
static bool are_samples_of_listed(const struct nvidia *nvidia, const struct gpu_reading *reading)
{
    ARRAY_EACH (load, &nvidia->process_loads) {
        bool is_listed = false;
        ARRAY_EACH (process, &reading->processes)
            is_listed |= process->pid == load->pid;
        if (is_listed)
            return true;
    }
    return nvidia->process_loads.count == 0;
}

void nvidia_apply_process_load(void *state, struct gpu_reading *reading)
{
    const struct nvidia *nvidia = state;
    bool unsampled_are_idle = nvidia->has_process_loads && are_samples_of_listed(nvidia, reading);
    ARRAY_EACH (process, &reading->processes) {
        const struct process_load *load = find(nvidia, process->pid);
        process->load = (struct engine_load){.is_known = unsampled_are_idle && !load};
        if (!load || load->samples == 0)
            continue;
        engine_load_add(&process->load, "sm", load->sm / load->samples);
        engine_load_add(&process->load, "enc", load->encoder / load->samples);
        engine_load_add(&process->load, "dec", load->decoder / load->samples);
    }
}
