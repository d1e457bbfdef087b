/* Counters, so that a scrape every half minute misses nothing that happened in between. */
#include <math.h>

#include "analysis/live/live_state.h"
#include "base/clock.h"
#include "model/signals/tick_signals.h"

struct setter {
    struct signals *signals;
    const struct series_key *tags;
};

static void set(struct setter setter, enum series_type type, const char *name, struct tag tag,
                double number, const char *help)
{
    struct series_key key = *setter.tags;
    key.name = name;
    key.type = type;
    if (tag.key)
        series_key_tag(&key, tag.key, tag.value);
    signals_set_real(setter.signals, signals_machine_series(setter.signals, &key, help),
                     round(number * 1000) / 1000);
}

#define NO_TAG ((struct tag){0})

static void set_state(struct setter setter, const struct live_gpu *gpu)
{
    enum presence status = presence_named(gpu->row.status);
    set(setter, SERIES_GAUGE, "gpu_up", NO_TAG,
        status != ABSENT_LOST && status != ABSENT_STALE && status != ABSENT_DENIED,
        "0 while the GPU is lost, its driver hangs, or it may not be read");
    set(setter, SERIES_GAUGE, "gpu_asleep", NO_TAG, presence_is_dormant(status),
        "1 while the GPU sleeps, or is left alone so that it can");
    set(setter, SERIES_GAUGE, "gpu_processes", NO_TAG, gpu->process_count,
        "Processes on the GPU, with or without series of their own");

    struct series_key described = *setter.tags;
    series_key_tag(&described, "driver", gpu->device.driver);
    series_key_tag(&described, "driver_version", gpu->device.driver_version);
    set((struct setter){setter.signals, &described}, SERIES_GAUGE, "gpu_info",
        (struct tag){"name", gpu->device.name}, 1, "The GPU's model and driver");
}

/* Absent is not zero: a card that gives no load has no busy time. */
static bool has_load(const struct live_gpu *gpu)
{
    return gpu->device.origins[GPU_UTIL] || gpu->measured_s > 0;
}

static void set_totals(struct setter setter, const struct live_gpu *gpu)
{
    static const char *const reasons[] = {"power", "heat", "hardware"};
    if (is_present(gpu->energy_j))
        set(setter, SERIES_COUNTER, quantities[SENSOR_ENERGY].signal, NO_TAG, gpu->energy_j.number,
            quantities[SENSOR_ENERGY].help);
    for (size_t i = 0; i < COUNT_OF(reasons) && gpu->device.origins[GPU_THROTTLE]; i++)
        set(setter, SERIES_COUNTER, "gpu_throttled_seconds", (struct tag){"reason", reasons[i]},
            gpu->throttled_s[i], "Time with the clock held down");
    if (!has_load(gpu))
        return;
    set(setter, SERIES_COUNTER, "gpu_measured_seconds", NO_TAG, gpu->measured_s,
        "Time for which the load is known");
    set(setter, SERIES_COUNTER, "gpu_busy_seconds", NO_TAG, gpu->busy_s,
        "Time with any work running");
}

/* All are there from the start, since increase() misses the first value of a new series. */
static void set_account(struct setter setter, const struct counters *counters, bool is_hung)
{
    static const char idle_help[] = "Time with no work running, by root cause";
    set(setter, SERIES_GAUGE, "gpu_hung", NO_TAG, is_hung,
        "1 while the GPU's program waits in one place, and gets nothing done");
    set(setter, SERIES_COUNTER, "gpu_stalls", NO_TAG, (double)counters->stalls,
        "Times that the GPU fell well short of its usual pace");
    for (enum use use = 0; use < USE_COUNT; use++)
        set(setter, SERIES_COUNTER, "gpu_use_seconds", (struct tag){"use", use_name(use)},
            counters->uses[use], "All of the GPU's time, by what it was used for");
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        set(setter, SERIES_COUNTER, "gpu_idle_seconds", (struct tag){"cause", cause_name(cause)},
            counters->idle_s[cause], idle_help);
    set(setter, SERIES_COUNTER, "gpu_idle_seconds", (struct tag){"cause", "no_process"},
        counters->uses[USE_UNUSED], idle_help);
    for (enum cause cause = CAUSE_GPU_THROTTLED; cause <= CAUSE_GPU_SHARED; cause++)
        set(setter, SERIES_COUNTER, "gpu_slowed_seconds", (struct tag){"cause", cause_name(cause)},
            counters->busy_lost_s[cause],
            "Busy time that a low clock, a slow link or another program took");
}

void live_update_signals(const struct live_state *live, struct signals *signals, int64_t own_cpu_ns)
{
    ARRAY_EACH (gpu, &live->gpus) {
        struct gpu_key tags;
        gpu_key_init(&tags, &(*gpu)->device);
        set_state((struct setter){signals, &tags.key}, *gpu);
        set_totals((struct setter){signals, &tags.key}, *gpu);
        const struct book *book = engine_book(live->engine, (*gpu)->row.index);
        if (book && (has_load(*gpu) || book->account.has_worked))
            set_account((struct setter){signals, &tags.key}, &book->account.counters,
                        (*gpu)->why.is_hung);
    }
    struct setter own = {signals, &(struct series_key){0}};
    set(own, SERIES_COUNTER, "gpuwhy_ticks", NO_TAG, (double)live->tick_count, "Samples taken");
    set(own, SERIES_COUNTER, "gpuwhy_missed_ticks", NO_TAG, (double)live->missed_ticks,
        "Samples that were due while gpuwhy was held up");
    set(own, SERIES_COUNTER, "gpuwhy_cpu_seconds", NO_TAG, (double)own_cpu_ns / NS_PER_S,
        "CPU time that gpuwhy itself has used");
}

void live_mark_signals_stale(struct signals *signals)
{
    ARRAY_EACH (series, &signals->series)
        if ((*series)->origin == ORIGIN_MACHINE && strcmp((*series)->name, "gpu_up") == 0)
            signals_set_real(signals, *series, 0);
}
