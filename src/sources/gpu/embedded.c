/* The GPUs of ARM systems: Adreno, Mali and VideoCore. They have only fdinfo and devfreq. */
#include <stdio.h>

#include "sources/gpu/backend.h"

static const struct origin engines = {"fdinfo of visible clients, the busiest engine",
                                      KIND_INTERVAL, 0, 0};
static const struct origin frequency = {"devfreq cur_freq", KIND_INSTANT, 0, 0};

static void *embedded_open(const struct card *card, const struct roots *roots)
{
    (void)roots;
    return (void *)card;
}

static void embedded_close(void *state)
{
    (void)state;
}

static void embedded_read(void *state, struct gpu_request request, struct gpu_reading *reading)
{
    const struct card *card = state;
    char devfreq[PATH_MAX];
    snprintf(reading->device.name, sizeof reading->device.name, "%s GPU", card->driver);
    reading->device.unified_memory = true;
    reading->may_be_empty = true;
    if (!request.metrics)
        return;
    gpu_reading_offer(reading, GPU_UTIL, engine_load_peak(&reading->clients.load), &engines);
    gpu_reading_offer(reading, GPU_SM_CLOCK,
                      sensor_read(sensor_folder(card, "devfreq", devfreq), "cur_freq", 1e6, 20000),
                      &frequency);
}

const struct gpu_backend embedded_backend = {
    .name = "embedded",
    .vendor = "embedded",
    .drivers = {"msm", "msm_dpu", "msm_mdp", "adreno", "panfrost", "panthor", "v3d"},
    .processes = PROCESSES_AND_LOAD_FROM_FDINFO,
    .is_untried = true,
    .open = embedded_open,
    .close = embedded_close,
    .read = embedded_read,
};
