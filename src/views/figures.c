#include "views/figures.h"

#include <math.h>

#include "base/translate.h"
#include "views/basic_words.h"

static const struct {
    const char *key, *label, *unit;
} figures[FIGURE_COUNT] = {
    [GAUGE_GPU_UTIL] = {"gpu_util_pct", N_("GPU busy"), "%"},
    [GAUGE_MEM_UTIL] = {"mem_util_pct", N_("memory bus"), "%"},
    [GAUGE_VIDEO] = {"video_engine_pct", N_("video engine busy"), "%"},
    [GAUGE_POWER] = {"power_w", N_("power"), " W"},
    [GAUGE_CLOCK] = {"sm_clock_mhz", N_("GPU clock"), " MHz"},
    [GAUGE_TEMP] = {"temp_c", N_("temperature"), " C"},
    [GAUGE_VRAM_PCT] = {"vram_used_pct", N_("VRAM used"), "%"},
    [GAUGE_VRAM_TOTAL] = {"vram_total_mib", N_("VRAM"), " MiB"},
    [GAUGE_GTT] = {"gtt_used_mib", N_("GTT used"), " MiB"},
    [GAUGE_SM_ACTIVE] = {"sm_active_pct", N_("multiprocessors with work"), "%"},
    [GAUGE_SM_OCCUPANCY] = {"sm_occupancy_pct", N_("occupancy"), "%"},
    [GAUGE_POWER_LIMITED] = {"power_limited_pct", N_("held back by power"), "%"},
    [GAUGE_HEAT_LIMITED] = {"heat_limited_pct", N_("held back by heat"), "%"},
    [GAUGE_BRAKED] = {"braked_pct", N_("held back by a hardware brake"), "%"},
    [GAUGE_CLOCK_SET] = {"clock_set_pct", N_("held back by a clock setting"), "%"},
    [GAUGE_MAX_CLOCK] = {"max_sm_clock_mhz", N_("highest clock"), " MHz"},
    [GAUGE_POWER_LIMIT] = {"power_limit_w", N_("power limit"), " W"},
    [GAUGE_DEFAULT_POWER_LIMIT] = {"default_power_limit_w", N_("stock power limit"), " W"},
    [GAUGE_LINK_GENERATION] = {"pcie_generation", N_("PCIe generation"), ""},
    [GAUGE_BEST_LINK_GENERATION] = {"best_pcie_generation", N_("best generation"), ""},
    [GAUGE_LINK_WIDTH] = {"pcie_lanes", N_("PCIe lanes"), ""},
    [GAUGE_BEST_LINK_WIDTH] = {"best_pcie_lanes", N_("most lanes"), ""},
    [GAUGE_LINK_TRAFFIC] = {"pcie_mb_s", N_("PCIe traffic"), " MB/s"},
    [GAUGE_PROGRESS] = {"progress_per_s", N_("progress"), "/s"},
    [GAUGE_REQUESTS] = {"requests", N_("requests held"), ""},
    [GAUGE_TRACED + TRACED_WORK] = {"kernels_running_pct", N_("kernels running"), "%"},
    [GAUGE_TRACED + TRACED_COLLECTIVE] = {"only_communicating_pct", N_("only in collectives"), "%"},
    [GAUGE_TRACED + TRACED_TRANSFER] = {"only_copying_pct", N_("only copying"), "%"},
    [GAUGE_TRACED + TRACED_LAUNCH_GAP] = {"launch_gaps_pct", N_("gaps between launches"), "%"},
    [GAUGE_TRACED + TRACED_SYNC_GAP] = {"sync_gaps_pct", N_("gaps after waits"), "%"},
    [GAUGE_TRACED + TRACED_HOST_GAP] = {"host_gaps_pct", N_("longer gaps"), "%"},
    [GAUGE_KERNEL_US] = {"mean_kernel_us", N_("mean kernel"), " us"},
    [GAUGE_IDLE_PREP] = {"driver_prep_pct", N_("jobs being prepared"), "%"},
    [GAUGE_IDLE_FENCE] = {"fence_wait_pct", N_("jobs waiting for fences"), "%"},
    [GAUGE_IDLE_QUEUE] = {"queue_wait_pct", N_("jobs waiting for the ring"), "%"},
    [GAUGE_CPU] = {"cpu_util_pct", N_("all cores busy"), "%"},
    [GAUGE_STEAL] = {"cpu_steal_pct", N_("taken by the hypervisor"), "%"},
    [GAUGE_QUOTA_HELD] = {"quota_throttled_pct", N_("held back by the CPU quota"), "%"},
    [GAUGE_QUOTA] = {"cpu_quota_cores", N_("quota in cores"), ""},
    [GAUGE_PSI_CPU] = {"psi_cpu_pct", N_("CPU pressure"), "%"},
    [GAUGE_PSI_MEMORY] = {"psi_mem_pct", N_("memory pressure"), "%"},
    [GAUGE_PSI_IO] = {"psi_io_pct", N_("I/O pressure"), "%"},
    [GAUGE_MEMORY_AVAILABLE] = {"mem_avail_mib", N_("memory available"), " MiB"},
    [GAUGE_DISK_UTIL] = {"disk_util_pct", N_("busiest disk"), "%"},
    [GAUGE_FRAME_MS] = {"frame_ms", N_("frame"), " ms"},
    [FIGURE_FEEDER_RUNNING] = {"feeder_running_pct", N_("feeding thread running"), "%"},
    [FIGURE_FEEDER_QUEUED] = {"feeder_queued_pct", N_("queued"), "%"},
    [FIGURE_FEEDER_BLOCKED] = {"feeder_blocked_pct", N_("blocked"), "%"},
    [FIGURE_LAST_LINK_RUNNING] = {"last_link_cpu_pct", N_("the one waited for running"), "%"},
    [FIGURE_READ] = {"read_mib_s", N_("read"), " MiB/s"},
    [FIGURE_WRITTEN] = {"written_mib_s", N_("written"), " MiB/s"},
    [FIGURE_MAJOR_FAULTS] = {"major_faults_s", N_("major faults"), "/s"},
    [FIGURE_NEIGHBOUR_RUNNING] = {"rival_cpu_pct", N_("culprit running"), "%"},
    [FIGURE_ALLOWED_CPUS] = {"allowed_cpus", N_("cores allowed"), ""},
    [FIGURE_SHARED] = {"shared_pct", N_("other process on the GPU"), "%"},
    [FIGURE_CULPRIT_VRAM] = {"culprit_vram_mib", N_("VRAM of the culprit"), " MiB"},
    [FIGURE_FRAME_RATE] = {"frames_per_s", N_("frames"), "/s"},
    [FIGURE_COPY_RATE] = {"copy_gb_s", N_("such copies ran at"), " GB/s"},
    [FIGURE_GPU_LOST] = {"gpu_lost_pct", N_("GPU not answering"), "%"},
    [FIGURE_XID] = {"xid", N_("Xid error"), ""},
    [FIGURE_SIGNAL] = {"signal", N_("signal"), ""},
    [FIGURE_EXIT_STATUS] = {"exit_status", N_("exit status"), ""},
    [FIGURE_CLOCK_SKEW] = {"clock_skew_ms", N_("skew between cores"), " ms"},
    [FIGURE_CLOCK_STEP] = {"clock_step_ms", N_("step of the clock"), " ms"},
    [FIGURE_CLOCKSOURCE_CHANGES] = {"clocksource_changes", N_("changes of clocksource"), ""},
};

const char *figure_key(int figure)
{
    return figures[figure].key;
}

const char *figure_label(int figure)
{
    return translate(figures[figure].label);
}

static void append_amount(struct buffer *out, double number, const char *unit)
{
    words_number(out, *unit == '%' ? round(number) : number);
    buffer_text(out, unit);
}

void words_evidence(struct buffer *out, const struct evidence *evidence)
{
    const char *unit = figures[evidence->figure].unit;
    append_amount(out, evidence->number, unit);
    if (isnan(evidence->usual))
        return;
    buffer_format(out, " (%s ", _("usually"));
    append_amount(out, evidence->usual, unit);
    buffer_char(out, ')');
}
