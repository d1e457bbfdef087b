/* The state of one NVIDIA card, shared by the files of its backend. */
#pragma once

#include "sources/gpu/backend.h"
#include "sources/gpu/nvidia_processes.h"
#include "sources/gpu/nvml_library.h"

enum {
    MIG_LIMIT = 32
};

struct mig_instance {
    nvml_device handle;
    struct value gpu_instance;
};

struct nvidia {
    const struct card *card;
    struct roots roots;
    const struct nvml *nvml;
    nvml_device handle;
    bool attached;
    bool has_mig;
    bool power_is_averaged;
    struct mig_instance instances[MIG_LIMIT];
    struct nvidia_process_lists lists;
};

/* Reads the `vram_` metrics, from wherever this card has them. */
enum nvml_result nvidia_memory_read(const struct nvidia *nvidia, struct gpu_reading *reading);
