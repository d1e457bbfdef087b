#include "analysis/moments/digester.h"

#include "analysis/moments/job_waits.h"
#include "base/clock.h"
#include "base/text.h"
#include "model/signals/progress.h"
#include "model/signals/traced.h"

enum {
    REMEMBERED_LIMIT = 65536
};

static void remember(struct idmap *map, uint64_t id, size_t position)
{
    if (map->count >= REMEMBERED_LIMIT)
        idmap_clear(map);
    idmap_put(map, id, position);
}

static struct task process_named(int pid, const char *name)
{
    struct task task = {.pid = pid, .tid = pid};
    TEXT_COPY(task.name, name ? name : "");
    return task;
}

static void add_outsider(struct moment *moment, struct outsider outsider)
{
    struct outsider *slot =
        moment->outsiders.count < MOMENT_OUTSIDER_LIMIT ? ARRAY_PUSH(&moment->outsiders) : NULL;
    if (slot)
        *slot = outsider;
}

static void update_unlisted(struct digester *digester, struct outsider outsider, bool is_there)
{
    size_t kept = 0;
    ARRAY_EACH (known, &digester->unlisted)
        if (known->who.pid != outsider.who.pid || known->gpu != outsider.gpu)
            digester->unlisted.items[kept++] = *known;
    digester->unlisted.count = kept;
    if (is_there && kept < MOMENT_OUTSIDER_LIMIT)
        (void)ARRAY_ADD(&digester->unlisted, outsider);
}

static void take_looks(struct thread_sample *sample, const char *waits)
{
    struct thread_wait wait;
    for (const char *at = waits; sample->look_count < LOOK_LIMIT && wait_scan(&at, &wait);) {
        sample->looks[sample->look_count++] = (uint8_t)wait.kind;
        for (int i = 0; i < wait.peer_count && sample->peer_count < WAIT_PEER_LIMIT; i++) {
            sample->peer_kinds[sample->peer_count] = (uint8_t)wait.kind;
            sample->peers[sample->peer_count++] = wait.peers[i];
        }
    }
}

static void take_late_frame(struct moment *moment, const struct tick_event *event, int pid)
{
    struct late_frame frame = {
        event_get(event, "start_ns").number, event_get(event, "duration_ns").number,
        event_get(event, "usual_ns").number, pid,
        moment->late_threads.count,          0};
    bool is_sane = frame.usual_ns > 0 && frame.length_ns > frame.usual_ns &&
                   frame.length_ns < 86400 * NS_PER_S && frame.start_ns > 0 &&
                   frame.start_ns < INT64_MAX / 2;
    if (is_sane && moment->late_frames.count < MOMENT_LATE_LIMIT)
        (void)ARRAY_ADD(&moment->late_frames, frame);
}

static void take_late_thread(struct moment *moment, const struct tick_event *event, struct task who)
{
    size_t count = moment->late_frames.count;
    struct late_frame *frame = count ? &moment->late_frames.items[count - 1] : NULL;
    struct thread_sample sample = {.who = who};
    int64_t tid = event_get(event, "tid").number;
    sample.who.tid = (int)tid;
    if (event_get(event, "waits").text)
        take_looks(&sample, event_get(event, "waits").text);
    if (frame && frame->pid == who.pid && tid > 0 && tid <= PID_LIMIT && sample.look_count > 0 &&
        frame->thread_count < LATE_THREAD_LIMIT && moment->late_threads.count < MOMENT_LATE_LIMIT &&
        ARRAY_ADD(&moment->late_threads, sample))
        frame->thread_count++;
}

static void take_event(struct moment *moment, struct digester *digester,
                       const struct tick_event *event)
{
    int pid = (int)event_get(event, "pid").number;
    const char *role = event_get(event, "role").text;
    struct outsider outsider = {.who = process_named(pid, event_get(event, "name").text),
                                .gpu = (int)event_get(event, "gpu_index").number,
                                .amount = (double)event_get(event, "cpu_pct").number};
    switch (event->type) {
    case EVENT_PROCESS_START:
        remember(&digester->followed, (uint64_t)pid, 0);
        break;
    case EVENT_PROCESS_EXIT:
        digester->target_has_ended |= role && strcmp(role, "target") == 0;
        break;
    case EVENT_CPU_RIVAL:
        add_outsider(moment, outsider);
        break;
    case EVENT_GPU_JOINED:
    case EVENT_GPU_LEFT:
        update_unlisted(digester, outsider, event->type == EVENT_GPU_JOINED);
        break;
    case EVENT_GPU_RIVAL:
        ARRAY_EACH (known, &digester->unlisted)
            if (known->who.pid == pid && known->gpu == outsider.gpu)
                known->load = measured((double)event_get(event, "util_pct").number);
        break;
    case EVENT_GPU_XID:
        moment->xid = moment->xid ? moment->xid : (int)event_get(event, "xid").number;
        break;
    case EVENT_CLOCK_STEP:
        moment->clock_step_ns = event_get(event, "step_ns").number;
        break;
    case EVENT_CLOCKSOURCE:
        moment->changes_clocksource = true;
        break;
    case EVENT_LATE_FRAME:
        take_late_frame(moment, event, pid);
        break;
    case EVENT_LATE_FRAME_THREAD:
        take_late_thread(moment, event, outsider.who);
        break;
    default:
        break;
    }
}

static struct value as_percent(bool is_known, bool is_so)
{
    return is_known ? measured(is_so ? 100 : 0) : absent(ABSENT_UNSUPPORTED);
}

static void take_gpu(struct moment *moment, struct digester *digester, const struct gpu_row *row)
{
    struct gpu_sample *sample = moment->gpus.count < GPU_LIMIT ? ARRAY_PUSH(&moment->gpus) : NULL;
    if (!sample)
        return;
    const struct value *values = row->values;
    uint64_t bit = UINT64_C(1) << row->index;
    bool is_empty = !is_present(values[GPU_UTIL]) && !is_present(values[GPU_VRAM_TOTAL]);
    enum presence status = is_empty ? presence_named(row->status) : PRESENT;
    bool is_asleep = presence_is_at_rest(status);
    /* monitor's files have no status, so there a card is lost when it no longer answers. */
    bool is_lost =
        is_empty && !is_asleep && status != ABSENT_DENIED && (digester->measured_gpus & bit);
    digester->measured_gpus |= is_present(values[GPU_UTIL]) ? bit : 0;
    bool has_reasons = is_present(values[GPU_THROTTLE]);
    int reasons = throttle_reasons(values[GPU_THROTTLE]);

    *sample = (struct gpu_sample){
        row->index,
        values[GPU_UTIL].number,
        is_present(row->sampled_util_pct),
        {
            [GAUGE_GPU_UTIL] = is_asleep ? measured(0) : values[GPU_UTIL],
            [GAUGE_MEM_UTIL] = values[GPU_MEM_UTIL],
            [GAUGE_POWER] = values[GPU_POWER],
            [GAUGE_CLOCK] = values[GPU_SM_CLOCK],
            [GAUGE_TEMP] = values[GPU_TEMP],
            [GAUGE_VRAM_PCT] = values[GPU_VRAM_USED_PCT],
            [GAUGE_GTT] = values[GPU_GTT_USED],
            [GAUGE_SM_ACTIVE] = values[GPU_SM_ACTIVE],
            [GAUGE_SM_OCCUPANCY] = values[GPU_SM_OCCUPANCY],
            [GAUGE_POWER_LIMITED] = as_percent(has_reasons, reasons & THROTTLE_POWER),
            [GAUGE_HEAT_LIMITED] = as_percent(has_reasons, reasons & THROTTLE_HEAT),
            [GAUGE_BRAKED] = as_percent(has_reasons, reasons & THROTTLE_HARDWARE),
            [GAUGE_LOST] = as_percent(true, is_lost),
        }};
    struct value *util = &sample->gauges[GAUGE_GPU_UTIL];
    *util = sample->is_sampled ? row->sampled_util_pct : *util;
    if (util->number < 0 || util->number > 100)
        *util = absent(ABSENT_UNSUPPORTED);
}

static void take_machine(struct moment *moment, struct digester *digester, const struct tick *tick)
{
    struct value *gauges = moment->gauges;
    ARRAY_EACH (disk, &tick->disks)
        if (is_present(disk->util_pct) && disk->util_pct.number >= gauges[GAUGE_DISK_UTIL].number)
            gauges[GAUGE_DISK_UTIL] = disk->util_pct;
    ARRAY_EACH (row, &tick->system) {
        gauges[GAUGE_CPU] = row->cpu_util_pct;
        gauges[GAUGE_STEAL] = row->cpu_steal_pct;
        gauges[GAUGE_QUOTA] = row->proc_cpu_quota;
        gauges[GAUGE_PSI_CPU] = row->psi_cpu_pct;
        gauges[GAUGE_PSI_MEMORY] = row->psi_mem_pct;
        gauges[GAUGE_PSI_IO] = row->psi_io_pct;
        gauges[GAUGE_MEMORY_AVAILABLE] = row->mem_avail_mib;
        if (is_present(row->proc_throttled_ms) && tick->elapsed_ns)
            gauges[GAUGE_QUOTA_HELD] =
                tick_percent(tick, row->proc_throttled_ms.number * NS_PER_MS);
        moment->all_have_ended =
            digester->has_seen_threads && row->proc_threads.number < 1 && tick->threads.count == 0;
        digester->has_seen_threads |= row->proc_threads.number >= 1;
    }
    moment->target_has_ended = digester->target_has_ended || moment->all_have_ended;
}

static void take_tenants(struct moment *moment, struct digester *digester, const struct tick *tick)
{
    bool has_loads = false;
    ARRAY_EACH (row, &tick->processes) {
        add_outsider(moment,
                     (struct outsider){process_named(row->pid, row->name), OUTSIDER_ON_GPU,
                                       row->gpu_index, row->vram_mib.number, row->util_pct});
        has_loads |= is_present(row->util_pct);
    }
    /* Where processes have loads, one that had no event for its own was all but idle. */
    ARRAY_EACH (unlisted, &digester->unlisted) {
        add_outsider(moment, (struct outsider){unlisted->who, OUTSIDER_ON_GPU, unlisted->gpu, 0,
                                               has_loads ? measured(unlisted->load.number)
                                                         : unlisted->load});
        unlisted->load = absent(ABSENT_UNSUPPORTED);
    }
    ARRAY_EACH (outsider, &moment->outsiders)
        if (outsider->role == OUTSIDER_ON_GPU &&
            idmap_has(&digester->followed, (uint64_t)outsider->who.pid))
            outsider->role = OUTSIDER_OWN_ON_GPU;
}

static float within(double number, double highest)
{
    return (float)CLAMP(number, 0, highest);
}

static struct thread_sample *add_sample(struct moment *moment, struct task who, const char *name,
                                        struct value cpu_pct, struct value runq_wait_ms)
{
    if (moment->threads.count == MOMENT_THREAD_LIMIT ||
        !ARRAY_RESERVE(&moment->threads, moment->threads.count + 1))
        return NULL;
    struct thread_sample *sample = &moment->threads.items[moment->threads.count++];
    *sample = (struct thread_sample){.who = who};
    TEXT_COPY(sample->who.name, name);
    sample->usage[USAGE_SECONDS] = (float)moment->seconds;
    sample->usage[USAGE_RUN_S] = within(cpu_pct.number / 100, 1) * (float)moment->seconds;
    sample->usage[USAGE_QUEUED_S] = within(runq_wait_ms.number / 1000, 1e6);
    return sample;
}

static void set_wakes(struct thread_sample *sample, struct value wakes)
{
    if (!is_present(wakes))
        return;
    sample->usage[USAGE_WAKES] = within(wakes.number, 1e12);
    sample->usage[USAGE_WAKES_KNOWN_S] = sample->usage[USAGE_SECONDS];
}

static void take_waits(struct moment *moment, struct digester *digester, const struct wait_row *row)
{
    struct thread_sample *sample =
        add_sample(moment, (struct task){row->pid, row->tid, row->ppid, ""}, row->name,
                   row->cpu_pct, row->runq_wait_ms);
    if (!sample)
        return;
    idmap_put(&digester->position_by_tid, (uint64_t)row->tid, moment->threads.count - 1);
    set_wakes(sample, row->slices);
    take_looks(sample, row->waits);
}

static enum wait_kind kind_of_row(struct digester *digester, const struct thread_row *row)
{
    if (!row->wchan || row->state[0] == 'R')
        return wait_kind_of_state(row->state, NULL);
    uint64_t key = text_hash(TEXT_HASH_SEED + (unsigned char)row->state[0], row->wchan);
    size_t kind = idmap_get(&digester->kind_by_wchan, key);
    if (kind == IDMAP_NONE) {
        kind = wait_kind_of_state(row->state, row->wchan);
        remember(&digester->kind_by_wchan, key, kind);
    }
    return (enum wait_kind)kind;
}

static void take_thread(struct moment *moment, struct digester *digester,
                        const struct thread_row *row)
{
    size_t position = idmap_get(&digester->position_by_tid, (uint64_t)row->tid);
    struct thread_sample *sample =
        position != IDMAP_NONE
            ? &moment->threads.items[position]
            : add_sample(moment, (struct task){row->pid, row->tid, row->ppid, ""}, row->name,
                         row->cpu_pct, row->runq_wait_ms);
    if (!sample)
        return;
    if (position == IDMAP_NONE)
        idmap_put(&digester->position_by_tid, (uint64_t)row->tid, moment->threads.count - 1);
    /* Another user's threads tell their state, but not their wait. */
    enum wait_kind kind = kind_of_row(digester, row);
    if (sample->look_count == 0)
        sample->looks[sample->look_count++] = (uint8_t)kind;
    else if (sample->looks[0] == WAIT_OTHER)
        sample->looks[0] = (uint8_t)kind;
    /* Slices count preemptions too, so these are the better measure of its rhythm. */
    set_wakes(sample, row->voluntary_switches);
    sample->usage[USAGE_SYSTEM_S] = within(row->sys_pct.number / 100, 1) * (float)moment->seconds;
    sample->usage[USAGE_READ_BYTES] = within(row->read_bytes.number, 1e15);
    sample->usage[USAGE_WRITTEN_BYTES] = within(row->write_bytes.number, 1e15);
    sample->usage[USAGE_MAJOR_FAULTS] = within(row->major_faults.number, 1e12);
    sample->usage[USAGE_WRITE_CALLS] = within(row->write_calls.number, 1e12);
    if (is_present(row->last_cpu))
        sample->cores = UINT64_C(1) << (unsigned)within(row->last_cpu.number, 1e6) % 64;
}

static bool is_idle(const struct thread_row *row)
{
    return row->cpu_pct.number < 1 && row->state[0] == 'S';
}

static void take_threads(struct moment *moment, struct digester *digester, const struct tick *tick)
{
    struct idmap emptied = digester->previous_tids;
    idmap_clear(&emptied);
    digester->previous_tids = digester->position_by_tid;
    digester->position_by_tid = emptied;
    ARRAY_EACH (row, &tick->waits)
        take_waits(moment, digester, row);
    /* Where there are too many, it is the idle ones that are left out. */
    bool is_crowded = tick->waits.count + tick->threads.count > MOMENT_THREAD_LIMIT;
    ARRAY_EACH (row, &tick->threads)
        if (!is_crowded || !is_idle(row) || row->tid == row->pid)
            take_thread(moment, digester, row);

    int last_pid = 0;
    ARRAY_EACH (sample, &moment->threads) {
        if (sample->who.pid != last_pid &&
            !idmap_has(&digester->followed, (uint64_t)sample->who.pid))
            remember(&digester->followed, (uint64_t)sample->who.pid, 0);
        last_pid = sample->who.pid;
        /* One that was born in this interval was not asleep for the part before. */
        float *usage = sample->usage;
        if (digester->previous_tids.count && sample->looks[0] == WAIT_RUNNING &&
            sample->look_count == 1 &&
            !idmap_has(&digester->previous_tids, (uint64_t)sample->who.tid))
            usage[USAGE_SECONDS] =
                MIN(usage[USAGE_SECONDS], usage[USAGE_RUN_S] + usage[USAGE_QUEUED_S]);
    }
}

/* A series that is first seen counts from there, since it may be older than the recording. */
static void take_progress(struct moment *moment, struct digester *digester, const char *wanted,
                          const struct tick *tick)
{
    ARRAY_EACH (slot, &tick->signals->series) {
        const struct series *series = *slot;
        if (series->updated_ns < tick->monotonic_ns || series->origin == ORIGIN_MACHINE ||
            (!wanted && series->type == SERIES_GAUGE) || !progress_is_named(wanted, series->name))
            continue;
        bool is_traced = !wanted && traced_kind(series) == TRACED_KERNELS;
        /* A counter stands for all ranges, since their histograms may skip ticks in a recording. */
        if ((is_traced && digester->device_use.has_worked) ||
            (!wanted && series_is_of_ranges(series)))
            continue;
        double total = progress_of(series);
        digester->has_own_progress |= !is_traced && !text_starts_with(series->name, "scope");
        digester->has_other_progress |= wanted || !text_starts_with(series->name, "scope");
        size_t position = idmap_get(&digester->total_by_series, series->identity);
        if (position != IDMAP_NONE) {
            double step = total - digester->progress_totals.items[position];
            /* A gauge may as well count down what is left. */
            moment->progress_made +=
                MIN(series->type == SERIES_GAUGE && step < 0 ? -step : MAX(step, 0), 1e18);
            digester->progress_totals.items[position] = total;
            continue;
        }
        if (digester->progress_totals.count == REMEMBERED_LIMIT) {
            digester->progress_totals.count = 0;
            idmap_clear(&digester->total_by_series);
        }
        double *kept = ARRAY_PUSH(&digester->progress_totals);
        if (kept) {
            *kept = total;
            idmap_put(&digester->total_by_series, series->identity,
                      digester->progress_totals.count - 1);
        }
    }
    digester->has_progress |= digester->progress_totals.count > 0;
    /* Many small kernels are not more progress than a few large ones. */
    moment->counts_device_time =
        !wanted && !digester->has_own_progress && digester->device_use.has_worked;
    if (moment->counts_device_time)
        moment->progress_made = 1000 * moment->worked_s;
    moment->lacks_progress = moment->counts_device_time && digester->device_use.has_ended;
    moment->counts_only_scopes = !digester->has_other_progress && !moment->counts_device_time;
}

void moment_digest(struct moment *moment, struct digester *digester, const struct run_info *info,
                   const struct tick *tick)
{
    /* While the recorder was held up, nothing is known of what the GPU did. */
    bool is_gap = tick->elapsed_ns > MAX(4 * info->interval_ns, 2 * NS_PER_S);
    *moment = (struct moment){
        .end_ns = tick_epoch_ns(tick),
        .seconds = is_gap ? 0 : (double)tick->elapsed_ns / NS_PER_S,
        .starts_run = tick->starts_run,
        .gpus = {moment->gpus.items, 0, moment->gpus.capacity},
        .threads = {moment->threads.items, 0, moment->threads.capacity},
        .outsiders = {moment->outsiders.items, 0, moment->outsiders.capacity},
        .scopes = {moment->scopes.items, 0, moment->scopes.capacity},
        .late_frames = {moment->late_frames.items, 0, moment->late_frames.capacity},
        .late_threads = {moment->late_threads.items, 0, moment->late_threads.capacity},
    };
    if (tick->starts_run) {
        digester->has_seen_threads = digester->target_has_ended = false;
        digester->has_own_progress = digester->has_other_progress = false;
        digester->device_use.has_worked = digester->device_use.has_ended = false;
        digester->measured_gpus = digester->unlisted.count = 0;
        idmap_clear(&digester->followed);
    }
    ARRAY_EACH (event, &tick->events)
        take_event(moment, digester, event);
    ARRAY_EACH (row, &tick->gpus)
        take_gpu(moment, digester, row);
    take_machine(moment, digester, tick);
    take_threads(moment, digester, tick);
    take_tenants(moment, digester, tick);
    if (info->has_table[TABLE_JOBS])
        job_waits_take(moment, &digester->followed, tick);
    scope_times_take(&moment->scopes, &digester->open_scopes, tick);
    if (!tick->signals)
        return;
    device_use_take(&digester->device_use, moment, tick->signals);
    take_progress(moment, digester, digester->progress ? digester->progress : info->progress, tick);
}

void digester_free(struct digester *digester)
{
    device_use_free(&digester->device_use);
    idmap_free(&digester->followed);
    idmap_free(&digester->previous_tids);
    idmap_free(&digester->position_by_tid);
    idmap_free(&digester->kind_by_wchan);
    idmap_free(&digester->total_by_series);
    ARRAY_FREE(&digester->unlisted);
    ARRAY_FREE(&digester->open_scopes);
    ARRAY_FREE(&digester->progress_totals);
}
