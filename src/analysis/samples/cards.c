#include "analysis/samples/cards.h"

#include <math.h>

#include "base/scan.h"
#include "base/text.h"

/*
 * Taken for a driver that does not publish its window, and the most that any is believed to have.
 */
static const double usual_window_s = 0.5, longest_window_s = 2;

/* A read waits while the driver is busy for a program, and for a CPU on a crowded host. */
static const double longest_lateness_s = 3;

static bool is(const struct sensor_row *row, enum quantity_id id)
{
    return row->quantity == quantities[id].name;
}

/* As NVML, amdgpu's firmware, and the fdinfo of amdgpu, i915 and xe name them. */
static bool is_video_engine(const char *label)
{
    static const char *const parts[] = {"enc", "dec", "media", "video", "jpeg", "vcs", "vecs"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(label, parts[i]))
            return true;
    return false;
}

static bool is_used(const struct sensor_row *row)
{
    if (!sensor_is_judged(row->quantity))
        return false;
    switch (quantity_named(row->quantity) - quantities) {
    case SENSOR_MIG_BUSY:
    case SENSOR_MIG_MEMORY:
        return true;
    case SENSOR_ACTIVITY:
        return is_video_engine(row->label);
    case SENSOR_DPM_CURRENT:
        return strcmp(row->label, "sclk") == 0;
    case SENSOR_THROTTLE:
        return strcmp(row->label, "applications_clocks") == 0;
    default:
        return !row->label[0];
    }
}

static struct value generation_of(struct value gt_s)
{
    return gt_s.number > 0 ? measured(gt_s.number < 4   ? 1
                                      : gt_s.number < 7 ? 2
                                                        : round(log2(gt_s.number)))
                           : gt_s;
}

static struct value higher(struct value a, struct value b)
{
    return is_present(b) && (!is_present(a) || b.number > a.number) ? b : a;
}

static void take_limit(struct value *gauges, const struct sensor_row *row)
{
    if (is(row, SENSOR_MAX_SM_CLOCK) || is(row, SENSOR_DPM_CURRENT)) {
        gauges[GAUGE_MAX_CLOCK] =
            higher(gauges[GAUGE_MAX_CLOCK], is(row, SENSOR_DPM_CURRENT) ? row->limit : row->value);
    } else if (is(row, SENSOR_POWER_LIMIT)) {
        gauges[GAUGE_POWER_LIMIT] = row->value;
    } else if (is(row, SENSOR_DEFAULT_POWER_LIMIT)) {
        gauges[GAUGE_DEFAULT_POWER_LIMIT] = row->value;
    } else if (is(row, SENSOR_THROTTLE)) {
        gauges[GAUGE_CLOCK_SET] = measured(row->value.number > 0 ? 100 : 0);
    } else if (is(row, SENSOR_PCIE_GENERATION) || is(row, SENSOR_PCIE_SPEED)) {
        bool is_speed = is(row, SENSOR_PCIE_SPEED);
        gauges[GAUGE_LINK_GENERATION] = is_speed ? generation_of(row->value) : row->value;
        gauges[GAUGE_BEST_LINK_GENERATION] = is_speed ? generation_of(row->limit) : row->limit;
    } else if (is(row, SENSOR_PCIE_WIDTH)) {
        gauges[GAUGE_LINK_WIDTH] = row->value;
        gauges[GAUGE_BEST_LINK_WIDTH] = row->limit;
    } else if (is(row, SENSOR_PCIE_TX) || is(row, SENSOR_PCIE_RX)) {
        gauges[GAUGE_LINK_TRAFFIC] =
            higher(gauges[GAUGE_LINK_TRAFFIC], measured(row->value.number / 1000));
    }
}

static uint64_t instance_bit(uint64_t id)
{
    return UINT64_C(1) << id % 64;
}

static bool is_own_instance(const struct cards *cards, const struct sensor_row *busy)
{
    uint64_t own = cards->instances[busy->gpu_index], id;
    return !own || !parse_unsigned(busy->label, &id) || own & instance_bit(id);
}

/* An instance's share of the card goes by its memory, as MIG's profiles do. */
static double size_of_instance(const struct cards *cards, const struct sensor_row *busy)
{
    const struct sensor_row *memory =
        sensor_find(&cards->sensors, busy->gpu_index, SENSOR_MIG_MEMORY, busy->label);
    return memory && memory->limit.number > 0 ? memory->limit.number : 1;
}

/*
 * Gives the load of the card's video engines or MIG instances, in percent. The video engines cannot
 * stand in for a load that has stopped answering.
 */
static struct value take_sensors(const struct cards *cards, struct gpu_sample *gpu)
{
    struct value video = absent(ABSENT_UNSUPPORTED);
    double instances_busy = 0, instances_size = 0;
    ARRAY_EACH (row, &cards->sensors) {
        if (row->gpu_index != gpu->index || !is_present(row->value))
            continue;
        if (is(row, SENSOR_ACTIVITY)) {
            video = higher(video, row->value);
        } else if (is(row, SENSOR_MIG_BUSY) && is_own_instance(cards, row)) {
            instances_busy += row->value.number * size_of_instance(cards, row);
            instances_size += size_of_instance(cards, row);
        } else {
            take_limit(gpu->gauges, row);
            gpu->has_clock_levels |= is(row, SENSOR_DPM_CURRENT);
        }
    }
    gpu->gauges[GAUGE_VIDEO] = video;
    if (instances_size > 0)
        return higher(video, measured(instances_busy / instances_size));
    bool is_unread = !is_present(gpu->gauges[GAUGE_GPU_UTIL]) && cards->measured >> gpu->index & 1;
    return video.number > 0 && !is_unread ? video : absent(ABSENT_UNSUPPORTED);
}

static struct value as_percent(struct value reasons, enum throttle_reason reason)
{
    return is_present(reasons) ? measured(throttle_reasons(reasons) & (int)reason ? 100 : 0)
                               : reasons;
}

static void take_columns(struct value *gauges, const struct value *values)
{
    gauges[GAUGE_MEM_UTIL] = values[GPU_MEM_UTIL];
    gauges[GAUGE_POWER] = values[GPU_POWER];
    gauges[GAUGE_CLOCK] = values[GPU_SM_CLOCK];
    gauges[GAUGE_TEMP] = values[GPU_TEMP];
    gauges[GAUGE_VRAM_PCT] = values[GPU_VRAM_USED_PCT];
    gauges[GAUGE_VRAM_TOTAL] = values[GPU_VRAM_TOTAL];
    gauges[GAUGE_GTT] = values[GPU_GTT_USED];
    gauges[GAUGE_SM_ACTIVE] = values[GPU_SM_ACTIVE];
    gauges[GAUGE_SM_OCCUPANCY] = values[GPU_SM_OCCUPANCY];
    gauges[GAUGE_POWER_LIMITED] = as_percent(values[GPU_THROTTLE], THROTTLE_POWER);
    gauges[GAUGE_HEAT_LIMITED] = as_percent(values[GPU_THROTTLE], THROTTLE_HEAT);
    gauges[GAUGE_BRAKED] = as_percent(values[GPU_THROTTLE], THROTTLE_HARDWARE);
}

static double window_of(const struct gpu_row *row)
{
    const struct origin *origin = row->device ? row->device->origins[GPU_UTIL] : NULL;
    return origin && origin->longest_window_ms > 0
               ? MIN(origin->longest_window_ms / 1e3, longest_window_s)
               : usual_window_s;
}

static void take_row(struct cards *cards, struct gpu_sample *gpu, const struct gpu_row *row,
                     int64_t interval_ns, double seconds)
{
    const struct value *values = row->values;
    uint64_t bit = UINT64_C(1) << row->index;
    bool is_empty = !is_present(values[GPU_UTIL]) && !is_present(values[GPU_VRAM_TOTAL]);
    enum presence status = is_empty ? presence_named(row->status) : PRESENT;
    bool is_asleep = presence_is_dormant(status), is_sampled = is_present(row->sampled_util_pct);
    struct value util = is_asleep    ? measured(0)
                        : is_sampled ? row->sampled_util_pct
                                     : values[GPU_UTIL];
    if (util.number < 0 || util.number > 100)
        util = absent(ABSENT_UNSUPPORTED);

    gpu->index = row->index;
    /* monitor's files have no status, so there a card is lost when it no longer answers. */
    gpu->is_silent = status == ABSENT_LOST ||
                     (is_empty && !is_asleep && status != ABSENT_DENIED && (cards->measured & bit));
    bool is_late = gpu->is_silent && status == ABSENT_STALE;
    gpu->late_s = cards->late_s[row->index];
    gpu->is_lost = gpu->is_silent && (!is_late || gpu->late_s >= longest_lateness_s);
    cards->late_s[row->index] = gpu->is_lost ? longest_lateness_s
                                : is_late    ? gpu->late_s + seconds
                                             : 0;
    cards->measured |= is_present(values[GPU_UTIL]) ? bit : 0;
    gpu->reading = values[GPU_UTIL].number;
    gpu->readings = is_sampled ? looks_per_tick(interval_ns) : 1;
    gpu->window_s = window_of(row);
    gpu->vram_mib = values[GPU_VRAM_USED];
    gpu->reaches_full_load = row->device && strcmp(row->device->backend, "nvidia") == 0;
    gpu->gauges[GAUGE_GPU_UTIL] = util;
    take_columns(gpu->gauges, values);
    gpu->load = is_empty ? util : higher(util, take_sensors(cards, gpu));
    gpu->load.number = CLAMP(gpu->load.number / 100, 0, 1);
}

void cards_take(struct cards *cards, struct sample *sample, const struct program *program,
                const struct run_info *info, const struct tick *tick)
{
    ARRAY_EACH (row, &tick->sensors)
        if (is_used(row))
            sensor_list_update(&cards->sensors, &(sensor_list){row, 1, 1});
    memset(cards->instances, 0, sizeof cards->instances);
    ARRAY_EACH (row, &tick->processes)
        if (is_present(row->mig_instance) && row->gpu_index < GPU_LIMIT &&
            (!program->is_named || program_member(program, row->pid)))
            cards->instances[row->gpu_index] |=
                instance_bit((uint64_t)fabs(row->mig_instance.number));
    uint64_t taken = 0;
    ARRAY_EACH (row, &tick->gpus) {
        struct gpu_sample *gpu = taken >> row->index & 1 ? NULL : ARRAY_PUSH(&sample->gpus);
        taken |= UINT64_C(1) << row->index;
        if (gpu)
            take_row(cards, gpu, row, info->interval_ns, sample->seconds);
    }
}

void cards_free(struct cards *cards)
{
    ARRAY_FREE(&cards->sensors);
    *cards = (struct cards){0};
}
