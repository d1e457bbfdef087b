/* How busy each process keeps an NVIDIA card, from the samples that the driver has taken. */
#include "sources/gpu/nvidia/nvidia_card.h"

enum {
    FIRST_ROOM = 128,
    SAMPLE_LIMIT = 65536,
};

typedef ARRAY(struct nvml_process_sample) sample_list;

static enum nvml_result fetch(const struct nvidia *nvidia, sample_list *samples)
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
        reading->device.mig_enabled ? NVML_NOT_SUPPORTED : fetch(nvidia, &samples);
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
