/* NVIDIA cards under the free driver. From Turing on it has no sensors, and never a load. */
#include "base/clock.h"
#include "base/scan.h"
#include "sources/gpu/backend.h"
#include "sources/gpu/vulkan_memory.h"

static const struct origin temperature = {"temp1_input", KIND_INSTANT, 0, 0};
static const struct origin power = {"power1_input", KIND_INSTANT, 0, 0};
static const struct origin heap = {"Vulkan, the largest device-local heap", KIND_INSTANT, 0, 0};
static const struct origin budget = {"VK_EXT_memory_budget", KIND_ESTIMATE, 0, 0};

/* NVK offers a process this much of the VRAM that is free. */
static const double budget_share = 0.9;

struct nouveau {
    const struct card *card;
    int64_t period_ns, next_ns;
    bool has_memory;
    struct vulkan_memory memory;
};

static void *nouveau_open(const struct card *card, const struct roots *roots)
{
    (void)roots;
    const char *wanted = getenv("MONITOR_NOUVEAU_MIN_MS");
    uint64_t period_ms;
    if (!wanted || !parse_unsigned(wanted, &period_ms))
        period_ms = 2000;
    struct nouveau *nouveau = malloc(sizeof *nouveau);
    if (nouveau)
        *nouveau = (struct nouveau){.card = card,
                                    .period_ns = (int64_t)MIN(period_ms, INT32_MAX) * NS_PER_MS};
    return nouveau;
}

static void nouveau_read(void *state, struct gpu_request request, struct gpu_reading *reading)
{
    struct nouveau *nouveau = state;
    char hwmon[PATH_MAX];
    if (!request.metrics)
        return;
    sensor_folder(nouveau->card, "hwmon", hwmon);
    gpu_reading_offer(reading, GPU_TEMP, sensor_read(hwmon, temperature.source, 1e3, 250),
                      &temperature);
    gpu_reading_offer(reading, GPU_POWER, sensor_read(hwmon, power.source, 1e6, 4000), &power);

    if (clock_now() >= nouveau->next_ns) {
        nouveau->next_ns = clock_now() + nouveau->period_ns;
        nouveau->has_memory = vulkan_memory_read(nouveau->card->pci_address, &nouveau->memory);
    }
    if (!nouveau->has_memory)
        return;
    double free_mib = MIN(nouveau->memory.budget_mib / budget_share, nouveau->memory.size_mib);
    gpu_reading_set(reading, GPU_VRAM_TOTAL, nouveau->memory.size_mib, &heap);
    gpu_reading_set(reading, GPU_VRAM_FREE, free_mib, &budget);
    gpu_reading_set(reading, GPU_VRAM_USED, nouveau->memory.size_mib - free_mib, &budget);
}

const struct gpu_backend nouveau_backend = {
    .name = "nouveau",
    .vendor = "NVIDIA",
    .drivers = {"nouveau"},
    .is_untried = true,
    .open = nouveau_open,
    .close = free,
    .read = nouveau_read,
};
