/* What the driver calls in cuInit(): starts a trace, has a thread collect it, and ends it. */
#include <gpuwhy/probe.h>
#include <semaphore.h>
#include <time.h>

#include "inject/cuda_buffers.h"
#include "inject/cuda_cupti.h"
#include "inject/cuda_features.h"
#include "inject/cuda_graphs.h"
#include "inject/cuda_profilers.h"
#include "inject/cuda_records.h"
#include "inject/thread.h"
#include "inject/untagged.h"

enum {
    FLUSH_PERIOD_MS = 50,
    /* Under tensor parallelism a flush has been seen to take minutes. */
    PATIENCE_MS = 2000,
    /* In a row. CUPTI does not recover from that. */
    UNTIMED_LIMIT = 10000,
    /* A record may be put in a buffer a little after what it describes began. */
    RECORDING_DELAY_NS = 20000000,
};

static const uint32_t kinds[] = {CUPTI_KERNEL, CUPTI_COPY, CUPTI_PEER_COPY,
                                 CUPTI_FILL,   CUPTI_SYNC, CUPTI_GRAPH};
static const char at_exit[] = "exit";
static const char for_profiler[] = "ended_for_profiler";

static struct cuda_features features;
static void *subscription;
static int cupti_copies;
static bool has_other_cupti;
static _Thread_local bool is_detaching;
static pid_t owner;
static const char *ending; /* why a thread of the program wants the trace to end, or NULL */
static sem_t asked_to_end, ended;

/* `run` puts the reason into words. */
static void report(const char *reason)
{
    gpuwhy_set(gpuwhy_probe_register("cuda_tracing_fault", GPUWHY_GAUGE, (const char *[]){"reason"},
                                     &reason, 1),
               1);
}

static void lend_buffer(uint8_t **buffer, size_t *size, size_t *record_limit)
{
    struct cuda_buffer lent = {0};
    if (!features.takes_no_buffer || !cuda_buffers_are_exhausted())
        lent = cuda_buffers_lend();
    *buffer = lent.bytes;
    *size = lent.size;
    *record_limit = lent.record_limit;
}

static void count_dropped(void *context, uint32_t stream)
{
    size_t count = 0;
    if (cupti.dropped(context, stream, &count) == CUPTI_OK)
        cuda_records_count_dropped(count);
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    if (buffer && used > 0 && used <= size)
        cuda_records_read(buffer, used);
    cuda_buffers_take_back(buffer);
    count_dropped(context, stream);
}

static void unsubscribe(void)
{
    if (subscription)
        cupti.unsubscribe(subscription);
    subscription = NULL;
}

static void detach(void)
{
    unsubscribe();
    cupti.detach();
}

static void listen_to_cupti(void *unused, uint32_t domain, uint32_t id, const void *data)
{
    (void)unused;
    if (domain == CUPTI_OF_RESOURCES && id == CUPTI_GRAPH_INSTANTIATED)
        cuda_graphs_note(((const struct cupti_resource *)data)->described);
    /* A reset takes the records that are still on the device with it. */
    else if (domain == CUPTI_OF_RUNTIME_CALLS && id == CUPTI_DEVICE_RESET &&
             ((const struct cupti_call *)data)->site == CUPTI_CALL_BEGINS)
        cupti.flush(0);
    /* The end of a call is where NVIDIA allows it while other threads use CUDA. */
    else if (is_detaching && ((const struct cupti_call *)data)->site != CUPTI_CALL_BEGINS)
        detach();
}

#if defined(__GLIBC__) && __GLIBC_MINOR__ < 30
/* A build for an older glibc still uses it wherever it is there. */
__attribute__((weak)) int sem_clockwait(sem_t *, clockid_t, const struct timespec *);
#define HAS_STEADY_WAIT (sem_clockwait != NULL)
#else
#define HAS_STEADY_WAIT true
#endif

static bool comes_within(sem_t *signal, uint64_t ms)
{
    struct timespec end;
    clock_gettime(HAS_STEADY_WAIT ? CLOCK_MONOTONIC : CLOCK_REALTIME, &end);
    uint64_t ns = (uint64_t)end.tv_nsec + ms * 1000000;
    end.tv_sec += (time_t)(ns / 1000000000);
    end.tv_nsec = (long)(ns % 1000000000);
    int result;
    do
        result = HAS_STEADY_WAIT ? sem_clockwait(signal, CLOCK_MONOTONIC, &end)
                                 : sem_timedwait(signal, &end);
    while (result != 0 && errno == EINTR);
    return result == 0;
}

/* Gives whether it has ended. */
static bool end_trace(const char *reason)
{
    static bool is_stuck;
    const char *none = NULL;
    /* A forked child has neither the thread nor a CUDA that works. */
    if (GPUWHY_IMPL_ACQUIRE(owner) != getpid() || GPUWHY_IMPL_GET(is_stuck))
        return false;
    if (GPUWHY_IMPL_SWAP(ending, none, reason))
        sem_post(&asked_to_end);
    if (comes_within(&ended, PATIENCE_MS)) {
        sem_post(&ended);
        return true;
    }
    GPUWHY_IMPL_PUT(is_stuck, true);
    report("flush_stuck");
    return false;
}

static void end_at_exit(void)
{
    end_trace(at_exit);
}

/* The subscription goes to whichever profiler comes first, on whichever copy. */
static void give_way(enum which_cupti copy)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int saved_errno = errno, version;
    if (end_trace(for_profiler)) {
        pthread_mutex_lock(&lock);
        /* A second copy of CUPTI is refused while the first is attached, subscribed or not. */
        is_detaching = subscription && copy == OTHER_CUPTI && cupti.driver_version;
        if (is_detaching) {
            cupti.listen(1, subscription, CUPTI_OF_DRIVER_CALLS, CUPTI_DRIVER_VERSION);
            cupti.driver_version(&version);
        }
        is_detaching = false;
        unsubscribe();
        pthread_mutex_unlock(&lock);
    }
    errno = saved_errno;
}

/* Gives false if one has come whose profiler would not be noticed. */
static bool watch_new_copies(void)
{
    int new_count = cupti_count_copies() - cupti_copies;
    if (new_count <= 0)
        return true;
    void *other = new_count == 1 && !has_other_cupti ? cupti_open_latest_copy() : NULL;
    cupti_copies += new_count;
    has_other_cupti = true;
    return other && cuda_profilers_await(OTHER_CUPTI, other, give_way);
}

/* Gives why the trace cannot go on, or NULL. */
static const char *find_trouble(void)
{
    struct cuda_record_counts counts = cuda_records_counts();
    if (counts.read >= features.record_limit)
        return "ended_at_record_limit";
    if (counts.untimed_in_a_row >= UNTIMED_LIMIT)
        return "ended_without_times";
    if (!features.takes_no_buffer && cuda_buffers_are_exhausted())
        return "ended_by_backlog";
    return watch_new_copies() ? NULL : for_profiler;
}

/* Leaves CUPTI as another client expects to find it. */
static void stop_records(void)
{
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        cupti.disable(kinds[i]);
    if (features.stamps_launches)
        cupti.stamp_launches(0);
    if (cupti.record_all_polls)
        cupti.record_all_polls(1);
}

static void *flush_until_the_end(void *unused)
{
    const char *reason = NULL;
    pthread_setname_np(pthread_self(), "gpuwhy-cupti");
    while (!reason && !comes_within(&asked_to_end, FLUSH_PERIOD_MS)) {
        cupti.flush(0);
        cuda_records_settle(cuda_buffers_out_since() - RECORDING_DELAY_NS);
        reason = find_trouble();
    }
    reason = reason ? reason : GPUWHY_IMPL_ACQUIRE(ending);
    if (reason != at_exit) {
        report(reason);
        stop_records();
    }
    cupti.flush(CUPTI_FLUSH_UNFINISHED);
    count_dropped(NULL, 0);
    cuda_records_settle(UINT64_MAX);
    sem_post(&ended);
    /* A profiler may yet come with a copy of its own. */
    while (reason != at_exit && reason != for_profiler && !has_other_cupti &&
           !comes_within(&asked_to_end, FLUSH_PERIOD_MS))
        watch_new_copies();
    return unused;
}

static bool start_flushing(void)
{
    sem_init(&asked_to_end, 0, 0);
    sem_init(&ended, 0, 0);
    cupti_copies = cupti_count_copies();
    if (!start_thread(flush_until_the_end))
        return false;
    GPUWHY_IMPL_RELEASE(owner, getpid());
    atexit(end_at_exit);
    return true;
}

static bool start_records(void)
{
    if (cupti.use_buffers(lend_buffer, take_buffer) != CUPTI_OK)
        return false;
    if (features.stamps_launches)
        cupti.stamp_launches(1);
    /* Asking whether work has finished is not waiting for it. */
    if (cupti.record_all_polls)
        cupti.record_all_polls(0);
    if (cupti.enable(CUPTI_KERNEL) != CUPTI_OK)
        return false;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (kinds[i] != CUPTI_KERNEL && kinds[i] != CUPTI_GRAPH)
            cupti.enable(kinds[i]);
    /* With graphs traced whole, CUPTI leaves out the kernels in them. */
    bool is_whole = features.traces_whole_graphs && cupti.enable(CUPTI_GRAPH) == CUPTI_OK;
    if (is_whole && features.names_graphs)
        cupti.listen(1, subscription, CUPTI_OF_RESOURCES, CUPTI_GRAPH_INSTANTIATED);
    gpuwhy_set(untagged("cuda_graph_trace_mode", GPUWHY_GAUGE), !is_whole);
    cupti.listen(1, subscription, CUPTI_OF_RUNTIME_CALLS, CUPTI_DEVICE_RESET);
    return true;
}

/* Gives why not, or NULL. */
static const char *start_tracing(void)
{
    uint32_t version = 0;
    if (!cupti_open())
        return "cupti_missing";
    if (cupti.version(&version) != CUPTI_OK || version < CUPTI_OF_CUDA_12_0 ||
        version >= CUPTI_OF_CUDA_14)
        return "cupti_version";
    features = cuda_features_of(version);
    if (!features.is_usable)
        return "cupti_unsafe";
    /* This is how its clients keep out of each other's way, so nothing else comes before it. */
    int result = cupti.subscribe(&subscription, listen_to_cupti, NULL);
    if (result != CUPTI_OK)
        return result == CUPTI_TAKEN ? "cupti_taken" : "cupti_failed";
    cuda_records_begin();
    /* A trace that could not give way would cost the program its own profile. */
    if (cuda_profilers_await(OUR_CUPTI, cupti.library, give_way) && start_records() &&
        start_flushing())
        return NULL;
    stop_records();
    unsubscribe();
    return "cupti_failed";
}

static void initialise(void)
{
    int saved_errno = errno;
    const char *fault = start_tracing();
    if (fault)
        report(fault);
    errno = saved_errno;
}

/* It never fails, since CUDA must start whatever becomes of the tracing. */
__attribute__((visibility("default"))) int InitializeInjection(void);

int InitializeInjection(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialise);
    return 1;
}
