#include "model/driver_jobs/job_signals.h"

static void set_counter(struct signals *signals, struct series_key key, const char *name,
                        const char *help, uint64_t value)
{
    key.name = name;
    key.type = SERIES_COUNTER;
    signals_set_whole(signals, signals_machine_series(signals, &key, help), value);
}

static void set_histogram(struct signals *signals, struct series_key key, const char *name,
                          const char *help, const struct lengths *lengths)
{
    key.name = name;
    key.type = SERIES_HISTOGRAM;
    uint64_t count = lengths->bins.histogram.count;
    struct series *series = count > 0 ? signals_machine_series(signals, &key, help) : NULL;
    if (series && series->histogram.count != count)
        series_copy_histogram(series, &lengths->bins);
}

static void update_ring(struct signals *signals, const struct driver_job_group *ring)
{
    for (enum stage stage = 0; stage <= STAGE_MEMORY; stage++) {
        struct series_key key = {0};
        series_key_tag(&key, "device", ring->place.ring.device);
        series_key_tag(&key, "ring", ring->place.ring.name);
        if (stage == 0)
            set_histogram(signals, key, "gpu_job_nanoseconds",
                          "From a job's request until it was done", &ring->stages[STAGE_WHOLE]);
        series_key_tag(&key, "stage", stage_names[stage]);
        set_histogram(signals, key, "gpu_job_stage_nanoseconds",
                      "A job's time in one stage; memory is a part of driver_prep",
                      &ring->stages[stage]);
    }
}

void driver_job_signals_update(struct signals *signals, const struct driver_job_tally *tally)
{
    ARRAY_EACH (ring, &tally->rings.list)
        update_ring(signals, *ring);
    ARRAY_EACH (device, &tally->devices.list) {
        struct series_key key = {.tag_count = 1,
                                 .tags = {{"device", (*device)->place.ring.device}}};
        set_counter(signals, key, "gpu_job_busy_nanoseconds", "Time with any job on the chip",
                    (uint64_t)(*device)->busy.total_ns);
    }
    ARRAY_EACH (call, &tally->calls.list) {
        struct series_key key = {0};
        series_key_tag(&key, "driver", (*call)->place.ring.device);
        series_key_tag(&key, "call", (*call)->place.ring.name);
        set_histogram(signals, key, "gpu_driver_call_nanoseconds",
                      "An ioctl of a driver whose jobs are submitted from user space",
                      &(*call)->stages[STAGE_WHOLE]);
    }
    const struct series_key plain = {0};
    set_counter(signals, plain, "gpuwhy_incomplete_jobs", "Jobs of which a stop was not seen",
                tally->all.incomplete);
    set_counter(signals, plain, "gpuwhy_lost_job_events",
                "Events of jobs for which there was no room", tally->lost_events);
    set_counter(signals, plain, "gpuwhy_skipped_job_hooks",
                "Runs of a hook that the kernel left out", tally->skipped_runs);
}
