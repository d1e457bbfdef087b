/*
 * Causes that the threads alone do not show. Each rule sees the chain that was found, and the first
 * that fits has the last word. A new cause is a function and a row here, and its words in
 * cause.c and views/words.c.
 */
#include <math.h>

#include "analysis/inquiry/inquiry.h"
#include "base/clock.h"
#include "base/translate.h"

static double during(const struct inquiry *inquiry, enum gauge gauge)
{
    return stretch_mean(inquiry->stall, gauge).number;
}

/* Without a healthy stretch, all of it counts. */
static double rise_between(const struct stretch *healthy, const struct stretch *stall,
                           enum gauge gauge)
{
    return stretch_mean(stall, gauge).number - stretch_mean(healthy, gauge).number;
}

static double rise(const struct inquiry *inquiry, enum gauge gauge)
{
    return rise_between(inquiry->healthy, inquiry->stall, gauge);
}

static bool conclude(struct inquiry *inquiry, enum cause cause, double confidence)
{
    struct finding *finding = inquiry->finding;
    finding->cause = finding->root_cause = cause;
    finding->confidence = confidence;
    finding->culprit = (struct task){0};
    finding->chain_length = 0;
    finding->is_deadlock = false;
    finding->advice = NULL;
    return true;
}

static bool end_chain_with(struct inquiry *inquiry, enum cause cause)
{
    struct finding *finding = inquiry->finding;
    if (finding->chain_length == 0)
        return conclude(inquiry, cause, 0.4);
    struct link *last = &finding->chain[finding->chain_length - 1];
    finding->root_cause = last->cause = cause;
    finding->cause = finding->chain[0].cause;
    finding->culprit = last->who;
    finding->is_deadlock = false;
    finding->advice = NULL;
    finding->confidence = MAX(finding->confidence, 0.6);
    return true;
}

/* What the feeder was doing is just how a wait for the GPU looks. */
static bool may_wait_for_gpu(const struct inquiry *inquiry)
{
    const struct finding *finding = inquiry->finding;
    enum cause cause = finding->cause;
    return finding->chain_length <= 1 && (cause == CAUSE_UNKNOWN || cause == CAUSE_CPU_BOUND ||
                                          cause == CAUSE_SLEEPING || cause == CAUSE_LOCK_WAIT);
}

static bool gpu_lost(struct inquiry *inquiry)
{
    int xid = inquiry->stall->xid;
    bool is_gone = during(inquiry, GAUGE_LOST) >= 30;
    /* A steady stretch may be hours long, and one error in it explains nothing. */
    if (!is_gone && !(xid && inquiry->healthy && may_wait_for_gpu(inquiry)))
        return false;
    inquiry_cite_gauge(inquiry, GAUGE_LOST);
    finding_add_evidence(inquiry->finding, "xid", N_("Xid error"), "",
                         xid ? measured(xid) : absent(ABSENT_UNSUPPORTED),
                         absent(ABSENT_UNSUPPORTED));
    return conclude(inquiry, CAUSE_GPU_LOST, is_gone ? 0.95 : 0.75);
}

static bool clock_fault(struct inquiry *inquiry)
{
    const struct stretch *stall = inquiry->stall;
    struct finding *finding = inquiry->finding;
    int64_t skew_ns = inquiry->background->clock_skew_ns;
    bool has_step = (double)llabs(stall->clock_step_ns) >= 0.25 * finding->seconds * NS_PER_S;
    bool is_sudden = inquiry->healthy && (has_step || stall->changes_clocksource);
    /* A thread that has gone wrong about the time sleeps, or spins while another waits for it. */
    enum cause root = finding->root_cause;
    bool could_be_timing = root == CAUSE_UNKNOWN || root == CAUSE_SLEEPING ||
                           root == CAUSE_CPU_BOUND ||
                           (root == CAUSE_LOCK_WAIT && !finding->is_deadlock);
    if (!could_be_timing || !(is_sudden || (skew_ns && inquiry->healthy)))
        return false;
    struct value none = absent(ABSENT_UNSUPPORTED);
    finding_add_evidence(finding, "clock_skew_ms", N_("skew between cores"), " ms",
                         skew_ns ? measured((double)skew_ns / NS_PER_MS) : none, none);
    finding_add_evidence(finding, "clock_step_ms", N_("step of the clock"), " ms",
                         has_step ? measured((double)stall->clock_step_ns / NS_PER_MS) : none,
                         none);
    finding_add_evidence(finding, "clocksource_changes", N_("changes of clocksource"), "",
                         stall->changes_clocksource ? measured(1) : none, none);
    /* A stall as long as the skew is hardly chance. */
    bool matches_skew =
        fabs(finding->seconds - (double)llabs(skew_ns) / NS_PER_S) < 0.3 * finding->seconds;
    return conclude(inquiry, CAUSE_CLOCK_FAULT, matches_skew ? 0.9 : 0.65);
}

static bool gpu_throttled(struct inquiry *inquiry)
{
    double usual_mhz = stretch_mean(inquiry->healthy, GAUGE_CLOCK).number;
    bool is_slower =
        during(inquiry, GAUGE_CLOCK) > 0 && during(inquiry, GAUGE_CLOCK) < 0.85 * usual_mhz;
    bool is_held = rise(inquiry, GAUGE_HEAT_LIMITED) >= 40 || rise(inquiry, GAUGE_BRAKED) >= 40 ||
                   (inquiry->healthy && during(inquiry, GAUGE_TEMP) >= 90 &&
                    rise(inquiry, GAUGE_TEMP) >= 5 && is_slower);
    /* A GPU with little to do lowers its clock by itself. */
    bool is_busy = during(inquiry, GAUGE_GPU_UTIL) >= WELL_USED_PCT;
    bool is_symptom = inquiry->finding->symptom == SYMPTOM_GPU_SLOW;
    if (!is_symptom && !(may_wait_for_gpu(inquiry) &&
                         ((is_busy && is_slower) || (is_held && (is_busy || inquiry->healthy)))))
        return false;
    for (enum gauge gauge = GAUGE_POWER; gauge <= GAUGE_TEMP; gauge++)
        inquiry_cite_gauge(inquiry, gauge);
    inquiry_cite_gauge(inquiry, GAUGE_POWER_LIMITED);
    inquiry_cite_gauge(inquiry, GAUGE_HEAT_LIMITED);
    if (during(inquiry, GAUGE_BRAKED) > 0)
        inquiry_cite_gauge(inquiry, GAUGE_BRAKED);
    return conclude(inquiry, CAUSE_GPU_THROTTLED,
                    is_held || during(inquiry, GAUGE_POWER_LIMITED) >= 40 ? 0.95 : 0.7);
}

static double amount_of(const struct visitor *visitor, const struct stretch *stretch)
{
    return visitor ? visitor->outsider.amount / stretch->seconds : 0;
}

/* In percent. Where the driver gives no load, being there has to stand for being busy. */
static double presence_of(const struct visitor *visitor, const struct stretch *stretch)
{
    if (!visitor)
        return 0;
    struct value load = visitor->outsider.load;
    return (is_present(load) ? load.number : 100 * visitor->seconds) / stretch->seconds;
}

/* The process whose time on the GPU, or whose VRAM, rose most; NULL if none did. */
static const struct visitor *newcomer_on_gpu(const struct inquiry *inquiry, bool by_vram)
{
    double (*measure)(const struct visitor *, const struct stretch *) =
        by_vram ? amount_of : presence_of;
    const struct visitor *best = NULL;
    double most = 0;
    ARRAY_EACH (visitor, &inquiry->stall->visitors) {
        if (visitor->outsider.role != OUTSIDER_ON_GPU &&
            (!by_vram || visitor->outsider.role != OUTSIDER_OWN_ON_GPU))
            continue;
        double least = by_vram ? 64 : is_present(visitor->outsider.load) ? 15 : 35;
        double more =
            measure(visitor, inquiry->stall) -
            measure(stretch_find_visitor(inquiry->healthy, &visitor->outsider), inquiry->healthy);
        if (more > MAX(least, most)) {
            best = visitor;
            most = more;
        }
    }
    return best;
}

static bool vram_full(struct inquiry *inquiry)
{
    /* Many programs take nearly all of it from the start, so only a change is evidence. */
    if (!inquiry->healthy || !may_wait_for_gpu(inquiry) || during(inquiry, GAUGE_VRAM_PCT) < 93 ||
        (rise(inquiry, GAUGE_VRAM_PCT) < 3 && rise(inquiry, GAUGE_GTT) < 128))
        return false;
    inquiry_cite_gauge(inquiry, GAUGE_VRAM_PCT);
    inquiry_cite_gauge(inquiry, GAUGE_GTT);
    conclude(inquiry, CAUSE_VRAM_FULL, rise(inquiry, GAUGE_GTT) >= 128 ? 0.9 : 0.7);
    const struct visitor *grown = newcomer_on_gpu(inquiry, true);
    inquiry->finding->culprit = grown ? grown->outsider.who : (struct task){0};
    return true;
}

static bool gpu_shared(struct inquiry *inquiry)
{
    bool could_be = inquiry->healthy && may_wait_for_gpu(inquiry) &&
                    inquiry->finding->symptom == SYMPTOM_NO_PROGRESS;
    const struct visitor *newcomer = could_be ? newcomer_on_gpu(inquiry, false) : NULL;
    if (!newcomer)
        return false;
    finding_add_evidence(inquiry->finding, "shared_pct", N_("other process on the GPU"), "%",
                         measured(MIN(presence_of(newcomer, inquiry->stall), 100)),
                         absent(ABSENT_UNSUPPORTED));
    conclude(inquiry, CAUSE_GPU_SHARED, is_present(newcomer->outsider.load) ? 0.95 : 0.8);
    inquiry->finding->culprit = newcomer->outsider.who;
    return true;
}

/* The process that held the jobs up for at least half of that much more of the time, if any did. */
static struct task holder_of_jobs(const struct inquiry *inquiry, double rise_pct)
{
    struct task holder = {0};
    double most = rise_pct / 2;
    ARRAY_EACH (visitor, &inquiry->stall->visitors) {
        double more =
            amount_of(visitor, inquiry->stall) -
            amount_of(stretch_find_visitor(inquiry->healthy, &visitor->outsider), inquiry->healthy);
        if (visitor->outsider.role == OUTSIDER_HOLDING_JOBS && more > most) {
            holder = visitor->outsider.who;
            most = more;
        }
    }
    return holder;
}

/* However the threads looked while they waited for a job, the driver knows where it was. */
static bool job_wait(struct inquiry *inquiry)
{
    struct finding *finding = inquiry->finding;
    enum gauge most = GAUGE_IDLE_PREP;
    double all = 0;
    for (enum gauge gauge = GAUGE_IDLE_PREP; gauge <= GAUGE_IDLE_QUEUE; gauge++) {
        all += MAX(rise(inquiry, gauge), 0);
        most = rise(inquiry, gauge) > rise(inquiry, most) ? gauge : most;
    }
    double lost_pct = 100 * finding->lost_s / inquiry->stall->seconds;
    if (all < MAX(0.5 * lost_pct, 15))
        return false;
    for (enum gauge gauge = GAUGE_IDLE_PREP; gauge <= GAUGE_IDLE_QUEUE; gauge++)
        inquiry_cite_gauge(inquiry, gauge);
    conclude(inquiry, (enum cause)(CAUSE_DRIVER_PREP + (most - GAUGE_IDLE_PREP)),
             0.35 + 0.6 * rise(inquiry, most) / all);
    if (most != GAUGE_IDLE_PREP)
        finding->culprit = holder_of_jobs(inquiry, rise(inquiry, most));
    return true;
}

/* Under vsync, jobs wait for the display's fences all the time. */
static bool sudden_job_wait(struct inquiry *inquiry)
{
    return inquiry->healthy && job_wait(inquiry);
}

/* In a pause nothing is recorded, and its edges say nothing of it. */
bool rules_blame_device_time(const struct stretch *stall, const struct stretch *healthy)
{
    double accounted = 0;
    for (enum gauge gauge = GAUGE_TRANSFERRING; gauge <= GAUGE_SYNC_GAPS; gauge++)
        accounted += rise_between(healthy, stall, gauge);
    return (!healthy || healthy->known_s[GAUGE_WORKING] > 0) && stretch_is_traced(stall) &&
           accounted >= 20 && accounted > rise_between(healthy, stall, GAUGE_HOST_GAPS);
}

/* Whatever the threads looked like meanwhile, the device's own record is the better witness. */
static bool device_time(struct inquiry *inquiry)
{
    static const enum cause by_gauge[] = {CAUSE_TRANSFER_BOUND, CAUSE_LAUNCH_BOUND,
                                          CAUSE_SYNC_BOUND};
    if (inquiry->finding->symptom == SYMPTOM_GPU_SLOW ||
        !rules_blame_device_time(inquiry->stall, inquiry->healthy))
        return false;
    enum gauge most = GAUGE_TRANSFERRING;
    for (enum gauge gauge = GAUGE_WORKING; gauge <= GAUGE_SYNC_GAPS; gauge++) {
        inquiry_cite_gauge(inquiry, gauge);
        most = gauge != GAUGE_WORKING && rise(inquiry, gauge) > rise(inquiry, most) ? gauge : most;
    }
    inquiry_cite_gauge(inquiry, GAUGE_KERNEL_US);
    struct finding *finding = inquiry->finding;
    finding->chain_length = MIN(finding->chain_length, 1);
    inquiry->last = inquiry->feeder;
    end_chain_with(inquiry, by_gauge[most - GAUGE_TRANSFERRING]);
    double all = 0;
    for (enum gauge gauge = GAUGE_TRANSFERRING; gauge <= GAUGE_HOST_GAPS; gauge++)
        all += MAX(rise(inquiry, gauge), 0);
    finding->confidence = 0.35 + 0.6 * rise(inquiry, most) / all;
    return true;
}

/* Major faults alone are not that: a mapped data set makes them with memory to spare. */
static bool memory_pressure(struct inquiry *inquiry)
{
    enum cause root = inquiry->finding->root_cause;
    const struct conduct *last = inquiry->last ? &inquiry->last->now : NULL;
    bool is_hit = !last || last->major_faults >= 10 || root == CAUSE_DISK_IO ||
                  (root == CAUSE_CPU_BOUND && last->system_share > last->share[WAIT_RUNNING] / 2);
    if (root != CAUSE_MEMORY_PRESSURE && (!is_hit || rise(inquiry, GAUGE_PSI_MEMORY) < 10))
        return false;
    inquiry_cite_gauge(inquiry, GAUGE_PSI_MEMORY);
    inquiry_cite_gauge(inquiry, GAUGE_MEMORY_AVAILABLE);
    return end_chain_with(inquiry, CAUSE_MEMORY_PRESSURE);
}

static bool cpu_quota(struct inquiry *inquiry)
{
    enum cause root = inquiry->finding->root_cause;
    double lost_pct = 100 * inquiry->finding->lost_s / inquiry->stall->seconds;
    if ((root != CAUSE_CPU_STARVED && root != CAUSE_CPU_BOUND && root != CAUSE_UNKNOWN) ||
        rise(inquiry, GAUGE_QUOTA_HELD) < MAX(0.4 * lost_pct, 10))
        return false;
    inquiry_cite_gauge(inquiry, GAUGE_QUOTA_HELD);
    inquiry_cite_gauge(inquiry, GAUGE_QUOTA);
    end_chain_with(inquiry, CAUSE_CPU_STARVED);
    inquiry->finding->advice =
        N_("Raise the cgroup's CPU quota, or run no more threads than it has cores for.");
    return true;
}

struct rival {
    struct task who;
    double cpu_share, weight;
};

static void offer_rival(struct rival *best, double *total, struct rival rival)
{
    *total += rival.cpu_share;
    if (rival.weight > best->weight)
        *best = rival;
}

/* The starved thread's own kind, such as too many workers, are no rivals: that work is CPU-bound.
 */
static bool cpu_rival(struct inquiry *inquiry)
{
    struct finding *finding = inquiry->finding;
    if (finding->root_cause != CAUSE_CPU_STARVED)
        return false;
    const struct suspect *victim = inquiry->last;
    struct rival best = {.weight = 0.05};
    double total = 0;
    double by_kin = 0;
    ARRAY_EACH (visitor, &inquiry->stall->visitors) {
        double share = visitor->outsider.amount / 100 / visitor->seconds;
        double presence = MIN(2 * visitor->seconds / inquiry->stall->seconds, 1);
        if (visitor->outsider.role == OUTSIDER_ON_CPU)
            offer_rival(&best, &total,
                        (struct rival){visitor->outsider.who, share, share * sqrt(presence)});
    }
    ARRAY_EACH (suspect, &inquiry->suspects) {
        const struct actor *actor = suspect->actor;
        double share = actor->usage[USAGE_RUN_S] / inquiry->stall->seconds;
        bool shares_cores =
            (actor->cores & victim->actor->cores) || !actor->cores || !victim->actor->cores;
        if (victim != inquiry->feeder && strcmp(actor->who.name, victim->actor->who.name) == 0)
            by_kin += suspect == victim ? 0 : share;
        else if (!suspect->is_in_chain && shares_cores)
            offer_rival(
                &best, &total,
                (struct rival){actor->who, suspect->now.share[WAIT_RUNNING],
                               share * (inquiry->healthy ? MAX(suspect->change, 0.15) : 1)});
    }
    if (by_kin > total)
        return end_chain_with(inquiry, CAUSE_CPU_BOUND);
    inquiry_cite_gauge(inquiry, GAUGE_PSI_CPU);
    inquiry_cite_gauge(inquiry, during(inquiry, GAUGE_STEAL) >= 10 ? GAUGE_STEAL : GAUGE_CPU);
    if (best.who.pid) {
        finding->culprit = best.who;
        finding_add_evidence(finding, "rival_cpu_pct", N_("culprit running"), "%",
                             measured(100 * best.cpu_share), absent(ABSENT_UNSUPPORTED));
    }
    return true;
}

static bool is_frame_rate(double rate)
{
    static const double rates[] = {24, 30, 60, 72, 75, 90, 120, 144, 165, 240};
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        if (rate > 0.975 * rates[i] && rate < 1.01 * rates[i])
            return true;
    return false;
}

/* A cap is a sleep like any other, but for the rate that it keeps. */
static bool paced(struct inquiry *inquiry)
{
    struct finding *finding = inquiry->finding;
    if (!inquiry->feeder || during(inquiry, GAUGE_GPU_UTIL) + during(inquiry, GAUGE_PROGRESS) < 2)
        return false;
    const struct link *first = finding->chain;
    bool may_count_frames = !is_present(stretch_mean(inquiry->stall, GAUGE_WORKING));
    double rate = may_count_frames && is_frame_rate(during(inquiry, GAUGE_PROGRESS))
                      ? during(inquiry, GAUGE_PROGRESS)
                      : inquiry_step_rate(inquiry);
    /* Vsync is waited for in the driver, or through a compositor or a thread of the driver's. */
    bool is_open_wait = finding->root_cause == CAUSE_UNKNOWN ||
                        finding->root_cause == CAUSE_PEER_WAIT ||
                        finding->root_cause == CAUSE_LOCK_WAIT;
    /* A thread may wake several times in a step, but no frame is without one. */
    double counted = may_count_frames ? during(inquiry, GAUGE_PROGRESS) : 0;
    is_open_wait &= !inquiry->healthy || counted == 0 || counted > 0.9 * rate;
    bool is_paced =
        first->cause == CAUSE_SLEEPING
            ? is_frame_rate(rate) || (first->kind == WAIT_DEADLINE && rate >= 23 && rate <= 500)
            : is_open_wait && first->share > 0 && rate > 50 && is_frame_rate(rate);
    if (!is_paced && finding->root_cause != CAUSE_PACED)
        return false;
    finding_add_evidence(finding, "frames_per_s", N_("frames"), "/s", measured(rate),
                         absent(ABSENT_UNSUPPORTED));
    finding->chain_length = finding->root_cause == CAUSE_PACED ? finding->chain_length : 1;
    end_chain_with(inquiry, CAUSE_PACED);
    finding->cause = CAUSE_PACED;
    return true;
}

static bool disk_io(struct inquiry *inquiry)
{
    if (inquiry->finding->root_cause != CAUSE_DISK_IO)
        return false;
    if (inquiry->last && inquiry->last->now.written_bytes > inquiry->last->now.read_bytes)
        inquiry->finding->advice = N_("Write in the background, less often, or to faster storage.");
    inquiry_cite_gauge(inquiry, GAUGE_DISK_UTIL);
    inquiry_cite_gauge(inquiry, GAUGE_PSI_IO);
    return true;
}

static bool unknown(struct inquiry *inquiry)
{
    struct finding *finding = inquiry->finding;
    if (finding->root_cause != CAUSE_UNKNOWN)
        return false;
    for (enum gauge gauge = GAUGE_PSI_CPU; gauge <= GAUGE_PSI_IO; gauge++)
        inquiry_cite_gauge(inquiry, gauge);
    finding->confidence = 0;
    const struct link *last = inquiry->last ? &finding->chain[finding->chain_length - 1] : NULL;
    if (!last)
        finding->advice = N_("No thread of the program was recorded. Start it with gpuwhy run, or "
                             "record with --filter pid:N.");
    else if (last->kind == WAIT_GPU ||
             (last->share <= 0 && during(inquiry, GAUGE_GPU_UTIL) >= WELL_USED_PCT))
        finding->advice =
            N_("The thread was waiting for the GPU itself: a long or hung kernel, or a collective "
               "that waits for another rank. Give explain every rank's recording.");
    else if (last->share > 0)
        finding->advice =
            N_("What the thread waited for could not be read. gpuwhy doctor says "
               "whether gpuwhy run or root would help, which in a sandbox they do not.");
    return true;
}

void rules_apply(struct inquiry *inquiry)
{
    static bool (*const rules[])(struct inquiry *) = {
        gpu_lost,    vram_full,       gpu_throttled, sudden_job_wait, gpu_shared,
        device_time, memory_pressure, cpu_quota,     clock_fault,     cpu_rival,
        paced,       job_wait,        disk_io,       unknown,
    };
    for (size_t i = 0; i < COUNT_OF(rules) && !rules[i](inquiry); i++)
        continue;
}
