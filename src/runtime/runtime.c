/* libgpuwhy: the scope writer, with the recorder's GPU sources for its devices. */
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/worker.h"
#include "model/scopes/scope_devices.h"
#include "scopelog/system.h"
#include "scopelog/writer.h"
#include "sources/gpu/discovery.h"
#include "sources/gpu/gpus.h"

/* gpuwhy_init() waits this long for the drivers, so that the first lines have devices. */
static const int64_t start_patience_ns = NS_PER_S;

/* The logs wait this long for a reading, and then take the last one, up to an age. */
static const int64_t read_patience_ns = 20 * NS_PER_MS;
static const int64_t oldest_reading_ns = 2 * NS_PER_S;

static const char sampler_name[] = "gpuwhy-sampler";

/* The worker's state. */
struct sampler {
    struct roots roots;
    struct assigned_gpus job;
    bool has_tried;
    struct gpus *gpus;
    struct tick tick;
};

struct sensors {
    struct worker *worker;
    struct sampler *sampler;
    bool is_asked;
    gpuwhy_device devices[SCOPELOG_DEVICE_LIMIT];
    size_t count;
    int64_t read_ns;
};

static void open_gpus(struct sampler *sampler)
{
    static const struct filter no_filter;
    struct gpu_options options = {.job = sampler->job,
                                  .request = {.metrics = true, .only_columns = true},
                                  .filter = &no_filter};
    struct run_info info = {0};
    struct error ignored;
    sampler->has_tried = true;
    /* The cards' workers and the drivers' own threads inherit it. */
    prctl(PR_SET_NAME, sampler_name);
    sampler->gpus = gpus_open(&options, &sampler->roots, &info, &ignored);
    ARRAY_FREE(&info.devices);
    ARRAY_FREE(&info.notices);
}

static void sample(void *state)
{
    struct sampler *sampler = state;
    if (!sampler->has_tried)
        open_gpus(sampler);
    if (!sampler->gpus)
        return;
    tick_clear(&sampler->tick);
    sampler->tick.monotonic_ns = clock_now();
    gpus_start_reads(sampler->gpus, sampler->tick.monotonic_ns);
    gpus_collect(sampler->gpus, &sampler->tick, sampler->tick.monotonic_ns + NS_PER_S / 2);
}

static void release(void *state)
{
    struct sampler *sampler = state;
    gpus_close(sampler->gpus);
    tick_free(&sampler->tick);
    free(sampler);
}

static void ask(struct sensors *sensors, int64_t patience_ns)
{
    if (!sensors->is_asked)
        worker_ask(sensors->worker);
    /* One that is late is not waited for again. */
    bool is_done =
        worker_wait(sensors->worker, clock_now() + (sensors->is_asked ? 0 : patience_ns));
    sensors->is_asked = !is_done;
    if (!is_done)
        return;
    sensors->count =
        scope_devices_of(&sensors->sampler->tick, sensors->devices, SCOPELOG_DEVICE_LIMIT);
    sensors->read_ns = sensors->sampler->tick.monotonic_ns;
}

static size_t read_devices(void *context, gpuwhy_device *devices, size_t room)
{
    struct sensors *sensors = context;
    if (sensors->is_asked || sensors->sampler->gpus)
        ask(sensors, read_patience_ns);
    size_t count = MIN(sensors->count, room);
    bool is_stale = clock_now() - sensors->read_ns > oldest_reading_ns;
    for (size_t i = 0; i < count; i++)
        devices[i] = is_stale ? scope_device_identity(&sensors->devices[i]) : sensors->devices[i];
    return count;
}

static void close_sensors(void *context)
{
    struct sensors *sensors = context;
    worker_stop(sensors->worker, clock_now() + NS_PER_S);
    free(sensors);
}

static void count_programs_thread(const char *tid, void *count)
{
    char folder[PATH_MAX], name[32] = "";
    file_read_line(path_format(folder, "/proc/self/task/%s", tid), "comm", name, sizeof name);
    *(int *)count += strcmp(name, sampler_name) != 0 && strcmp(name, SCOPELOG_WRITER_NAME) != 0;
}

/* A thread that starts another and ends could slip through one listing. */
static bool has_only_our_threads(void)
{
    int count = 0;
    return file_list("/proc/self/task", count_programs_thread, &count) == 0 && count == 1 &&
           file_list("/proc/self/task", count_programs_thread, &count) == 0 && count == 2;
}

/* The program may change its environment, and a stuck worker may need the text for ever. */
static const char *lasting(const char *text)
{
    static ARRAY(char *) kept;
    ARRAY_EACH (copy, &kept)
        if (strcmp(*copy, text) == 0)
            return *copy;
    char **copy = ARRAY_PUSH(&kept);
    if (copy && !(*copy = strdup(text)))
        kept.count--;
    return copy && *copy ? *copy : "";
}

static const char *root(const char *variable, const char *usual)
{
    const char *named = gpuwhy_impl_variable(variable);
    return named && *named ? lasting(named) : usual;
}

static struct sensors *open_sensors(void)
{
    struct sensors *sensors = calloc(1, sizeof *sensors);
    struct sampler *sampler = calloc(1, sizeof *sampler);
    if (sensors && sampler) {
        sampler->roots =
            (struct roots){root("GPUWHY_SYSFS", "/sys"), root("GPUWHY_PROCFS", "/proc")};
        sampler->job = assigned_gpus_from_environment();
        sampler->job.list = sampler->job.list ? lasting(sampler->job.list) : NULL;
        sensors->sampler = sampler;
        sensors->worker = worker_start(sample, release, sampler);
        if (sensors->worker) {
            ask(sensors, start_patience_ns);
            return sensors;
        }
    }
    free(sampler);
    free(sensors);
    return NULL;
}

__attribute__((visibility("default"))) gpuwhy_impl_starter gpuwhy_start_writer_v1;

struct gpuwhy_impl_writer *gpuwhy_start_writer_v1(struct gpuwhy_impl_session *session,
                                                  struct gpuwhy_impl_scopes *scopes)
{
    /* No driver's library can be used after a fork, and its locks may be held for good. */
    static uint32_t drivers_pid;
    drivers_pid = drivers_pid ? drivers_pid : scopes->ring->pid;
    struct sensors *sensors = drivers_pid == scopes->ring->pid ? open_sensors() : NULL;
    if (!sensors)
        return scopelog_start_alone(session, scopes);
    struct gpuwhy_impl_writer *writer = scopelog_start(
        session, scopes,
        &(struct scopelog_sensors){read_devices, close_sensors, has_only_our_threads, sensors});
    if (!writer)
        close_sensors(sensors);
    return writer;
}
