/* What only some NVIDIA cards have: limits, fans, video engines, ECC and links. */

#include <stdio.h>

#include "base/text.h"
#include "sources/gpu/nvidia/nvidia_card.h"

/* Several calls that make one field. After one finds the card gone, no other is made. */
struct visit {
    struct nvidia *nvidia;
    struct gpu_reading *reading;
    enum presence status;
    unsigned number; /* where a call puts its answer */
    unsigned long long wide;
};

static struct value outcome(struct visit *visit, enum nvml_result result, double number,
                            double highest)
{
    enum presence presence = nvidia_outcome(result, visit->reading);
    if (presence == ABSENT_LOST || presence == ABSENT_DENIED)
        visit->status = presence;
    return presence == PRESENT && number <= highest ? measured(number) : absent(ABSENT_UNSUPPORTED);
}

static struct value narrow(struct visit *visit, enum nvml_result result, double divisor,
                           double highest)
{
    return outcome(visit, result, visit->number / divisor, highest);
}

static struct value wide(struct visit *visit, enum nvml_result result, double divisor)
{
    return outcome(visit, result, (double)visit->wide / divisor, 0x1p62 / divisor);
}

#define VISIT(state, reading) (&(struct visit){state, reading, PRESENT, 0, 0})
#define CALL(visit, function, ...)  \
    ((visit)->status == ABSENT_LOST \
         ? NVML_GPU_IS_LOST         \
         : NVML_CALL((visit)->nvidia->nvml, function, (visit)->nvidia->handle, __VA_ARGS__))

static void sense(const struct visit *visit, enum quantity_id quantity, const char *label,
                  struct value value, const char *source)
{
    gpu_reading_sense(visit->reading, quantity, label, value, NO_LIMIT, INSTANT_FROM(source));
}

static struct value number_in(const struct nvml_field *field)
{
    if (field->result != NVML_OK)
        return absent(ABSENT_UNSUPPORTED);
    if (field->type == NVML_UNSIGNED && field->value.narrow != UINT32_MAX)
        return measured(field->value.narrow);
    if (field->type == NVML_UNSIGNED_WIDE && field->value.wide < 1ULL << 62)
        return measured((double)field->value.wide);
    return absent(ABSENT_UNSUPPORTED);
}

static bool fetch_fields(struct visit *visit, struct nvml_field *fields, int count)
{
    return is_present(outcome(visit, CALL(visit, fields, count, fields), 0, 0));
}

static struct value fetch_field(struct visit *visit, unsigned id)
{
    struct nvml_field field = {.id = id};
    return fetch_fields(visit, &field, 1) ? number_in(&field) : absent(ABSENT_UNSUPPORTED);
}

enum presence nvidia_read_limits(void *state, struct gpu_reading *reading)
{
    struct visit *visit = VISIT(state, reading);
    unsigned *answer = &visit->number;
    sense(visit, SENSOR_POWER_LIMIT, "",
          narrow(visit, CALL(visit, power_limit, answer), 1e3, 20000),
          "nvmlDeviceGetEnforcedPowerLimit");
    sense(visit, SENSOR_DEFAULT_POWER_LIMIT, "",
          narrow(visit, CALL(visit, default_power_limit, answer), 1e3, 20000),
          "nvmlDeviceGetPowerManagementDefaultLimit");
    sense(visit, SENSOR_MAX_SM_CLOCK, "",
          narrow(visit, CALL(visit, highest_clock, NVML_SM_CLOCK, answer), 1, 60000),
          "nvmlDeviceGetMaxClockInfo");
    sense(visit, SENSOR_MAX_MEM_CLOCK, "",
          narrow(visit, CALL(visit, highest_clock, NVML_MEMORY_CLOCK, answer), 1, 60000),
          "nvmlDeviceGetMaxClockInfo");
    visit->nvidia->slowdown_celsius =
        narrow(visit, CALL(visit, temperature_threshold, NVML_SLOWDOWN_THRESHOLD, answer), 1, 250);
    return visit->status;
}

enum presence nvidia_read_state(void *state, struct gpu_reading *reading)
{
    struct visit *visit = VISIT(state, reading);
    if (is_present(reading->values[GPU_TEMP]))
        gpu_reading_sense(reading, SENSOR_TEMPERATURE, "core", reading->values[GPU_TEMP],
                          visit->nvidia->slowdown_celsius, *reading->device.origins[GPU_TEMP]);
    struct value memory = fetch_field(visit, NVML_MEMORY_TEMPERATURE);
    if (memory.number > 0 && memory.number <= 250)
        sense(visit, SENSOR_TEMPERATURE, "mem", memory, "NVML_FI_DEV_MEMORY_TEMP");
    sense(visit, SENSOR_PERFORMANCE_STATE, "",
          narrow(visit, CALL(visit, performance_state, &visit->number), 1, 15),
          "nvmlDeviceGetPerformanceState");
    return visit->status;
}

enum presence nvidia_read_energy(void *state, struct gpu_reading *reading)
{
    struct visit *visit = VISIT(state, reading);
    sense(visit, SENSOR_ENERGY, "", wide(visit, CALL(visit, energy, &visit->wide), 1e3),
          "nvmlDeviceGetTotalEnergyConsumption");
    return visit->status;
}

enum presence nvidia_read_fans(void *state, struct gpu_reading *reading)
{
    struct visit *visit = VISIT(state, reading);
    struct value count = narrow(visit, CALL(visit, fan_count, &visit->number), 1, 16);
    for (unsigned fan = 0; fan < count.number; fan++) {
        char label[16];
        snprintf(label, sizeof label, "fan%u", fan);
        sense(visit, SENSOR_FAN_DUTY, label,
              narrow(visit, CALL(visit, one_fan, fan, &visit->number), 1, 200),
              "nvmlDeviceGetFanSpeed_v2");
    }
    if (!gpu_reading_sensor(reading, SENSOR_FAN_DUTY, NULL))
        sense(visit, SENSOR_FAN_DUTY, "fan0",
              narrow(visit, CALL(visit, fan, &visit->number), 1, 200), "nvmlDeviceGetFanSpeed");
    return visit->status;
}

enum presence nvidia_read_video(void *state, struct gpu_reading *reading)
{
    struct visit *visit = VISIT(state, reading);
    unsigned period_us;
    gpu_reading_sense(reading, SENSOR_ACTIVITY, "enc",
                      narrow(visit, CALL(visit, encoder, &visit->number, &period_us), 1, 100),
                      NO_LIMIT,
                      (struct origin){"nvmlDeviceGetEncoderUtilization", KIND_AVERAGE, 0, 0});
    gpu_reading_sense(reading, SENSOR_ACTIVITY, "dec",
                      narrow(visit, CALL(visit, decoder, &visit->number, &period_us), 1, 100),
                      NO_LIMIT,
                      (struct origin){"nvmlDeviceGetDecoderUtilization", KIND_AVERAGE, 0, 0});
    return visit->status;
}

enum presence nvidia_read_ecc(void *state, struct gpu_reading *reading)
{
    static const struct {
        enum quantity_id quantity;
        unsigned error, counter;
    } counts[] = {
        {SENSOR_ECC_CORRECTED, NVML_CORRECTED, NVML_SINCE_LOAD},
        {SENSOR_ECC_UNCORRECTED, NVML_UNCORRECTED, NVML_SINCE_LOAD},
        {SENSOR_ECC_CORRECTED_EVER, NVML_CORRECTED, NVML_EVER},
        {SENSOR_ECC_UNCORRECTED_EVER, NVML_UNCORRECTED, NVML_EVER},
    };
    struct visit *visit = VISIT(state, reading);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        sense(visit, counts[i].quantity, "",
              wide(visit, CALL(visit, ecc, counts[i].error, counts[i].counter, &visit->wide), 1),
              "nvmlDeviceGetTotalEccErrors");
    return visit->status;
}

enum presence nvidia_read_pcie_link(void *state, struct gpu_reading *reading)
{
    struct visit *visit = VISIT(state, reading);
    unsigned *answer = &visit->number;
    /* Such a chip is not on PCIe, although its driver claims one lane of the first generation. */
    if (reading->device.unified_memory)
        return ABSENT_UNSUPPORTED;
    struct value generation = narrow(visit, CALL(visit, pcie_generation, answer), 1, 16);
    struct value width = narrow(visit, CALL(visit, pcie_width, answer), 1, 32);
    struct nvidia *card = visit->nvidia;
    if (!is_present(card->best_pcie_generation) || !is_present(card->best_pcie_width)) {
        card->best_pcie_generation =
            narrow(visit, CALL(visit, pcie_best_generation, answer), 1, 16);
        card->best_pcie_width = narrow(visit, CALL(visit, pcie_best_width, answer), 1, 32);
    }
    gpu_reading_sense(reading, SENSOR_PCIE_GENERATION, "", generation, card->best_pcie_generation,
                      INSTANT_FROM("nvmlDeviceGetCurrPcieLinkGeneration"));
    gpu_reading_sense(reading, SENSOR_PCIE_WIDTH, "", width, card->best_pcie_width,
                      INSTANT_FROM("nvmlDeviceGetCurrPcieLinkWidth"));
    sense(visit, SENSOR_PCIE_REPLAYS, "",
          narrow(visit, CALL(visit, pcie_replays, answer), 1, UINT32_MAX - 1),
          "nvmlDeviceGetPcieReplayCounter");
    return visit->status;
}

enum presence nvidia_read_pcie_traffic(void *state, struct gpu_reading *reading)
{
    static const struct origin origin = {"nvmlDeviceGetPcieThroughput", KIND_AVERAGE, 20, 20};
    struct visit *visit = VISIT(state, reading);
    /* Each call waits out its 20 ms, so it is spared where the performance counters have it. */
    if (reading->device.unified_memory || gpu_reading_sensor(reading, SENSOR_PCIE_TX, NULL))
        return ABSENT_UNSUPPORTED;
    for (unsigned direction = NVML_PCIE_TX; direction <= NVML_PCIE_RX; direction++)
        gpu_reading_sense(
            reading, direction == NVML_PCIE_TX ? SENSOR_PCIE_TX : SENSOR_PCIE_RX, "",
            narrow(visit, CALL(visit, pcie_throughput, direction, &visit->number), 1, 1e9),
            NO_LIMIT, origin);
    return visit->status;
}

enum presence nvidia_read_nvlink_state(void *state, struct gpu_reading *reading)
{
    struct visit *visit = VISIT(state, reading);
    struct value count = visit->nvidia->nvlink_count = fetch_field(visit, NVML_NVLINK_COUNT);
    if (count.number < 1 || count.number > 64)
        return visit->status;
    struct value active = absent(ABSENT_UNSUPPORTED);
    for (unsigned link = 0; link < count.number; link++)
        active =
            value_sum(active, narrow(visit, CALL(visit, nvlink_state, link, &visit->number), 1, 1));
    sense(visit, SENSOR_NVLINK_COUNT, "", count, "NVML_FI_DEV_NVLINK_LINK_COUNT");
    sense(visit, SENSOR_NVLINK_ACTIVE, "", active, "nvmlDeviceGetNvLinkState");
    return visit->status;
}

enum presence nvidia_read_nvlink_counters(void *state, struct gpu_reading *reading)
{
    static const enum quantity_id counters[] = {
        SENSOR_NVLINK_TX,         SENSOR_NVLINK_RX,      SENSOR_NVLINK_RAW_TX,
        SENSOR_NVLINK_RAW_RX,     SENSOR_NVLINK_REPLAYS, SENSOR_NVLINK_RECOVERIES,
        SENSOR_NVLINK_CRC_ERRORS,
    };
    /* This scope is the sum over all links. */
    struct nvml_field fields[COUNT_OF(counters)] = {
        {.id = NVML_NVLINK_TX, .scope = UINT32_MAX},
        {.id = NVML_NVLINK_RX, .scope = UINT32_MAX},
        {.id = NVML_NVLINK_RAW_TX, .scope = UINT32_MAX},
        {.id = NVML_NVLINK_RAW_RX, .scope = UINT32_MAX},
        {.id = NVML_NVLINK_REPLAYS},
        {.id = NVML_NVLINK_RECOVERIES},
        {.id = NVML_NVLINK_CRC_ERRORS},
    };
    struct visit *visit = VISIT(state, reading);
    if (visit->nvidia->nvlink_count.number >= 1 && fetch_fields(visit, fields, COUNT_OF(fields)))
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            sense(visit, counters[i], "", number_in(&fields[i]), "nvmlDeviceGetFieldValues");
    return visit->status;
}

/* How much of the chip is busy, from the performance counters that Hopper and later chips offer. */

static const struct origin gpm_origin = {"nvmlGpmMetricsGet", KIND_INTERVAL, 0, 0};

enum figure {
    BUSY,
    SM_ACTIVE,
    SM_OCCUPANCY,
    TENSOR_ACTIVE,
    DRAM_ACTIVE,
    PCIE_TX,
    PCIE_RX,
    FIGURE_COUNT,
};

static const unsigned figure_ids[FIGURE_COUNT] = {
    NVML_GPM_BUSY,        NVML_GPM_SM_ACTIVE, NVML_GPM_SM_OCCUPANCY, NVML_GPM_TENSOR_ACTIVE,
    NVML_GPM_DRAM_ACTIVE, NVML_GPM_PCIE_TX,   NVML_GPM_PCIE_RX,
};

static enum nvml_result work_out(const struct nvml *nvml, const struct gpm_pair *pair,
                                 struct value figures[FIGURE_COUNT])
{
    struct nvml_gpm_request request = {
        .version = NVML_GPM_VERSION, .older = pair->older, .newer = pair->newer};
    /* An instance has no link of its own. */
    request.count = is_present(pair->gpu_instance) ? PCIE_TX : FIGURE_COUNT;
    for (unsigned i = 0; i < request.count; i++)
        request.metrics[i].id = figure_ids[i];
    enum nvml_result result = NVML_CALL(nvml, gpm_metrics, &request);
    for (unsigned i = 0; i < MIN(request.count, FIGURE_COUNT) && result == NVML_OK; i++) {
        double number = request.metrics[i].value;
        bool is_share = i < PCIE_TX;
        /* The two counters behind a share are not read at quite the same moment. */
        if (request.metrics[i].result == NVML_OK && number >= 0 && number <= (is_share ? 105 : 1e7))
            figures[i] = measured(is_share ? MIN(number, 100) : number * BYTES_PER_MIB / 1e3);
    }
    return result;
}

/* Takes a sample, and gives the figures since the last one. */
static enum nvml_result advance(const struct nvidia *nvidia, struct gpm_pair *pair,
                                struct value gpu_instance, struct value figures[FIGURE_COUNT])
{
    const struct nvml *nvml = nvidia->nvml;
    enum nvml_result result = NVML_OK;
    if (pair->gpu_instance.presence != gpu_instance.presence ||
        pair->gpu_instance.number != gpu_instance.number)
        pair->has_older = false;
    pair->gpu_instance = gpu_instance;
    if (!pair->older)
        result = NVML_CALL(nvml, gpm_allocate, &pair->older);
    if (!pair->newer && result == NVML_OK)
        result = NVML_CALL(nvml, gpm_allocate, &pair->newer);
    if (result == NVML_OK)
        result = is_present(gpu_instance)
                     ? NVML_CALL(nvml, gpm_mig_sample, nvidia->handle,
                                 (unsigned)gpu_instance.number, pair->newer)
                     : NVML_CALL(nvml, gpm_sample, nvidia->handle, pair->newer);
    bool had_older = pair->has_older;
    pair->has_older = result == NVML_OK;
    if (result == NVML_OK && had_older)
        result = work_out(nvml, pair, figures);
    *pair = (struct gpm_pair){gpu_instance, pair->newer, pair->older, pair->has_older};
    return result;
}

static enum nvml_result read_card(struct nvidia *nvidia, struct gpu_reading *reading)
{
    struct value figures[FIGURE_COUNT] = {0};
    enum nvml_result result = advance(nvidia, nvidia->gpm, absent(ABSENT_UNSUPPORTED), figures);
    gpu_reading_offer(reading, GPU_SM_ACTIVE, figures[SM_ACTIVE], &gpm_origin);
    gpu_reading_offer(reading, GPU_SM_OCCUPANCY, figures[SM_OCCUPANCY], &gpm_origin);
    gpu_reading_offer(reading, GPU_TENSOR_ACTIVE, figures[TENSOR_ACTIVE], &gpm_origin);
    gpu_reading_sense(reading, SENSOR_ACTIVITY, "dram", figures[DRAM_ACTIVE], NO_LIMIT, gpm_origin);
    if (!reading->device.unified_memory) {
        gpu_reading_sense(reading, SENSOR_PCIE_TX, "", figures[PCIE_TX], NO_LIMIT, gpm_origin);
        gpu_reading_sense(reading, SENSOR_PCIE_RX, "", figures[PCIE_RX], NO_LIMIT, gpm_origin);
    }
    return result;
}

static enum nvml_result read_instances(struct nvidia *nvidia, struct gpu_reading *reading)
{
    enum nvml_result result = NVML_NOT_SUPPORTED;
    for (int i = 0; i < reading->device.mig_instances && nvml_presence(result) != ABSENT_LOST;
         i++) {
        struct value id = nvidia->instances[i].gpu_instance;
        struct value figures[FIGURE_COUNT] = {0};
        char label[16];
        if (!is_present(id) || !nvidia_is_first_of_gpu_instance(nvidia, i))
            continue;
        result = advance(nvidia, &nvidia->gpm[i], id, figures);
        snprintf(label, sizeof label, "%u", (unsigned)id.number);
        gpu_reading_sense(reading, SENSOR_MIG_BUSY, label, figures[BUSY], NO_LIMIT, gpm_origin);
        gpu_reading_sense(reading, SENSOR_MIG_SM_ACTIVE, label, figures[SM_ACTIVE], NO_LIMIT,
                          gpm_origin);
        gpu_reading_sense(reading, SENSOR_MIG_SM_OCCUPANCY, label, figures[SM_OCCUPANCY], NO_LIMIT,
                          gpm_origin);
    }
    return result;
}

enum presence nvidia_read_gpm(void *state, struct gpu_reading *reading)
{
    struct nvidia *nvidia = state;
    if (nvidia->gpm_status == ABSENT_STALE) {
        struct nvml_gpm_support support = {.version = NVML_GPM_VERSION};
        nvidia->gpm_status =
            nvidia_outcome(NVML_CALL(nvidia->nvml, gpm_support, nvidia->handle, &support), reading);
        if (nvidia->gpm_status == PRESENT && support.is_supported != 1)
            nvidia->gpm_status = ABSENT_UNSUPPORTED;
    }
    if (nvidia->gpm_status != PRESENT)
        return nvidia->gpm_status;
    return nvidia_outcome(reading->device.mig_enabled ? read_instances(nvidia, reading)
                                                      : read_card(nvidia, reading),
                          reading);
}

void nvidia_gpm_release(struct nvidia *nvidia)
{
    for (struct gpm_pair *pair = nvidia->gpm; pair < nvidia->gpm + MIG_LIMIT; pair++) {
        if (pair->older)
            (void)NVML_CALL(nvidia->nvml, gpm_free, pair->older);
        if (pair->newer)
            (void)NVML_CALL(nvidia->nvml, gpm_free, pair->newer);
        *pair = (struct gpm_pair){0};
    }
    nvidia->gpm_status = ABSENT_STALE;
}
