#include "sources/gpu/backend.h"

const struct gpu_backend *const gpu_backends[] = {&nvidia_backend, &nouveau_backend,  &amd_backend,
                                                  &intel_backend,  &embedded_backend, NULL};

const struct gpu_backend *gpu_backend_named(const char *name)
{
    for (const struct gpu_backend *const *backend = gpu_backends; *backend; backend++)
        if (strcmp((*backend)->name, name) == 0)
            return *backend;
    return NULL;
}

const struct gpu_backend *gpu_backend_of_driver(const char *driver)
{
    for (const struct gpu_backend *const *backend = gpu_backends; *backend; backend++)
        for (size_t i = 0; i < COUNT_OF((*backend)->drivers) && (*backend)->drivers[i]; i++)
            if (strcmp((*backend)->drivers[i], driver) == 0)
                return *backend;
    return NULL;
}

enum process_source gpu_backend_processes(const struct gpu_backend *backend,
                                          const struct card *card)
{
    /* Of AMD's two drivers, the old one has no fdinfo. */
    return strcmp(card->driver, "radeon") == 0 ? PROCESSES_NONE : backend->processes;
}

void gpu_reading_set(struct gpu_reading *reading, enum gpu_metric metric, double number,
                     const struct origin *origin)
{
    reading->values[metric] = measured(number);
    reading->device.origins[metric] = origin;
}

void gpu_reading_offer(struct gpu_reading *reading, enum gpu_metric metric, struct value value,
                       const struct origin *origin)
{
    if (!is_present(reading->values[metric]) && is_present(value))
        gpu_reading_set(reading, metric, value.number, origin);
}

struct gpu_process *gpu_reading_process(struct gpu_reading *reading, int pid)
{
    ARRAY_EACH (process, &reading->processes)
        if (process->pid == pid)
            return process;
    struct gpu_process *process = ARRAY_PUSH(&reading->processes);
    if (process)
        process->pid = pid;
    return process;
}
