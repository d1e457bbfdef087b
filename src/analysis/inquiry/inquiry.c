#include "analysis/inquiry/inquiry.h"

#include <math.h>

#include "base/translate.h"

bool suspect_is_called(const struct suspect *suspect, const char *const *parts)
{
    for (; *parts; parts++)
        if (strcasestr(suspect->actor->who.name, *parts))
            return true;
    return false;
}

double inquiry_busy_share(const struct inquiry *inquiry)
{
    struct value util = stretch_mean(inquiry->stall, GAUGE_GPU_UTIL);
    return (is_present(util) ? util : stretch_mean(inquiry->stall, GAUGE_WORKING)).number / 100;
}

double inquiry_step_rate(const struct inquiry *inquiry)
{
    const struct conduct *now = &inquiry->feeder->now;
    double busy = inquiry_busy_share(inquiry);
    return now->wakes.number / (conduct_runnable(now) >= 0.8 * busy ? 1 : 2);
}

void inquiry_cite_gauge(const struct inquiry *inquiry, enum gauge gauge)
{
    static const struct {
        const char *key, *label, *unit;
    } words[GAUGE_COUNT] = {
        [GAUGE_GPU_UTIL] = {"gpu_util_pct", N_("GPU busy"), "%"},
        [GAUGE_POWER] = {"power_w", N_("power"), " W"},
        [GAUGE_CLOCK] = {"sm_clock_mhz", N_("GPU clock"), " MHz"},
        [GAUGE_TEMP] = {"temp_c", N_("temperature"), " C"},
        [GAUGE_VRAM_PCT] = {"vram_used_pct", N_("VRAM used"), "%"},
        [GAUGE_GTT] = {"gtt_used_mib", N_("GTT used"), " MiB"},
        [GAUGE_SM_ACTIVE] = {"sm_active_pct", N_("multiprocessors with work"), "%"},
        [GAUGE_POWER_LIMITED] = {"power_limited_pct", N_("held back by power"), "%"},
        [GAUGE_HEAT_LIMITED] = {"heat_limited_pct", N_("held back by heat"), "%"},
        [GAUGE_BRAKED] = {"braked_pct", N_("held back by a hardware brake"), "%"},
        [GAUGE_LOST] = {"gpu_lost_pct", N_("GPU not answering"), "%"},
        [GAUGE_PROGRESS] = {"progress_per_s", N_("progress"), "/s"},
        [GAUGE_CPU] = {"cpu_util_pct", N_("all cores busy"), "%"},
        [GAUGE_STEAL] = {"cpu_steal_pct", N_("taken by the hypervisor"), "%"},
        [GAUGE_QUOTA_HELD] = {"quota_throttled_pct", N_("held back by the CPU quota"), "%"},
        [GAUGE_QUOTA] = {"cpu_quota_cores", N_("quota in cores"), ""},
        [GAUGE_PSI_CPU] = {"psi_cpu_pct", N_("CPU pressure"), "%"},
        [GAUGE_PSI_MEMORY] = {"psi_mem_pct", N_("memory pressure"), "%"},
        [GAUGE_PSI_IO] = {"psi_io_pct", N_("I/O pressure"), "%"},
        [GAUGE_MEMORY_AVAILABLE] = {"mem_avail_mib", N_("memory available"), " MiB"},
        [GAUGE_DISK_UTIL] = {"disk_util_pct", N_("busiest disk"), "%"},
        [GAUGE_WORKING] = {"kernels_running_pct", N_("kernels running"), "%"},
        [GAUGE_TRANSFERRING] = {"only_copying_pct", N_("only copying"), "%"},
        [GAUGE_LAUNCH_GAPS] = {"launch_gaps_pct", N_("gaps between launches"), "%"},
        [GAUGE_SYNC_GAPS] = {"sync_gaps_pct", N_("gaps after waits"), "%"},
        [GAUGE_KERNEL_US] = {"mean_kernel_us", N_("mean kernel"), " us"},
        [GAUGE_IDLE_PREP] = {"driver_prep_pct", N_("jobs being prepared"), "%"},
        [GAUGE_IDLE_FENCE] = {"fence_wait_pct", N_("jobs waiting for fences"), "%"},
        [GAUGE_IDLE_QUEUE] = {"queue_wait_pct", N_("jobs waiting for the ring"), "%"},
    };
    finding_add_evidence(inquiry->finding, words[gauge].key, words[gauge].label, words[gauge].unit,
                         stretch_mean(inquiry->stall, gauge),
                         stretch_mean(inquiry->healthy, gauge));
}

static void cite(const struct inquiry *inquiry, const struct suspect *suspect, const char *key,
                 const char *label, const char *unit, double now, double before)
{
    finding_add_evidence(inquiry->finding, key, label, unit, measured(now),
                         suspect->before.seconds > 0 ? measured(before)
                                                     : absent(ABSENT_UNSUPPORTED));
}

static void cite_feeder(const struct inquiry *inquiry, const struct suspect *feeder)
{
    const struct conduct *now = &feeder->now;
    const struct conduct *before = &feeder->before;
    cite(inquiry, feeder, "feeder_running_pct", N_("feeding thread running"), "%",
         100 * now->share[WAIT_RUNNING], 100 * before->share[WAIT_RUNNING]);
    cite(inquiry, feeder, "feeder_queued_pct", N_("queued"), "%", 100 * now->share[WAIT_QUEUED],
         100 * before->share[WAIT_QUEUED]);
    cite(inquiry, feeder, "feeder_blocked_pct", N_("blocked"), "%",
         100 * MAX(1 - conduct_runnable(now), 0), 100 * MAX(1 - conduct_runnable(before), 0));
}

static void cite_last(const struct inquiry *inquiry, const struct suspect *last)
{
    const struct conduct *now = &last->now;
    const struct conduct *before = &last->before;
    enum cause cause = inquiry->finding->root_cause;
    if (last != inquiry->feeder)
        cite(inquiry, last, "last_link_cpu_pct", N_("the one waited for running"), "%",
             100 * now->share[WAIT_RUNNING], 100 * before->share[WAIT_RUNNING]);
    if (cause != CAUSE_DISK_IO && cause != CAUSE_MEMORY_PRESSURE)
        return;
    if (now->read_bytes > 0)
        cite(inquiry, last, "read_mib_s", N_("read"), " MiB/s", now->read_bytes / BYTES_PER_MIB,
             before->read_bytes / BYTES_PER_MIB);
    if (now->written_bytes > 0)
        cite(inquiry, last, "written_mib_s", N_("written"), " MiB/s",
             now->written_bytes / BYTES_PER_MIB, before->written_bytes / BYTES_PER_MIB);
    if (now->major_faults > 0)
        cite(inquiry, last, "major_faults_s", N_("major faults"), "/s", now->major_faults,
             before->major_faults);
}

static void gather_suspects(struct inquiry *inquiry)
{
    ARRAY_EACH (actor, &inquiry->stall->actors) {
        struct suspect *suspect =
            actor->usage[USAGE_SECONDS] > 0 ? ARRAY_PUSH(&inquiry->suspects) : NULL;
        if (!suspect)
            continue;
        suspect->actor = actor;
        suspect->now = conduct_of(actor);
        if (inquiry->healthy) {
            suspect->before = conduct_of(stretch_find(inquiry->healthy, actor));
            suspect->change = conduct_change(&suspect->before, &suspect->now);
        }
    }
}

/* One that runs through work and stall alike can neither confirm a dip nor deny it. */
static struct value contrast_of(const struct suspect *feeder)
{
    if (!feeder || feeder->before.seconds <= 0)
        return absent(ABSENT_UNSUPPORTED);
    double queueing = feeder->now.share[WAIT_QUEUED] - feeder->before.share[WAIT_QUEUED];
    return measured(MAX(feeder->change, queueing));
}

struct value inquiry_run(const struct background *background, const struct stretch *stall,
                         const struct stretch *healthy, struct finding *finding)
{
    struct inquiry inquiry = {background, stall, healthy, .finding = finding};
    if (healthy) {
        double usual = stretch_mean(healthy, GAUGE_WORK).number;
        inquiry.work = usual > 0 ? MIN(stretch_mean(stall, GAUGE_WORK).number / usual, 1) : 1;
    }
    gather_suspects(&inquiry);
    inquiry.feeder = feeder_choose(&inquiry);
    inquiry_cite_gauge(&inquiry, GAUGE_GPU_UTIL);
    inquiry_cite_gauge(&inquiry, GAUGE_SM_ACTIVE);
    inquiry_cite_gauge(&inquiry, GAUGE_PROGRESS);
    if (inquiry.feeder) {
        cite_feeder(&inquiry, inquiry.feeder);
        chain_follow(&inquiry);
    }
    rules_apply(&inquiry);
    scope_choose(&inquiry);
    if (inquiry.last && finding->chain_length > 0)
        cite_last(&inquiry, inquiry.last);
    if (!finding->advice)
        finding->advice = causes[finding->root_cause].advice;
    finding->confidence = round(100 * finding->confidence) / 100;

    struct value contrast = contrast_of(inquiry.feeder);
    ARRAY_FREE(&inquiry.suspects);
    return contrast;
}
