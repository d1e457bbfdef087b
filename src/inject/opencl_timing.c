#include "inject/opencl_timing.h"

#include <time.h>

#include "inject/device_time.h"
#include "inject/kernel_events.h"
#include "inject/kernel_names.h"
#include "inject/launch_times.h"
#include "inject/untagged.h"

enum {
    EXIT_PATIENCE_MS = 200,
    SETTLING_PERIOD_NS = 10000000,
};

enum stamp {
    QUEUED,
    SUBMITTED,
    STARTED,
    ENDED,
    STAMP_COUNT
};

const cl_icd_dispatch *below;

static struct {
    gpuwhy_probe_entry *kernels, *transfers, *gaps, *waits;
    struct launch_times launches;
} probes;

/* A command that has not finished. They are in a ring, from the oldest on. */
struct flight {
    struct flight *next, *previous;
    uint64_t asked_ns, taken_ns; /* between these, the driver stamped it as queued */
    cl_device_id device;
    cl_command_queue queue;
    struct kernel_frames frames;
    bool is_kernel;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of all below, and the devices' time */
static struct flight flights = {.next = &flights, .previous = &flights};
static long flight_count;
static uint64_t settled_ns;
static const void *devices[DEVICE_LIMIT], *queues[DEVICE_LIMIT];
static uint64_t to_monotonic_ns[DEVICE_LIMIT];

static pid_t owner;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void give_lock(void)
{
    pthread_mutex_unlock(&lock);
}

/* Not before the first command, since many programs only list the devices. */
static void register_probes(void)
{
    probes.kernels = untagged("opencl_kernels_nanoseconds", GPUWHY_PROFILE);
    probes.transfers = untagged("opencl_transfers_nanoseconds", GPUWHY_PROFILE);
    probes.gaps = untagged("opencl_gaps_nanoseconds", GPUWHY_PROFILE);
    probes.waits = untagged("opencl_sync_nanoseconds", GPUWHY_PROFILE);
    launch_times_open(&probes.launches, "opencl");
    device_time_begin("opencl_busy_nanoseconds", "opencl_device_time_nanoseconds");
    pthread_atfork(take_lock, give_lock, give_lock);
    owner = getpid();
}

static void prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_probes);
}

static void count_untimed(long count)
{
    gpuwhy_add(untagged("opencl_untimed_commands", GPUWHY_COUNTER), (uint64_t)count);
}

/* In the order of first use. Those past the limit share the last number. */
static uint32_t number_of(const void *handle, const void *handles[DEVICE_LIMIT])
{
    uint32_t number = 0;
    while (number < DEVICE_LIMIT - 1 && handles[number] && handles[number] != handle)
        number++;
    handles[number] = handle;
    return number;
}

/* A device has a clock of its own. Each command narrows down how far that is from ours. */
static uint64_t follow_clock(uint64_t *distance, const struct flight *flight, uint64_t queued_ns)
{
    uint64_t least = flight->asked_ns - queued_ns, most = flight->taken_ns - queued_ns;
    if (!*distance || (int64_t)(*distance - least) < 0)
        *distance = least;
    else if ((int64_t)(*distance - most) > 0)
        *distance = most;
    return *distance;
}

static void log_kernel(const struct flight *flight, struct span span)
{
    char name[GPUWHY_SCOPE_MAX_NAME + 1];
    size_t length;
    const char *kept = kernel_frame_name(flight->frames.time, &length);
    snprintf(name, sizeof name, "%.*s", (int)length, kept);
    gpuwhy_kernel event = gpuwhy_unknown_kernel();
    event.name = name;
    event.error = "CL_SUCCESS";
    event.start_ns = span.start_ns;
    event.end_ns = span.end_ns;
    event.device.id = span.device;
    kernel_event_record(&event, number_of(flight->queue, queues));
}

/* With the lock held. */
static void record(const struct flight *flight, const cl_ulong ns[STAMP_COUNT])
{
    gpuwhy_profile_add(flight->frames.time, ns[ENDED] - ns[STARTED]);
    /* Some drivers stamp these by two clocks, or leave one 0. */
    bool is_in_order =
        ns[QUEUED] > 0 && ns[QUEUED] <= ns[SUBMITTED] && ns[SUBMITTED] <= ns[STARTED];
    if (!is_in_order)
        return;
    if (flight->is_kernel)
        launch_times_add(&probes.launches, ns[QUEUED], ns[SUBMITTED], ns[STARTED], ns[ENDED]);
    uint32_t device = number_of(flight->device, devices);
    uint64_t distance = follow_clock(&to_monotonic_ns[device], flight, ns[QUEUED]);
    struct span span = {ns[STARTED] + distance, ns[ENDED] + distance, flight->frames.gaps, device,
                        flight->frames.use};
    device_time_add(span);
    if (flight->is_kernel && timeline_is_wanted())
        log_kernel(flight, span);
}

/* The same. A command that another thread is only just enqueueing is a period old at most. */
static void settle_if_due(void)
{
    uint64_t now_ns = gpuwhy_now_ns();
    if (now_ns - settled_ns < SETTLING_PERIOD_NS)
        return;
    settled_ns = now_ns;
    device_time_settle((flight_count ? flights.next->asked_ns : now_ns) - SETTLING_PERIOD_NS);
}

static void CL_CALLBACK land(cl_event event, cl_int status, void *context)
{
    struct flight *flight = context;
    cl_ulong ns[STAMP_COUNT] = {0};
    for (enum stamp stamp = 0; stamp < STAMP_COUNT && status == CL_COMPLETE; stamp++)
        below->clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_QUEUED + stamp, sizeof *ns,
                                       &ns[stamp], NULL);
    below->clReleaseEvent(event);
    take_lock();
    if (ns[ENDED] > 0 && ns[ENDED] >= ns[STARTED])
        record(flight, ns);
    else
        count_untimed(1);
    flight->previous->next = flight->next;
    flight->next->previous = flight->previous;
    flight_count--;
    settle_if_due();
    give_lock();
    free(flight);
}

static void follow(struct command *command, struct flight described)
{
    cl_event event = *event_of(command);
    struct flight *flight = malloc(sizeof *flight);
    if (command->wanted)
        below->clRetainEvent(event);
    if (!flight) {
        below->clReleaseEvent(event);
        count_untimed(1);
        return;
    }
    *flight = described;
    flight->asked_ns = command->asked_ns;
    flight->taken_ns = gpuwhy_now_ns();
    flight->queue = command->queue;
    below->clGetCommandQueueInfo(command->queue, CL_QUEUE_DEVICE, sizeof flight->device,
                                 &flight->device, NULL);
    take_lock();
    flight->next = &flights;
    flight->previous = flights.previous;
    flights.previous = flights.previous->next = flight;
    flight_count++;
    if (command->blocks)
        device_time_add_wait(0, flight->taken_ns);
    give_lock();
    if (below->clSetEventCallback(event, CL_COMPLETE, land, flight) != CL_SUCCESS)
        land(event, CL_INVALID_EVENT, flight);
}

cl_int time_kernel(cl_int result, struct command *command, cl_kernel kernel)
{
    char name[GPUWHY_PROBE_MAX_NAME + 1];
    if (result != CL_SUCCESS)
        return result;
    prepare();
    bool is_named = below->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name,
                                           NULL) == CL_SUCCESS;
    follow(command, (struct flight){.frames = kernel_frames_named(probes.kernels, probes.gaps,
                                                                  is_named ? name : NULL),
                                    .is_kernel = true});
    return result;
}

cl_int time_transfer(cl_int result, struct command *command, const char *kind, size_t bytes)
{
    char gap_name[32];
    if (result != CL_SUCCESS)
        return result;
    prepare();
    if (bytes > 0)
        gpuwhy_add(gpuwhy_probe_register("opencl_transfer_bytes", GPUWHY_COUNTER,
                                         (const char *[]){"kind"}, &kind, 1),
                   bytes);
    snprintf(gap_name, sizeof gap_name, "(%s)", kind);
    enum traced_use use = strcmp(kind, "fill") == 0 ? TRACED_WORK : TRACED_TRANSFER;
    follow(command,
           (struct flight){.frames = {gpuwhy_profile_frame_get(probes.transfers, kind),
                                      gpuwhy_profile_frame_get(probes.gaps, gap_name), use}});
    return result;
}

cl_int time_wait(cl_int result, const char *kind, uint64_t start_ns)
{
    uint64_t end_ns = gpuwhy_now_ns();
    prepare();
    gpuwhy_profile_add_by_name(probes.waits, kind, end_ns - start_ns);
    take_lock();
    device_time_add_wait(0, end_ns);
    give_lock();
    return result;
}

/* A driver may call back some time after clFinish() has returned. */
__attribute__((destructor)) static void await_callbacks(void)
{
    if (owner != getpid())
        return;
    for (int ms = 0; ms < EXIT_PATIENCE_MS && GPUWHY_IMPL_GET(flight_count) > 0; ms++)
        usleep(1000);
    /* A signal handler that interrupted the holder may be what is exiting. */
    struct timespec end = {time(NULL) + 2, 0};
    if (pthread_mutex_timedlock(&lock, &end) != 0)
        return;
    if (flight_count > 0)
        count_untimed(flight_count);
    device_time_settle(UINT64_MAX);
    give_lock();
}
