/* The state of one NVIDIA card, and the fields that the files of its backend provide. */
#pragma once

#include "sources/gpu/backend.h"
#include "sources/gpu/nvidia/nvidia_processes.h"
#include "sources/gpu/nvidia/nvml_library.h"

enum {
    MIG_LIMIT = 32,
    XID_CODE_LIMIT = 64,
};

struct mig_instance {
    nvml_device handle;
    struct value gpu_instance;
};

/* Two samples of the performance counters, of the card or of one GPU instance. */
struct gpm_pair {
    struct value gpu_instance;
    nvml_gpm_sample older, newer;
    bool has_older;
};

struct process_load {
    int pid, samples;
    double sm, encoder, decoder; /* sums */
};

struct nvidia {
    const struct card *card;
    struct roots roots;
    const struct nvml *nvml;
    nvml_device handle;
    bool is_user; /* of the library */
    bool attached;
    bool has_let_go;
    bool had_module;
    bool needs_plain_start; /* of the driver, which does not spare cards that sleep */
    bool has_mig;
    bool power_is_averaged;
    struct mig_instance instances[MIG_LIMIT];
    uint64_t throttles_seen;
    struct value nvlink_count, slowdown_celsius, best_pcie_generation, best_pcie_width;

    struct nvidia_process_lists lists;
    ARRAY(struct process_load) process_loads;
    bool has_process_loads;
    unsigned long long last_load_sample_us;

    enum presence gpm_status; /* stale until it has been asked */
    struct gpm_pair gpm[MIG_LIMIT];

    enum presence xid_status; /* the same */
    nvml_event_set events;
    bool counts_xids;
    unsigned xid_total;
    struct {
        unsigned code, count;
    } xids[XID_CODE_LIMIT];
    struct {
        int fd; /* or -1 */
        bool was_tried;
        bool has_gap; /* NVML has not been listening since the place where it stands */
        uint64_t last_code, last_us;
    } log; /* the kernel's */
};

/* nvml_presence(), which also keeps the driver's word for a card that has gone. */
enum presence nvidia_outcome(enum nvml_result result, struct gpu_reading *reading);

/* Whether it is the first of the compute instances that share its GPU instance. */
bool nvidia_is_first_of_gpu_instance(const struct nvidia *nvidia, int position);

/* Each takes a `struct nvidia`. */
typedef enum presence nvidia_field(void *state, struct gpu_reading *reading);

/* nvidia_columns.c */
nvidia_field nvidia_read_load, nvidia_read_memory, nvidia_read_mig_memory, nvidia_read_temperature,
    nvidia_read_power, nvidia_read_clocks, nvidia_read_throttling;

/* nvidia_sensors.c */
nvidia_field nvidia_read_limits, nvidia_read_state, nvidia_read_energy, nvidia_read_fans,
    nvidia_read_video, nvidia_read_ecc, nvidia_read_pcie_link, nvidia_read_pcie_traffic,
    nvidia_read_nvlink_state, nvidia_read_nvlink_counters;
nvidia_field nvidia_read_gpm;
void nvidia_gpm_release(struct nvidia *nvidia);

/* nvidia_xids.c */
nvidia_field nvidia_read_xids;
void nvidia_xid_add_counts(struct nvidia *nvidia, struct gpu_reading *reading);
void nvidia_xid_release(struct nvidia *nvidia);
void nvidia_xid_close(struct nvidia *nvidia);

/* nvidia_processes.c */
nvidia_field nvidia_read_process_load;
void nvidia_apply_process_load(void *state, struct gpu_reading *reading);
