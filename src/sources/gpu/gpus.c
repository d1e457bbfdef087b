#include "sources/gpu/gpus.h"

#include <errno.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/worker.h"
#include "sources/gpu/card_reader.h"
#include "sources/gpu/discovery.h"
#include "sources/gpu/load_sampler.h"
#include "sources/gpu/mac/iokit.h"
#include "sources/gpu/processes/gpu_neighbours.h"

/* How long the start waits for drivers. Cards that are slower join the recording when they can. */
static const int64_t start_patience_ns = 2 * NS_PER_S;
static const int64_t stop_patience_ns = NS_PER_S / 2;

/* A slow reading still serves the next tick, or a later one up to this age. */
static const int64_t oldest_reading_ns = 2 * NS_PER_S;

/* A call has hung once it takes this long, and twice as long as the last read did. */
static const int64_t hang_ns = NS_PER_S / 2;

/* Sensors that have not changed are repeated this often, for readers that start in the middle. */
static const int64_t sensor_repeat_ns = 10 * NS_PER_S;

struct gpu {
    struct worker *worker;
    struct card_reader *reader; /* the worker's state: look at it only while that is idle */
    bool is_asked;              /* a read was started, and no tick has used it yet */
    int64_t asked_ns;
    int64_t last_took_ns;
    struct device device;
    enum presence announced;
    enum presence process_status;
    bool is_list_partial;
    struct gpu_neighbours neighbours;
    sensor_list sensors; /* as the ticks so far have given them */
    int64_t sensors_repeated_ns;
    size_t notices_taken;
};

struct gpus {
    struct gpu_options options;
    int64_t oldest_ns;
    ARRAY(struct gpu) cards;
    struct load_sampler *sampler;
    bool lacks_driver;
};

static void ask(struct gpu *gpu, int64_t now_ns)
{
    gpu->is_asked = true;
    gpu->asked_ns = now_ns;
    worker_ask(gpu->worker);
}

static bool add_gpu(struct gpus *gpus, const struct found_card *found, int index,
                    const struct roots *roots)
{
    struct gpu gpu = {.announced = PRESENT};
    gpu.process_status = gpu_backend_processes(found->backend, &found->card) != PROCESSES_NONE &&
                                 gpus->options.request.processes
                             ? PRESENT
                             : ABSENT_UNSUPPORTED;
    gpu.reader = card_reader_new(found->backend, &found->card, roots, gpus->options.request);
    if (!gpu.reader)
        return false;
    gpu.reader->reading.device.index = index;
    gpu.device = gpu.reader->reading.device;
    if (ARRAY_RESERVE(&gpus->cards, gpus->cards.count + 1))
        gpu.worker = worker_start(card_reader_read, card_reader_free, gpu.reader);
    if (!gpu.worker) {
        card_reader_free(gpu.reader);
        return false;
    }
    ask(&gpu, clock_now());
    gpus->cards.items[gpus->cards.count++] = gpu;
    if (gpus->options.request.metrics)
        load_sampler_add(&gpus->sampler, found->backend, &found->card, roots->sysfs, index);
    return true;
}

static bool explain_no_gpu(const struct discovery *discovery, const struct gpu_options *options,
                           const struct roots *roots, struct error *why_not)
{
    if (discovery->problems.count > 0) {
        *why_not = discovery->problems.items[0];
        return false;
    }
    if (iokit_is_there() || (options->backend && options->backend->is_of_macos))
        return error_set(why_not, "no AMD card has the driver mac_linuxgpu or MacAMDGPU");
    if (options->backend)
        return error_set(why_not, "no %s card is listed in %s/class/drm", options->backend->vendor,
                         roots->sysfs);
    return error_set(why_not, "%s/class/drm lists none, and there is no NVIDIA library",
                     roots->sysfs);
}

static bool add_selected(struct gpus *gpus, struct discovery *discovery, const struct roots *roots,
                         struct error *why_not)
{
    uint64_t selected = gpus->options.selected;
    int count = (int)discovery->cards.count;
    if (count == 0)
        return explain_no_gpu(discovery, &gpus->options, roots, why_not);
    const struct assigned_gpus *job = &gpus->options.job;
    if (job->variable && !(selected = assigned_gpus_select(discovery, job)))
        return error_set(why_not, "%s gives this job none", job->variable);
    for (int index = count; index < GPU_LIMIT; index++)
        if (selected >> index & 1)
            return error_usage(why_not, "--gpu: there is no GPU %d; the highest index is %d", index,
                               count - 1);
    for (int index = 0; index < count; index++)
        if ((!selected || selected >> index & 1) &&
            !add_gpu(gpus, &discovery->cards.items[index], index, roots))
            return error_set(why_not, "cannot start a thread");
    return true;
}

static void note_untried(const struct gpus *gpus, notice_list *notices)
{
    for (const struct gpu_backend *const *backend = gpu_backends; *backend; backend++) {
        bool is_used = false;
        ARRAY_EACH (gpu, &gpus->cards)
            is_used |= strcmp(gpu->device.backend, (*backend)->name) == 0;
        struct error notice;
        error_set(&notice, "the %s backend has never run on real hardware, or on a capture of it",
                  (*backend)->name);
        if (is_used && (*backend)->is_untried)
            notice_add(notices, &notice);
    }
}

static void await_first_readings(struct gpus *gpus, struct run_info *info, int64_t deadline_ns)
{
    bool any_partial = false;
    ARRAY_EACH (gpu, &gpus->cards) {
        if (worker_wait(gpu->worker, deadline_ns)) {
            const struct gpu_reading *reading = &gpu->reader->reading;
            gpu->device = reading->device;
            gpu->last_took_ns = gpu->reader->finished_ns - gpu->asked_ns;
            if (reading->status == PRESENT)
                gpu->process_status = reading->process_status;
            any_partial |= reading->is_list_partial;
            ARRAY_EACH (notice, &reading->notices)
                notice_add(&info->notices, notice);
            gpu->notices_taken = reading->notices.count;
            /* That read described the card. The first tick gets one of its own. */
            gpu->is_asked = false;
        }
        struct device *device = ARRAY_PUSH(&info->devices);
        if (device)
            *device = gpu->device;
    }
    struct error notice;
    error_set(
        &notice,
        "the list of GPU processes is partial: other users' can be seen only by root, on the host");
    if (any_partial)
        notice_add(&info->notices, &notice);
}

struct gpus *gpus_open(const struct gpu_options *options, const struct roots *roots,
                       struct run_info *info, struct error *why_not)
{
    struct gpus *gpus = calloc(1, sizeof *gpus);
    if (!gpus) {
        error_out_of_memory(why_not);
        return NULL;
    }
    gpus->options = *options;
    gpus->oldest_ns = MAX(oldest_reading_ns, info->interval_ns + info->interval_ns / 2);

    int64_t deadline_ns = clock_now() + start_patience_ns;
    struct discovery discovery = {.gpu_list = options->job.list};
    discovery_run(&discovery, roots, options->backend, deadline_ns);
    gpus->lacks_driver = discovery.failed_backend && discovery.driver_problem.number != ETIMEDOUT;
    bool opened = add_selected(gpus, &discovery, roots, why_not);
    if (opened) {
        ARRAY_EACH (problem, &discovery.problems)
            notice_add(&info->notices, problem);
        note_untried(gpus, &info->notices);
        await_first_readings(gpus, info, MAX(deadline_ns, clock_now() + NS_PER_S / 10));
    }
    discovery_free(&discovery);
    if (!opened) {
        gpus_close(gpus);
        return NULL;
    }
    return gpus;
}

void gpus_close(struct gpus *gpus)
{
    if (!gpus)
        return;
    int64_t deadline_ns = clock_now() + stop_patience_ns;
    ARRAY_EACH (gpu, &gpus->cards) {
        worker_stop(gpu->worker, deadline_ns);
        ARRAY_FREE(&gpu->neighbours.pids);
        ARRAY_FREE(&gpu->sensors);
    }
    load_sampler_close(gpus->sampler, deadline_ns);
    ARRAY_FREE(&gpus->cards);
    free(gpus);
}

bool gpus_have_processes(const struct gpus *gpus, struct error *why_not)
{
    ARRAY_EACH (gpu, &gpus->cards)
        if (gpu->process_status == PRESENT)
            return true;
    const struct gpu *first = gpus->cards.items;
    if (first->process_status == ABSENT_DENIED)
        return error_set(why_not, "the %s driver does not let this user list its processes",
                         first->device.vendor);
    return error_set(why_not, "the %s backend has no per-process data for this card",
                     first->device.vendor);
}

bool gpus_lack_driver(const struct gpus *gpus)
{
    return !gpus || gpus->lacks_driver;
}

void gpus_look(struct gpus *gpus)
{
    load_sampler_look(gpus->sampler);
}

void gpus_start_reads(struct gpus *gpus, int64_t now_ns)
{
    ARRAY_EACH (gpu, &gpus->cards) {
        bool too_old = now_ns - gpu->asked_ns > gpus->oldest_ns;
        if (!gpu->is_asked || (too_old && worker_is_idle(gpu->worker)))
            ask(gpu, now_ns);
    }
}

static void announce(struct gpu *gpu, struct tick *tick, enum presence status, const char *detail)
{
    static const enum event_type events[] = {
        [ABSENT_UNSUPPORTED] = EVENT_GPU_UNSUPPORTED,
        [ABSENT_ASLEEP] = EVENT_GPU_ASLEEP,
        [ABSENT_DENIED] = EVENT_GPU_DENIED,
        [ABSENT_LOST] = EVENT_GPU_LOST,
        [ABSENT_STALE] = EVENT_GPU_STALE,
        [ABSENT_UNUSED] = EVENT_GPU_UNUSED,
        [ABSENT_NOT_READY] = EVENT_GPU_NOT_READY,
        [ABSENT_TOO_OLD] = EVENT_GPU_TOO_OLD,
        [PRESENT] = EVENT_GPU_OK,
    };
    if (status == gpu->announced)
        return;
    gpu->announced = status;
    struct tick_event *event = event_list_add(&tick->events, events[status]);
    event_set_number(event, "gpu_index", gpu->device.index);
    if (detail)
        event_set_text(event, "detail", detail);
}

/* `reading` is NULL when there is none for this tick. */
static void add_sensor_rows(struct gpu *gpu, const struct gpu_reading *reading, struct tick *tick)
{
    const sensor_list *now = reading ? &reading->sensors : &(sensor_list){0};
    bool repeats = tick->monotonic_ns - gpu->sensors_repeated_ns >= sensor_repeat_ns;
    if (repeats)
        gpu->sensors_repeated_ns = tick->monotonic_ns;
    sensor_list_changes(&tick->sensors, &gpu->sensors, now, repeats);
    gpu->sensors.count = 0;
    ARRAY_EACH (row, now)
        (void)ARRAY_ADD(&gpu->sensors, *row);
}

static void add_gpu_row(struct gpu *gpu, const struct gpu_reading *reading, struct tick *tick)
{
    add_sensor_rows(gpu, reading, tick);
    struct gpu_row *row = ARRAY_PUSH(&tick->gpus);
    if (!row)
        return;
    row->device = &gpu->device;
    row->index = gpu->device.index;
    row->name = gpu->device.name;
    row->status = presence_name(reading ? reading->status : ABSENT_STALE);
    for (int metric = 0; metric < GPU_METRIC_COUNT; metric++)
        row->values[metric] = reading ? reading->values[metric] : absent(ABSENT_STALE);
    if (reading && reading->status == PRESENT)
        row->age_ms = measured((double)(tick->monotonic_ns - gpu->asked_ns + reading->repeated_ns) /
                               NS_PER_MS);
    if (is_present(row->values[GPU_VRAM_TOTAL]))
        row->vram_kind = gpu->device.unified_memory ? "unified" : "dedicated";
}

/*
 * Gives whether those that were left out are known to be others. In a container a driver may list
 * the host's ids, and then any of them may be the job's own.
 */
static bool add_process_rows(const struct gpus *gpus, const struct gpu *gpu, struct tick *tick)
{
    bool any_wanted = false, any_foreign = false;
    ARRAY_EACH (process, &gpu->reader->reading.processes) {
        const struct process_name *name = process_names_get(&gpu->reader->names, process->pid);
        const struct idmap *descendants = gpus->options.descendants;
        bool wanted = (process->compute || !gpus->options.compute_only) &&
                      ((descendants && idmap_has(descendants, (uint64_t)process->pid)) ||
                       filter_matches(gpus->options.filter, process->pid, name->executable,
                                      name->command_line));
        struct process_row *row =
            wanted ? ARRAY_PUSH(&tick->processes) : ARRAY_PUSH(&tick->other_processes);
        any_wanted |= wanted;
        any_foreign |= !name->is_local;
        if (!row)
            break;
        row->gpu_index = gpu->device.index;
        row->pid = process->pid;
        row->type = process->compute ? (process->graphics ? "C+G" : "C") : "G";
        row->vram_mib = process->vram_mib;
        row->mig_instance = process->mig_instance;
        row->gtt_mib = process->gtt_mib;
        row->util_pct = engine_load_peak(&process->load);
        engine_load_describe(&process->load, row->engines, sizeof row->engines);
        row->inner_pid = name->origin.inner_pid;
        row->cpu_pct = name->usage.cpu_pct;
        row->rss_mib = name->usage.rss_mib;
        if (name->origin.rank.launcher)
            row->rank = measured(name->origin.rank.number);
        TEXT_COPY(row->job, name->origin.rank.job);
        TEXT_COPY(row->pod, name->origin.pod);
        TEXT_COPY(row->user, name->origin.user);
        TEXT_COPY(row->name, name->executable);
        TEXT_COPY(row->script, name->script);
        TEXT_COPY(row->cgroup, name->origin.cgroup);
        TEXT_COPY(row->container, name->origin.container);
    }
    return any_wanted || !any_foreign;
}

static void take_events(struct gpu *gpu, struct tick *tick)
{
    struct gpu_reading *reading = &gpu->reader->reading;
    for (; gpu->notices_taken < reading->notices.count; gpu->notices_taken++)
        event_set_text(gpu_reading_event(reading, EVENT_GPU_NOTICE), "message",
                       reading->notices.items[gpu->notices_taken].english);
    if (!ARRAY_RESERVE(&tick->events, tick->events.count + reading->events.count))
        return;
    ARRAY_EACH (event, &reading->events)
        (void)ARRAY_ADD(&tick->events, *event);
    reading->events.count = 0;
}

static void use_reading(const struct gpus *gpus, struct gpu *gpu, struct tick *tick)
{
    const struct gpu_reading *reading = &gpu->reader->reading;
    if (!device_equal(&gpu->device, &reading->device)) {
        gpu->device = reading->device;
        struct tick_event *event = event_list_add(&tick->events, EVENT_DEVICE);
        if (event)
            event->device = &gpu->device;
    }
    take_events(gpu, tick);
    announce(gpu, tick, reading->status, reading->detail);
    if (gpus->options.request.metrics)
        add_gpu_row(gpu, reading, tick);
    if (add_process_rows(gpus, gpu, tick))
        gpu_neighbours_update(&gpu->neighbours, gpu->device.index, tick);
    /* Without this, a list that cannot be read would look like an empty one. */
    if (reading->status == PRESENT && (reading->process_status != gpu->process_status ||
                                       reading->is_list_partial != gpu->is_list_partial)) {
        gpu->process_status = reading->process_status;
        gpu->is_list_partial = reading->is_list_partial;
        struct tick_event *event = event_list_add(&tick->events, EVENT_PROCESS_LIST);
        event_set_number(event, "gpu_index", gpu->device.index);
        event_set_text(event, "status",
                       gpu->is_list_partial ? "partial" : presence_name(gpu->process_status));
    }
    gpu->last_took_ns = gpu->reader->finished_ns - gpu->asked_ns;
    gpu->is_asked = false;
}

static void log_refresh(const struct gpus *gpus)
{
    struct buffer line = {0};
    ARRAY_EACH (gpu, &gpus->cards)
        buffer_format(&line, "%s GPU %d %s, %s: %s",
                      line.length ? ";" : "refresh:", gpu->device.index, gpu->device.name,
                      gpu->device.driver, presence_name(gpu->announced));
    gpus->options.log_refresh(buffer_string(&line));
    buffer_free(&line);
}

void gpus_collect(struct gpus *gpus, struct tick *tick, int64_t deadline_ns)
{
    int64_t now_ns = tick->monotonic_ns;
    ARRAY_EACH (gpu, &gpus->cards) {
        /* Only a read that this tick started is waited for. */
        bool is_ready = gpu->asked_ns == now_ns ? worker_wait(gpu->worker, deadline_ns)
                                                : worker_is_idle(gpu->worker);
        if (is_ready && now_ns - gpu->asked_ns <= gpus->oldest_ns) {
            use_reading(gpus, gpu, tick);
            /* A driver too slow for one tick starts now on the reading for the next. */
            if (gpu->last_took_ns > deadline_ns - now_ns)
                ask(gpu, now_ns);
            continue;
        }
        if (deadline_ns - gpu->asked_ns >= MAX(hang_ns, 2 * gpu->last_took_ns))
            announce(gpu, tick, ABSENT_STALE, NULL);
        if (gpus->options.request.metrics)
            add_gpu_row(gpu, NULL, tick);
    }
    load_sampler_collect(gpus->sampler, tick, deadline_ns);
    if (gpus->options.log_refresh)
        log_refresh(gpus);
}
