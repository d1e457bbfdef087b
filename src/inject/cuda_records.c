#include "inject/cuda_records.h"

#include "inject/cuda_cupti.h"
#include "inject/cuda_graphs.h"
#include "inject/device_time.h"
#include "inject/kernel_events.h"
#include "inject/kernel_names.h"
#include "inject/launch_times.h"
#include "inject/untagged.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum {
    CACHE_BITS = 13,
    BATCH_LIMIT = 32,
    OWN_STREAM_LIMIT = 2 * DEVICE_LIMIT,
    /* A change of the clocks' distance that is smaller than this is an error of reading them. */
    CLOCK_STEP_NS = 1000000,
};

/* By CUPTI's numbers. The first stands for all that it does not know, too. */
static const char *const directions[] = {"other",           "host_to_device",  "device_to_host",
                                         "host_to_array",   "array_to_host",   "array_to_array",
                                         "array_to_device", "device_to_array", "device_to_device",
                                         "host_to_host",    "peer_to_peer"};
static const char *const memories[] = {"unknown", "pageable", "pinned",        "device",
                                       "array",   "managed",  "device_static", "managed_static"};
static const char *const syncs[] = {"unknown", "event", "stream_wait_event", "stream", "context"};

struct transfer_probes {
    struct kernel_frames frames;
    gpuwhy_probe_entry *bytes;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of all below */
static gpuwhy_probe_entry *kernels, *graphs, *gaps, *waits;
static struct launch_times launches;
static struct transfer_probes copies[COUNT_OF(directions)], fills[COUNT_OF(memories)];
static gpuwhy_profile_frame *wait_frames[COUNT_OF(syncs)];
static uint64_t to_monotonic_ns;
static struct own_stream {
    uint32_t context, stream;
} own_streams[OWN_STREAM_LIMIT];
static size_t own_stream_count;
static uint32_t flush_count;
static struct cuda_record_counts counts;

/* All records of a kernel point to one name, which may be a kilobyte long. */
static struct cached_kernel {
    const char *pointer;
    struct kernel_frames frames;
    const char *kept;
    size_t compared; /* bytes of that */
    uint32_t flush;  /* at which they last were */
    bool is_whole;
} cache[1 << CACHE_BITS];

void cuda_records_begin(void)
{
    kernels = untagged("cuda_kernels_nanoseconds", GPUWHY_PROFILE);
    graphs = untagged("cuda_graphs_nanoseconds", GPUWHY_PROFILE);
    gaps = untagged("cuda_gaps_nanoseconds", GPUWHY_PROFILE);
    waits = untagged("cuda_sync_nanoseconds", GPUWHY_PROFILE);
    launch_times_open(&launches, "cuda");
    device_time_begin("cuda_busy_nanoseconds", "cuda_device_time_nanoseconds");
}

/* A record that was cut off at exit, or for which the device had no memory, has no times. */
static bool is_timed(uint64_t start, uint64_t end)
{
    bool has_times = start > 0 && end >= start;
    if (!has_times)
        gpuwhy_add(untagged("cuda_untimed_records", GPUWHY_COUNTER), 1);
    return has_times;
}

static void add_span(struct kernel_frames frames, enum traced_use use, uint32_t device,
                     uint64_t start, uint64_t end)
{
    gpuwhy_profile_add(frames.time, end - start);
    device_time_add(
        (struct span){start + to_monotonic_ns, end + to_monotonic_ns, frames.gaps, device, use});
}

/*
 * Once a module is unloaded, another name may come to lie at the same address. Comparing for each
 * record would cost more than all the rest, so it is done once between two flushes.
 */
static bool holds(struct cached_kernel *cached, const char *name)
{
    if (cached->pointer != name || cached->flush == flush_count)
        return cached->pointer == name;
    if (strncmp(name, cached->kept, cached->compared) != 0 ||
        (cached->is_whole && name[cached->compared] != '\0'))
        return false;
    cached->flush = flush_count;
    return true;
}

static struct kernel_frames frames_of(const char *name)
{
    name = name ? name : "";
    size_t place = (uintptr_t)name * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS);
    struct cached_kernel *cached = &cache[place], *neighbour = &cache[place ^ 1];
    if (holds(cached, name))
        return cached->frames;
    if (holds(neighbour, name))
        return neighbour->frames;
    if (cached->pointer && cached->pointer != name)
        *neighbour = *cached;
    cached->pointer = name;
    cached->flush = flush_count;
    cached->frames = kernel_frames_named(kernels, gaps, name);
    cached->kept = kernel_frame_name(cached->frames.time, &cached->compared);
    cached->is_whole = strlen(name) == cached->compared && *name == *cached->kept;
    if (!cached->is_whole)
        cached->compared = cached->compared == GPUWHY_PROBE_MAX_NAME ? KERNEL_NAME_KEPT : 0;
    return cached->frames;
}

static gpuwhy_kernel event_of(const char *name, uint32_t device, uint64_t start, uint64_t end)
{
    gpuwhy_kernel event = gpuwhy_unknown_kernel();
    event.name = name;
    event.error = "cudaSuccess";
    event.start_ns = start + to_monotonic_ns;
    event.end_ns = end + to_monotonic_ns;
    event.device.id = device;
    return event;
}

static void log_kernel(const struct cupti_kernel *kernel)
{
    gpuwhy_kernel event = event_of(kernel->name, kernel->device, kernel->start, kernel->end);
    memcpy(event.grid, kernel->grid, sizeof event.grid);
    memcpy(event.block, kernel->block, sizeof event.block);
    event.num_regs = kernel->registers;
    event.static_shared_bytes = kernel->static_shared;
    event.dyn_shared_bytes = kernel->dynamic_shared;
    event.local_bytes = kernel->local_per_thread;
    kernel_event_record(&event, kernel->stream);
}

static void take_kernel(const struct cupti_kernel *kernel, struct kernel_frames frames,
                        bool is_logged)
{
    device_time_add((struct span){kernel->start + to_monotonic_ns, kernel->end + to_monotonic_ns,
                                  frames.gaps, kernel->device, frames.use});
    if (kernel->queued > 0 && kernel->queued <= kernel->submitted)
        launch_times_add(&launches, kernel->queued, kernel->submitted, kernel->start, kernel->end);
    else
        gpuwhy_record(launches.run_time, kernel->end - kernel->start);
    if (is_logged)
        log_kernel(kernel);
}

static void take_graph(const struct cupti_graph *graph, bool is_logged)
{
    char name[GRAPH_NAME_SIZE];
    if (!is_timed(graph->start, graph->end))
        return;
    cuda_graphs_name(graph->graph, name);
    /* Its first node may be the host's. */
    uint32_t device = graph->device == INT32_MAX ? graph->last_device : graph->device;
    add_span(kernel_frames_named(graphs, gaps, name), TRACED_WORK, device, graph->start,
             graph->end);
    if (is_logged) {
        gpuwhy_kernel event = event_of(name, device, graph->start, graph->end);
        kernel_event_record(&event, graph->stream);
    }
}

static bool is_own(uint32_t context, uint32_t stream)
{
    for (size_t i = 0; i < own_stream_count && i < OWN_STREAM_LIMIT; i++)
        if (own_streams[i].stream == stream && own_streams[i].context == context)
            return true;
    return false;
}

static void open_transfer(struct transfer_probes *probes, const char *family, const char *kind)
{
    char name[64];
    snprintf(name, sizeof name, "cuda_%s_nanoseconds", family);
    probes->frames.time = gpuwhy_profile_frame_get(untagged(name, GPUWHY_PROFILE), kind);
    snprintf(name, sizeof name, "(%s %s)", family, kind);
    probes->frames.gaps = gpuwhy_profile_frame_get(gaps, name);
    snprintf(name, sizeof name, "cuda_%s_bytes", family);
    probes->bytes = gpuwhy_probe_register(name, GPUWHY_COUNTER, (const char *[]){"kind"}, &kind, 1);
}

static void take_copy(const struct cupti_copy *copy)
{
    size_t direction = copy->direction < COUNT_OF(directions) ? copy->direction : 0;
    struct transfer_probes *probes = &copies[direction];
    if (is_own(copy->context, copy->stream) || !is_timed(copy->start, copy->end))
        return;
    if (!probes->bytes)
        open_transfer(probes, "memcpy", directions[direction]);
    gpuwhy_add(probes->bytes, copy->bytes);
    add_span(probes->frames, TRACED_TRANSFER, copy->device, copy->start, copy->end);
    /* The caller waited for these, though CUPTI records no synchronisation. */
    if (direction == CUPTI_COPY_TO_HOST &&
        (!(copy->flags & CUPTI_COPY_IS_ASYNC) || copy->to_memory == CUPTI_MEMORY_IS_PAGEABLE))
        device_time_add_wait(0, copy->end + to_monotonic_ns);
}

static void take_fill(const struct cupti_fill *fill)
{
    size_t memory = fill->memory < COUNT_OF(memories) ? fill->memory : 0;
    if (is_own(fill->context, fill->stream) || !is_timed(fill->start, fill->end))
        return;
    if (!fills[memory].bytes)
        open_transfer(&fills[memory], "memset", memories[memory]);
    gpuwhy_add(fills[memory].bytes, fill->bytes);
    add_span(fills[memory].frames, TRACED_WORK, fill->device, fill->start, fill->end);
}

static void take_sync(const struct cupti_sync *sync)
{
    size_t type = sync->type < COUNT_OF(syncs) ? sync->type : 0;
    if (is_own(sync->context, sync->stream) || !is_timed(sync->start, sync->end))
        return;
    if (!wait_frames[type])
        wait_frames[type] = gpuwhy_profile_frame_get(waits, syncs[type]);
    gpuwhy_profile_add(wait_frames[type], sync->end - sync->start);
    if (type != CUPTI_SYNC_OF_STREAM_ON_EVENT)
        device_time_add_wait(sync->start + to_monotonic_ns, sync->end + to_monotonic_ns);
}

/* CUPTI keeps wall time, which may be stepped. A reading that was preempted is not used. */
static void follow_clock(void)
{
    uint64_t before_ns = gpuwhy_now_ns(), theirs = 0;
    if (cupti.now(&theirs) != CUPTI_OK)
        return;
    uint64_t reading_ns = gpuwhy_now_ns() - before_ns;
    uint64_t distance = before_ns + reading_ns / 2 - theirs;
    if (!to_monotonic_ns ||
        llabs((int64_t)(distance - to_monotonic_ns)) > (int64_t)(CLOCK_STEP_NS + reading_ns))
        to_monotonic_ns = distance;
}

/*
 * Among thousands of kernels, each step from a name to its total is a cache miss. So they overlap.
 */
static void take_kernels(const struct cupti_kernel *const *batch, size_t count, bool is_logged)
{
    struct kernel_frames frames[BATCH_LIMIT];
    for (size_t i = 0; i < count; i++) {
        frames[i] = is_timed(batch[i]->start, batch[i]->end) ? frames_of(batch[i]->name)
                                                             : (struct kernel_frames){0};
        __builtin_prefetch(frames[i].time);
        counts.untimed_in_a_row = batch[i]->start ? 0 : counts.untimed_in_a_row + 1;
    }
    for (size_t i = 0; i < count; i++)
        if (frames[i].time)
            gpuwhy_profile_add(frames[i].time, batch[i]->end - batch[i]->start);
    for (size_t i = 0; i < count; i++)
        if (frames[i].time)
            take_kernel(batch[i], frames[i], is_logged);
}

void cuda_records_read(uint8_t *buffer, size_t used)
{
    bool is_logged = timeline_is_wanted();
    struct cupti_record *record = NULL;
    const struct cupti_kernel *batch[BATCH_LIMIT];
    size_t count = 0;
    int result;
    pthread_mutex_lock(&lock);
    follow_clock();
    while ((result = cupti.next(buffer, used, &record)) == CUPTI_OK) {
        counts.read++;
        if (record->kind == CUPTI_KERNEL)
            batch[count++] = (const void *)record;
        if (record->kind != CUPTI_KERNEL || count == BATCH_LIMIT) {
            take_kernels(batch, count, is_logged);
            count = 0;
        }
        if (record->kind == CUPTI_COPY || record->kind == CUPTI_PEER_COPY)
            take_copy((const void *)record);
        else if (record->kind == CUPTI_FILL)
            take_fill((const void *)record);
        else if (record->kind == CUPTI_SYNC)
            take_sync((const void *)record);
        else if (record->kind == CUPTI_GRAPH)
            take_graph((const void *)record, is_logged);
    }
    take_kernels(batch, count, is_logged);
    pthread_mutex_unlock(&lock);
    /* How many came after one that cannot be read is not known. */
    cuda_records_count_dropped(result != CUPTI_NO_MORE_RECORDS);
}

struct cuda_record_counts cuda_records_counts(void)
{
    pthread_mutex_lock(&lock);
    struct cuda_record_counts now = counts;
    pthread_mutex_unlock(&lock);
    return now;
}

void cuda_records_count_dropped(size_t count)
{
    if (count > 0)
        gpuwhy_add(untagged("cuda_dropped_records", GPUWHY_COUNTER), count);
}

void cuda_records_settle(uint64_t complete_ns)
{
    pthread_mutex_lock(&lock);
    flush_count++;
    device_time_settle(complete_ns);
    pthread_mutex_unlock(&lock);
}

void cuda_records_ignore_stream(void *context, void *stream)
{
    struct own_stream id;
    if (!kernels || cupti.context_id(context, &id.context) != CUPTI_OK ||
        cupti.stream_id(context, stream, 0, &id.stream) != CUPTI_OK)
        return;
    pthread_mutex_lock(&lock);
    own_streams[own_stream_count++ % OWN_STREAM_LIMIT] = id;
    pthread_mutex_unlock(&lock);
}
