#include "analysis/live/live_state.h"

#include <math.h>

#include "analysis/status.h"
#include "base/clock.h"
#include "base/text.h"

enum {
    NOTICE_LIMIT = 32,
    EPISODES_KEPT = 1024,
};

static struct live_gpu *find_gpu(const struct live_state *live, int index)
{
    ARRAY_EACH (gpu, &live->gpus)
        if ((*gpu)->why.gpu == index)
            return *gpu;
    return NULL;
}

static bool is_wanted(const struct live_state *live, int index)
{
    return !live->wanted_gpus ||
           (index >= 0 && index < GPU_LIMIT && live->wanted_gpus >> index & 1);
}

static int compare_gpus(const void *left, const void *right)
{
    return COMPARE((*(struct live_gpu *const *)left)->why.gpu,
                   (*(struct live_gpu *const *)right)->why.gpu);
}

static struct point empty_point(void)
{
    return (struct point){{NAN, NAN, NAN, NAN}, false};
}

static struct live_gpu *add_gpu(struct live_state *live, int index)
{
    struct live_gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu || !ARRAY_ADD(&live->gpus, gpu)) {
        free(gpu);
        return NULL;
    }
    gpu->why.gpu = index;
    for (size_t i = 0; i < HISTORY_TICKS; i++)
        gpu->history[i] = empty_point();
    ARRAY_SORT(&live->gpus, compare_gpus);
    return gpu;
}

static float plotted(struct value value)
{
    return is_present(value) ? (float)CLAMP(value.number, 0, 1e9) : NAN;
}

/* The card's own counter is exact. Without one, or while it is away, power is summed up. */
static void count_energy(struct live_gpu *gpu, const struct sensor_row *counter, double seconds)
{
    struct value before = gpu->native_energy_j;
    struct value power = gpu->row.values[GPU_POWER];
    gpu->native_energy_j = counter ? counter->value : absent(ABSENT_UNSUPPORTED);
    if (is_present(before) && is_present(gpu->native_energy_j))
        gpu->energy_j.number += MAX(gpu->native_energy_j.number - before.number, 0);
    else if (is_present(gpu->native_energy_j) && !is_present(gpu->energy_j))
        gpu->energy_j = gpu->native_energy_j;
    else if (is_present(power))
        gpu->energy_j = measured(gpu->energy_j.number + MAX(power.number, 0) * seconds);
}

static void count_totals(struct live_state *live, struct live_gpu *gpu)
{
    const struct sample *sample = engine_sample(live->engine);
    const struct gpu_sample *own = sample_gpu(sample, gpu->row.index);
    if (own && is_present(own->gauges[GAUGE_GPU_UTIL])) {
        gpu->measured_s += sample->seconds;
        gpu->busy_s += sample->seconds * own->gauges[GAUGE_GPU_UTIL].number / 100;
    }
    int reasons = throttle_reasons(gpu->row.values[GPU_THROTTLE]);
    for (size_t bit = 0; bit < COUNT_OF(gpu->throttled_s); bit++)
        gpu->throttled_s[bit] += reasons >> bit & 1 ? sample->seconds : 0;
    count_energy(gpu, sensor_find(&live->sensors, gpu->row.index, SENSOR_ENERGY, ""),
                 sample->seconds);
}

/* A stall is known for one only some ticks after it began. */
static void mark_stall(const struct live_state *live, struct point *history,
                       const struct finding *stall)
{
    for (int64_t age = 0; stall->seconds > 0 && age < MIN(live->tick_count, HISTORY_TICKS); age++) {
        size_t slot = live_slot(live, age);
        if (live->times_ns[slot] <= stall->start_ns + NS_PER_MS)
            break;
        history[slot].is_stalled |=
            live->times_ns[slot] - live->interval_ns < stall->end_ns - NS_PER_MS;
    }
}

static void mark_booked_stall(const struct live_state *live, struct point *history, int index)
{
    const struct book *book = engine_book(live->engine, index);
    if (book &&
        live_time_ns(live) - book->account.last_episode.end_ns <= PENDING_LIMIT * live->interval_ns)
        mark_stall(live, history, &book->account.last_episode);
}

static void take_gpu(struct live_state *live, const struct gpu_row *row)
{
    struct live_gpu *gpu = find_gpu(live, row->index);
    if (!gpu && (!is_wanted(live, row->index) || !(gpu = add_gpu(live, row->index))))
        return;
    gpu->row = *row;
    if (row->device)
        gpu->device = *row->device;
    else
        gpu->device = (struct device){.index = row->index, .backend = "", .vendor = ""};
    if (!gpu->device.name[0])
        TEXT_COPY(gpu->device.name, row->name);
    gpu->row.device = &gpu->device;
    gpu->row.name = gpu->device.name;
    gpu->row.status = presence_name(presence_named(row->status));
    if (row->vram_kind)
        gpu->row.vram_kind = strcmp(row->vram_kind, "unified") == 0 ? "unified" : "dedicated";

    gpu->history[live_slot(live, 0)] =
        (struct point){{plotted(row->values[GPU_UTIL]), plotted(row->values[GPU_MEM_UTIL]),
                        plotted(row->values[GPU_VRAM_USED_PCT]), plotted(row->values[GPU_POWER])},
                       false};
    count_totals(live, gpu);
    mark_booked_stall(live, gpu->history, row->index);
}

static const int64_t fault_remembered_ns = 3600 * NS_PER_S;

/* A program's own fault often follows the card's, and must not hide it. */
static void note_xid(struct live_gpu *gpu, int xid, int64_t now_ns)
{
    size_t place = 0;
    if (now_ns - gpu->last_xid_ns >= fault_remembered_ns)
        memset(gpu->xids, 0, sizeof gpu->xids);
    while (place < XIDS_KEPT - 1 && gpu->xids[place] != xid)
        place++;
    memmove(gpu->xids + 1, gpu->xids, place * sizeof *gpu->xids);
    gpu->xids[0] = xid;
    gpu->last_xid_ns = now_ns;
}

static void take_events(struct live_state *live, const struct tick *tick)
{
    ARRAY_EACH (event, &tick->events) {
        struct live_gpu *gpu = find_gpu(live, (int)event_get(event, "gpu_index").number);
        const char *message = event_get(event, "message").text;
        if (event->type == EVENT_MISSED_TICKS) {
            live->missed_ticks += (uint64_t)event_get(event, "count").number;
        } else if (event->type == EVENT_GPU_XID && gpu) {
            note_xid(gpu, (int)event_get(event, "xid").number, live_clock_ns(live));
        } else if (message && live->notices.count < NOTICE_LIMIT) {
            struct error notice = {0};
            TEXT_COPY(notice.message, message);
            TEXT_COPY(notice.english, message);
            notice_add(&live->notices, &notice);
        }
    }
}

static struct live_thread *add_thread(struct live_state *live, int pid, int tid, const char *name,
                                      const struct tick *tick, struct value cpu_pct,
                                      struct value runq_wait_ms)
{
    struct live_thread *thread =
        live->threads.count < LIVE_THREAD_LIMIT ? ARRAY_PUSH(&live->threads) : NULL;
    if (!thread)
        return NULL;
    *thread = (struct live_thread){pid, tid, .cpu_pct = cpu_pct};
    TEXT_COPY(thread->name, name);
    if (is_present(runq_wait_ms) && tick->elapsed_ns)
        thread->queued_pct =
            measured(MIN(tick_percent(tick, runq_wait_ms.number * NS_PER_MS).number, 100));
    return thread;
}

static void take_threads(struct live_state *live, const struct tick *tick)
{
    live->threads.count = 0;
    ARRAY_EACH (row, &tick->waits) {
        struct live_thread *thread =
            add_thread(live, row->pid, row->tid, row->name, tick, row->cpu_pct, row->runq_wait_ms);
        if (thread)
            TEXT_COPY(thread->waits, row->waits);
    }
    size_t watched = live->threads.count;
    ARRAY_EACH (row, &tick->threads) {
        struct live_thread *thread = NULL;
        for (size_t i = 0; i < watched && !thread; i++)
            thread = live->threads.items[i].tid == row->tid ? &live->threads.items[i] : NULL;
        if (!thread && !(thread = add_thread(live, row->pid, row->tid, row->name, tick,
                                             row->cpu_pct, row->runq_wait_ms)))
            return;
        thread->state = row->state[0];
        if (row->wchan && strcmp(row->wchan, "0") != 0)
            TEXT_COPY(thread->wchan, row->wchan);
    }
}

static const char *lasting_type(const char *type)
{
    return strchr(type, 'C') ? (strchr(type, 'G') ? "C+G" : "C") : "G";
}

/* A followed process that is on no GPU is listed too, since it may be what the GPU waits for. */
static void add_followed(struct live_state *live)
{
    size_t on_gpus = live->processes.count;
    ARRAY_EACH (thread, &live->threads) {
        struct process_row *process = NULL;
        ARRAY_EACH (row, &live->processes)
            process = !process && row->pid == thread->pid ? row : process;
        if (!process && live->processes.count < LIVE_PROCESS_LIMIT &&
            (process = ARRAY_PUSH(&live->processes)))
            *process = (struct process_row){.gpu_index = -1, .pid = thread->pid};
        if (!process || process < live->processes.items + on_gpus)
            continue;
        process->cpu_pct = value_sum(process->cpu_pct, thread->cpu_pct);
        if (thread->tid == thread->pid || !process->name[0])
            TEXT_COPY(process->name, thread->name);
    }
}

static bool has_later_sample(const struct tick *tick, const struct process_row *row)
{
    const struct process_row *end =
        tick->processes.items + MIN(tick->processes.count, LIVE_PROCESS_LIMIT);
    for (const struct process_row *later = row + 1; later < end; later++)
        if (later->pid == row->pid && later->gpu_index == row->gpu_index)
            return true;
    return false;
}

/*
 * monitor, which writes no header, gives its processes only whole seconds. One tick then has all
 * the samples of a second, and the ticks between have none.
 */
static void take_processes(struct live_state *live, const struct tick *tick)
{
    bool is_coarse = !live->host[0];
    while (live->processes.count > 0 &&
           live->processes.items[live->processes.count - 1].gpu_index < 0)
        live->processes.count--;
    if (tick->processes.count > 0)
        live->listed_ns = live_time_ns(live);
    else if (is_coarse && live_time_ns(live) - live->listed_ns < NS_PER_S)
        return;

    live->processes.count = 0;
    ARRAY_EACH (gpu, &live->gpus)
        (*gpu)->process_count = 0;
    ARRAY_EACH (row, &tick->processes) {
        if (!is_wanted(live, row->gpu_index) || (is_coarse && has_later_sample(tick, row)))
            continue;
        struct process_row own = *row;
        struct live_gpu *gpu = find_gpu(live, row->gpu_index);
        own.type = lasting_type(row->type);
        if (gpu)
            gpu->process_count++;
        if (live->processes.count < LIVE_PROCESS_LIMIT)
            (void)ARRAY_ADD(&live->processes, own);
    }
}

static void take_host(struct live_state *live, const struct tick *tick)
{
    struct point *point = &live->host_history[live_slot(live, 0)];
    *point = empty_point();
    ARRAY_EACH (row, &tick->system) {
        live->system = *row;
        point->values[TREND_LOAD] = plotted(row->cpu_util_pct);
    }
    if (tick->disks.count > 0)
        live->disks.count = 0;
    ARRAY_EACH (row, &tick->disks) {
        struct live_disk disk = {.row = *row};
        disk.row.device = NULL;
        TEXT_COPY(disk.name, row->device);
        /* In whole seconds, a tick can have several samples of one disk. */
        struct live_disk *earlier = NULL;
        ARRAY_EACH (known, &live->disks)
            earlier = strcmp(known->name, disk.name) == 0 ? known : earlier;
        if (earlier)
            *earlier = disk;
        else if (live->disks.count < LIVE_DISK_LIMIT)
            (void)ARRAY_ADD(&live->disks, disk);
    }
}

const struct live_thread *live_thread(const struct live_state *live, int tid)
{
    ARRAY_EACH (thread, &live->threads)
        if (thread->tid == tid)
            return thread;
    return NULL;
}

const struct live_gpu *live_gpu_of(const struct live_state *live, const struct why *why)
{
    return find_gpu(live, why->gpu);
}

static void take_info(struct live_state *live, const struct run_info *info)
{
    TEXT_COPY(live->host, info->host);
    live->cpu_count = info->cpu_count;
    live->interval_ns = MAX(info->interval_ns, NS_PER_MS);
    if (live->tick_count == 0)
        ARRAY_EACH (notice, &info->notices)
            notice_add(&live->notices, notice);
}

static void free_gpus(struct live_state *live)
{
    ARRAY_EACH (gpu, &live->gpus)
        free(*gpu);
    live->gpus.count = 0;
}

/* The next run of a recording may have other cards and tables, and must not show the last one's. */
static void forget_run(struct live_state *live)
{
    free_gpus(live);
    live->progress = (struct why){0};
    live->jobs_judged_ns = 0;
    recent_account_free(&live->recent);
    engine_free(live->engine);
    live->engine = engine_new(
        (struct explain_options){.gpus = live->wanted_gpus, .episode_limit = EPISODES_KEPT});
    live->sensors.count = live->processes.count = live->disks.count = 0;
    live->system = (struct system_row){0};
}

void live_state_add(struct live_state *live, const struct run_info *info, const struct tick *tick)
{
    if (tick->starts_run || !live->engine)
        forget_run(live);
    take_info(live, info);
    live->tick_count++;
    live->times_ns[live_slot(live, 0)] = tick_epoch_ns(tick);
    engine_add(live->engine, info, tick);
    sensor_list_update(&live->sensors, &tick->sensors);
    ARRAY_EACH (gpu, &live->gpus)
        (*gpu)->history[live_slot(live, 0)] = empty_point();
    take_host(live, tick);
    ARRAY_EACH (row, &tick->gpus)
        take_gpu(live, row);
    if (live->gpus.count == 0)
        mark_booked_stall(live, live->host_history, STAND_IN);
    take_events(live, tick);
    take_threads(live, tick);
    take_processes(live, tick);
    add_followed(live);
    live->driver_jobs.are_timed = info->has_table[TABLE_JOBS];
    driver_job_lines_update(&live->driver_jobs, tick);
    if (info->signals)
        probe_lines_update(&live->probes, info->signals, tick);
}

static const int64_t jobs_period_ns = NS_PER_S;

/* Below its limit. Many cards work some degrees under that for good. */
static const double hot_margin_c = 3;

/* Many slots have half of the lanes by design, and an idle card may narrow its link by itself. */
static const double narrow_link = 0.5, working_pct = 50;

static void judge(const struct live_state *live, struct why *why, int index, struct point *history)
{
    *why = why_of(live->engine, index);
    if (why->state == WHY_STALLED)
        mark_stall(live, history, &why->finding);
    mark_stall(live, history, &why->latest_stall);
}

static void judge_rank(struct live_state *live, const struct job *job, const struct rank *rank)
{
    struct live_gpu *gpu = rank->has_own_gpu ? find_gpu(live, rank->gpu) : NULL;
    bool is_news = job->trouble > TROUBLE_STRAGGLERS ||
                   (job->trouble && (job->waited_share >= LOSING_SHARE || job->has_stalled));
    /* Where no launcher numbered the ranks, the process tree has. */
    ARRAY_EACH (row, &live->processes)
        row->rank = row->pid == rank->who.pid && !is_present(row->rank) ? measured(rank->id.number)
                                                                        : row->rank;
    if (!gpu || !is_news || gpu->why.job || (rank->end_ns && gpu->why.state != WHY_VACANT))
        return;
    gpu->why.job = job;
    gpu->why.rank = rank;
    if (job->trouble >= TROUBLE_HANG && !rank->end_ns) {
        gpu->why.is_hung = true;
        gpu->why.state = WHY_STALLED;
    } else if (gpu->why.state == WHY_BUSY) {
        gpu->why.state = WHY_UNDERUSED;
    }
}

static void judge_jobs(struct live_state *live)
{
    if (llabs(live_time_ns(live) - live->jobs_judged_ns) >= jobs_period_ns) {
        explanation_free(&live->of_jobs);
        live->of_jobs = engine_explain_jobs(live->engine);
        live->jobs_judged_ns = live_time_ns(live);
        if (live->is_public)
            explanation_forget_targets(&live->of_jobs);
    }
    ARRAY_EACH (job, &live->of_jobs.jobs)
        ARRAY_EACH (rank, &job->ranks)
            judge_rank(live, job, rank);
}

static struct value above_zero(const struct sensor_row *row)
{
    return row && row->value.number > 0 ? row->value : absent(ABSENT_UNSUPPORTED);
}

static void note_fault(struct live_gpu *gpu, enum card_fault fault, double number, double limit)
{
    gpu->faults[fault] = measured(number);
    gpu->fault_limits[fault] = limit;
}

static void judge_sensor(struct live_gpu *gpu, const struct sensor_row *row)
{
    const struct quantity *quantity = quantity_named(row->quantity);
    ptrdiff_t id = quantity ? quantity - quantities : -1;
    double number = row->value.number, limit = row->limit.number;
    if (!is_present(row->value)) {
        if (id == SENSOR_TEMPERATURE || id == SENSOR_ECC_UNCORRECTED || id == SENSOR_PCIE_WIDTH)
            note_fault(gpu, FAULT_UNREAD_SENSORS, gpu->faults[FAULT_UNREAD_SENSORS].number + 1, 0);
    } else if (id == SENSOR_TEMPERATURE && limit > 0 && number >= limit - hot_margin_c) {
        note_fault(gpu, FAULT_HOT, number, limit);
    } else if (id == SENSOR_PCIE_WIDTH && number < narrow_link * limit &&
               gpu->why.util.number >= working_pct) {
        note_fault(gpu, FAULT_NARROW_LINK, number, limit);
    } else if (id == SENSOR_NVLINK_ACTIVE) {
        gpu->most_nvlinks = MAX(gpu->most_nvlinks, number);
        if (number < gpu->most_nvlinks)
            note_fault(gpu, FAULT_NVLINK_DOWN, number, gpu->most_nvlinks);
    }
}

static void find_faults(const struct live_state *live, struct live_gpu *gpu)
{
    const struct sensor_row *corrected =
        sensor_find(&live->sensors, gpu->row.index, SENSOR_ECC_CORRECTED, "");
    struct value *faults = gpu->faults;
    int64_t now_ns = live_clock_ns(live);
    memset(faults, 0, sizeof gpu->faults);
    if (corrected && is_present(gpu->corrected) && corrected->value.number > gpu->corrected.number)
        gpu->corrected_ns = now_ns;
    gpu->corrected = corrected && is_present(corrected->value) ? corrected->value : gpu->corrected;
    if (gpu->last_xid_ns && now_ns - gpu->last_xid_ns < fault_remembered_ns)
        faults[FAULT_XID] = measured(gpu->xids[0]);
    if (gpu->corrected_ns && now_ns - gpu->corrected_ns < fault_remembered_ns)
        faults[FAULT_ECC_RISING] = gpu->corrected;
    faults[FAULT_ECC_UNCORRECTED] =
        above_zero(sensor_find(&live->sensors, gpu->row.index, SENSOR_ECC_UNCORRECTED, ""));
    if (presence_named(gpu->row.status) != PRESENT)
        return;
    gpu->had_load |= is_present(gpu->row.values[GPU_UTIL]);
    if (gpu->had_load && !is_present(gpu->row.values[GPU_UTIL]) && !gpu->device.mig_enabled)
        faults[FAULT_UNREAD_LOAD] = measured(1);
    ARRAY_EACH (row, &live->sensors)
        if (row->gpu_index == gpu->row.index)
            judge_sensor(gpu, row);
}

void live_state_judge(struct live_state *live)
{
    ARRAY_EACH (gpu, &live->gpus)
        judge(live, &(*gpu)->why, (*gpu)->row.index, (*gpu)->history);
    if (live->gpus.count == 0)
        judge(live, &live->progress, STAND_IN, live->host_history);
    ARRAY_EACH (gpu, &live->gpus)
        find_faults(live, *gpu);
    judge_jobs(live);
    recent_account_update(&live->recent, live->engine, live_time_ns(live));
}

enum card_fault live_gpu_worst_fault(const struct live_gpu *gpu)
{
    enum card_fault fault = 0;
    while (fault < FAULT_COUNT && !(gpu && is_present(gpu->faults[fault])))
        fault++;
    return fault;
}

/* Each kind of news has a whole number, and within it the worse or the longer is higher. */
static double urgency_of(const struct live_gpu *gpu)
{
    const struct why *why = &gpu->why;
    enum presence status = presence_named(gpu->row.status);
    if (status == ABSENT_LOST || status == ABSENT_STALE)
        return 8;
    if (why->job)
        return (why->is_hung ? 7 : 5.5) + job_blames(why->job, why->rank->id.number) / 4.0;
    if (why->state == WHY_STALLED)
        return 6 + 0.5 * why->is_hung +
               0.4 * weight_of_hang(&why->finding) / (weight_of_hang(&why->finding) + 600);
    if (why->state == WHY_UNDERUSED && why->is_job && !cause_is_by_design(why->finding.root_cause))
        return 5 + why->lost_share / 2;
    if (live_gpu_worst_fault(gpu) <= FAULT_ECC_UNCORRECTED)
        return 4.9;
    if (why->last_stall.seconds > 0)
        return 4 + 0.8 * why->last_stall.seconds / (why->last_stall.seconds + 60);
    if (live_gpu_worst_fault(gpu) < FAULT_COUNT)
        return 3.5;
    return why->state == WHY_BUSY ? 3 : why->state == WHY_UNDERUSED ? 2 : why->state == WHY_VACANT;
}

const struct why *live_worst(const struct live_state *live)
{
    const struct live_gpu *worst = NULL;
    ARRAY_EACH (gpu, &live->gpus)
        if (!worst || urgency_of(*gpu) > urgency_of(worst))
            worst = *gpu;
    return worst ? &worst->why : &live->progress;
}

void live_state_free(struct live_state *live)
{
    free_gpus(live);
    explanation_free(&live->of_jobs);
    recent_account_free(&live->recent);
    engine_free(live->engine);
    probe_lines_free(&live->probes);
    ARRAY_FREE(&live->driver_jobs.lines);
    ARRAY_FREE(&live->notices);
    ARRAY_FREE(&live->gpus);
    ARRAY_FREE(&live->sensors);
    ARRAY_FREE(&live->processes);
    ARRAY_FREE(&live->threads);
    ARRAY_FREE(&live->disks);
    memset(live, 0, sizeof *live);
}
