#include "scopelog/writer.h"

#include "scopelog/lines.h"
#include "scopelog/reader.h"
#include "scopelog/reserve.h"
#include "scopelog/system.h"

enum {
    /* With the time that a round takes, it must stay under the 100 ms that a kill may lose. */
    SCOPELOG_ROUND_NS = 25000000,
    SCOPELOG_DEVICES_LAST_NS = 100000000,
    SCOPELOG_SHORTEST_SUSPEND_NS = 100000000,
    SCOPELOG_ROUNDS_PER_LOOK = 20, /* at whether the program is still there */
    SCOPELOG_WRITE_BYTES = 256 << 10,
    /* Logs that are smaller fill no disk, and are written even where it is nearly full. */
    SCOPELOG_HARMLESS_BYTES = 1 << 20,
    SCOPELOG_PATIENCE_MS = 10000
};

struct scopelog_output {
    struct scopelog_text lines;
    uint64_t events; /* that those stand for */
    uint64_t unwritten_events;
    unsigned last_part;
};

struct scopelog_writer {
    struct gpuwhy_impl_writer writer; /* first, so that the two pointers convert */
    struct gpuwhy_impl_session session;
    struct gpuwhy_impl_scopes *scopes;
    struct scopelog_sensors sensors;
    struct scopelog_thread thread;
    gpuwhy_impl_word is_left_behind; /* so the backend may be gone */
    struct scopelog_reader reader;
    struct scopelog_output outputs[SCOPELOG_LOG_COUNT];

    int64_t anchor_ns, suspended_ns;
    int64_t now_ns, next_sample_ns;
    struct scopelog_text devices;
    int64_t devices_ns;
    uint32_t warm_slots;
    uint64_t written_bytes;
};

static inline const gpuwhy_backend *scopelog_backend(const struct scopelog_writer *log_writer)
{
    if (GPUWHY_IMPL_ACQUIRE(log_writer->is_left_behind))
        return NULL;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): every atomic of the header is a word */
    return (const gpuwhy_backend *)(uintptr_t)GPUWHY_IMPL_ACQUIRE(log_writer->scopes->backend);
}

static inline void scopelog_path(const struct scopelog_writer *log_writer, int log, unsigned part,
                                 char path[SCOPELOG_PATH_SIZE])
{
    const char *base = log_writer->session.log_path;
    if (part > 0)
        snprintf(path, SCOPELOG_PATH_SIZE, "%s.%s.%u.log", base, scopelog_log_name(log), part);
    else
        snprintf(path, SCOPELOG_PATH_SIZE, "%s.%s.log", base, scopelog_log_name(log));
}

/* With the file held. */
static inline bool scopelog_rotate(struct scopelog_writer *log_writer, int log, const char *path)
{
    char numbered[SCOPELOG_PATH_SIZE];
    unsigned *last_part = &log_writer->outputs[log].last_part;
    /* A number is only used up once it exists: on Windows, a reader can keep a file from moving. */
    for (;; ++*last_part) {
        scopelog_path(log_writer, log, *last_part + 1, numbered);
        if (!scopelog_file_exists(numbered))
            break;
    }
    if (!scopelog_file_rename(path, numbered))
        return false;
    ++*last_part;
    return true;
}

static inline bool scopelog_leaves_reserve(const char *path, size_t length)
{
    struct scopelog_space space = scopelog_disk_space(path);
    return space.total == 0 || space.free >= length + scopelog_usual_reserve(space.total);
}

/* The file is opened for each write, so the program may fork or close descriptors as it likes. */
static inline bool scopelog_append(struct scopelog_writer *log_writer, int log)
{
    const struct scopelog_text *lines = &log_writer->outputs[log].lines;
    char path[SCOPELOG_PATH_SIZE];
    struct scopelog_file file;
    scopelog_path(log_writer, log, 0, path);
    for (;;) {
        if (!scopelog_file_take(&file, path))
            return false;
        /* A process that was killed while it wrote must not spoil the next one's line. */
        if (file.ends_in_half_a_line)
            scopelog_file_append(&file, "\n", 1);
        if (file.size == 0 || file.size + lines->length <= log_writer->session.rotate_bytes ||
            !scopelog_rotate(log_writer, log, path))
            break;
        scopelog_file_release(&file);
    }
    bool is_written = (log_writer->written_bytes < SCOPELOG_HARMLESS_BYTES ||
                       scopelog_leaves_reserve(path, lines->length)) &&
                      scopelog_file_append(&file, lines->data, lines->length);
    log_writer->written_bytes += is_written ? lines->length : 0;
    scopelog_file_release(&file);
    return is_written;
}

/* What a full disk refuses is counted, and told once there is room again. */
static inline bool scopelog_flush(struct scopelog_writer *log_writer, int log)
{
    struct scopelog_output *output = &log_writer->outputs[log];
    if (output->lines.length == 0)
        return true;
    if (output->unwritten_events > 0) {
        struct scopelog_event event =
            scopelog_reader_event(&log_writer->reader, SCOPELOG_OVERFLOW, log_writer->now_ns);
        event.amount = output->unwritten_events;
        scopelog_write_line(&output->lines, &event, log_writer->anchor_ns, &log_writer->devices);
    }
    bool is_written = scopelog_append(log_writer, log);
    output->unwritten_events = is_written ? 0 : output->unwritten_events + output->events;
    output->lines.length = 0;
    output->events = 0;
    return is_written;
}

static inline void scopelog_flush_all(struct scopelog_writer *log_writer)
{
    for (int log = 0; log < SCOPELOG_LOG_COUNT; log++)
        scopelog_flush(log_writer, log);
}

static inline void scopelog_read_devices(struct scopelog_writer *log_writer)
{
    gpuwhy_device devices[SCOPELOG_DEVICE_LIMIT];
    const gpuwhy_backend *backend = scopelog_backend(log_writer);
    size_t count = 0;
    for (size_t i = 0; i < SCOPELOG_DEVICE_LIMIT; i++)
        devices[i] = gpuwhy_unknown_device();
    if (log_writer->sensors.read)
        count =
            log_writer->sensors.read(log_writer->sensors.context, devices, SCOPELOG_DEVICE_LIMIT);
    if (count == 0 && backend && backend->read_devices)
        count = backend->read_devices(devices, SCOPELOG_DEVICE_LIMIT);
    scopelog_write_devices(&log_writer->devices, devices, count);
    /* While there are none, a backend may be about to have its first. */
    log_writer->devices_ns =
        count > 0 ? log_writer->now_ns : log_writer->now_ns - SCOPELOG_DEVICES_LAST_NS + 1;
}

static inline void scopelog_add(struct scopelog_writer *log_writer,
                                const struct scopelog_event *event)
{
    for (int log = 0; log < SCOPELOG_LOG_COUNT; log++) {
        struct scopelog_output *output = &log_writer->outputs[log];
        size_t before = output->lines.length;
        if (!scopelog_belongs_in(event->kind, log))
            continue;
        scopelog_write_line(&output->lines, event, log_writer->anchor_ns, &log_writer->devices);
        *(output->lines.length > before ? &output->events : &output->unwritten_events) +=
            event->kind == SCOPELOG_OVERFLOW ? event->amount : 1;
        if (output->lines.length >= SCOPELOG_WRITE_BYTES ||
            output->lines.length >= log_writer->session.rotate_bytes / 8)
            scopelog_flush(log_writer, log);
    }
}

/* The ring's own init and shutdown are for the recorder. Here they are first and last. */
static inline void scopelog_visit(const struct scopelog_event *event, void *context)
{
    struct scopelog_writer *log_writer = (struct scopelog_writer *)context;
    if (event->kind == SCOPELOG_INIT || event->kind == SCOPELOG_SHUTDOWN)
        return;
    if (!event->kernel && log_writer->now_ns - log_writer->devices_ns >= SCOPELOG_DEVICES_LAST_NS)
        scopelog_read_devices(log_writer);
    scopelog_add(log_writer, event);
}

static inline void scopelog_mark(struct scopelog_writer *log_writer, enum scopelog_kind kind)
{
    struct scopelog_event event =
        scopelog_reader_event(&log_writer->reader, kind, log_writer->now_ns);
    scopelog_add(log_writer, &event);
}

static inline void scopelog_read_clocks(struct scopelog_writer *log_writer)
{
    int64_t slept_ns = scopelog_suspended_ns() - log_writer->suspended_ns;
    if (slept_ns >= SCOPELOG_SHORTEST_SUSPEND_NS) {
        log_writer->suspended_ns += slept_ns;
        log_writer->anchor_ns = scopelog_wall_offset_ns();
    }
    log_writer->now_ns = (int64_t)gpuwhy_now_ns();
}

static inline void scopelog_warm_ahead(struct scopelog_writer *log_writer)
{
    struct gpuwhy_impl_ring *ring = log_writer->scopes->ring;
    uint32_t used = (uint32_t)GPUWHY_IMPL_GET(ring->head);
    if (log_writer->warm_slots >= ring->slot_count)
        return;
    gpuwhy_impl_warm_ring(ring, log_writer->warm_slots, used + GPUWHY_IMPL_WARM_SLOTS);
    log_writer->warm_slots = used + GPUWHY_IMPL_WARM_SLOTS;
}

/* Gives how long to sleep. */
static inline int64_t scopelog_round(struct scopelog_writer *log_writer)
{
    int64_t interval_ns = (int64_t)log_writer->session.sample_interval_ms * 1000000;
    const gpuwhy_backend *backend = scopelog_backend(log_writer);
    if (backend && backend->collect)
        backend->collect(false);
    scopelog_warm_ahead(log_writer);
    scopelog_read_clocks(log_writer);
    bool samples = interval_ns > 0 && log_writer->now_ns >= log_writer->next_sample_ns;
    if (samples)
        scopelog_read_devices(log_writer);
    uint32_t slots = scopelog_reader_drain(&log_writer->reader, log_writer->now_ns, false);
    if (samples) {
        scopelog_reader_visit_open(&log_writer->reader, SCOPELOG_SAMPLE, log_writer->now_ns);
        scopelog_mark(log_writer, SCOPELOG_SYSTEM_SAMPLE);
        log_writer->next_sample_ns +=
            ((log_writer->now_ns - log_writer->next_sample_ns) / interval_ns + 1) * interval_ns;
    }
    scopelog_flush_all(log_writer);

    int64_t due_ns =
        log_writer->now_ns + (slots > log_writer->reader.slot_count / 8 ? 0 : SCOPELOG_ROUND_NS);
    if (interval_ns > 0 && log_writer->next_sample_ns < due_ns)
        due_ns = log_writer->next_sample_ns;
    return due_ns - (int64_t)gpuwhy_now_ns();
}

static inline void scopelog_run(void *context)
{
    struct scopelog_writer *log_writer = (struct scopelog_writer *)context;
    for (unsigned round = 1; scopelog_thread_nap(&log_writer->thread, scopelog_round(log_writer));
         round++)
        if (round % SCOPELOG_ROUNDS_PER_LOOK == 0 &&
            scopelog_program_has_ended(log_writer->sensors.has_only_our_threads))
            break;
    scopelog_read_clocks(log_writer);
    log_writer->devices_ns = log_writer->now_ns - SCOPELOG_DEVICES_LAST_NS;
    scopelog_reader_drain(&log_writer->reader, log_writer->now_ns, true);
    scopelog_read_clocks(log_writer);
    scopelog_reader_visit_open(&log_writer->reader, SCOPELOG_UNFINISHED, log_writer->now_ns);
    scopelog_flush_all(log_writer);
    log_writer->written_bytes = 0; /* the last lines may take from the reserve */
    scopelog_mark(log_writer, SCOPELOG_SHUTDOWN);
    scopelog_flush_all(log_writer);
    if (log_writer->sensors.close)
        log_writer->sensors.close(log_writer->sensors.context);
}

static inline void scopelog_free(struct scopelog_writer *log_writer)
{
    for (int log = 0; log < SCOPELOG_LOG_COUNT; log++)
        free(log_writer->outputs[log].lines.data);
    free(log_writer->devices.data);
    scopelog_reader_free(&log_writer->reader);
    free(log_writer);
}

/* A disk that hangs must not keep the program from ending. */
static inline void scopelog_stop(struct gpuwhy_impl_writer *writer)
{
    struct scopelog_writer *log_writer = (struct scopelog_writer *)(void *)writer;
    if (scopelog_thread_stop(&log_writer->thread, SCOPELOG_PATIENCE_MS))
        scopelog_free(log_writer);
    else
        GPUWHY_IMPL_RELEASE(log_writer->is_left_behind, 1);
}

static inline struct gpuwhy_impl_writer *scopelog_fail(struct scopelog_writer *log_writer,
                                                       struct gpuwhy_impl_session *session,
                                                       const char *what, const char *path)
{
    snprintf(session->error, sizeof session->error, "%s %.380s: %.80s", what, path,
             strerror(errno));
    if (log_writer)
        scopelog_free(log_writer);
    return NULL;
}

/* To a recorder. The writer's own reader starts after it, so that it is never counted as lost. */
static inline void scopelog_announce(const struct gpuwhy_impl_session *session,
                                     struct gpuwhy_impl_ring *ring)
{
    const uint64_t interval_ms = session->sample_interval_ms;
    const char *const texts[] = {session->app_name, session->log_path};
    const size_t limits[] = {sizeof session->app_name, sizeof session->log_path};
    gpuwhy_impl_put(ring, GPUWHY_IMPL_INIT, gpuwhy_now_ns(), &interval_ms, sizeof interval_ms,
                    texts, limits, 2);
}

SCOPELOG_API struct gpuwhy_impl_writer *scopelog_start(struct gpuwhy_impl_session *session,
                                                       struct gpuwhy_impl_scopes *scopes,
                                                       const struct scopelog_sensors *sensors)
{
    if (!scopelog_prepare_path(session->log_path, sizeof session->log_path))
        return scopelog_fail(NULL, session, "cannot make the folder of", session->log_path);
    struct scopelog_writer *log_writer = (struct scopelog_writer *)calloc(1, sizeof *log_writer);
    if (!log_writer)
        return scopelog_fail(NULL, session, "cannot write", session->log_path);
    log_writer->writer.stop = scopelog_stop;
    log_writer->session = *session;
    log_writer->scopes = scopes;
    if (sensors)
        log_writer->sensors = *sensors;
    scopelog_reader_begin(&log_writer->reader, scopes->ring, SIZE_MAX);
    log_writer->reader.pid = (int)scopes->ring->pid;
    memcpy(log_writer->reader.app, session->app_name, sizeof log_writer->reader.app);
    log_writer->reader.visit = scopelog_visit;
    log_writer->reader.context = log_writer->thread.context = log_writer;
    log_writer->thread.run = scopelog_run;
    log_writer->suspended_ns = scopelog_suspended_ns();
    log_writer->anchor_ns = scopelog_wall_offset_ns();
    log_writer->now_ns = log_writer->next_sample_ns = (int64_t)gpuwhy_now_ns();
    log_writer->devices_ns = log_writer->now_ns - SCOPELOG_DEVICES_LAST_NS;

    struct scopelog_event init =
        scopelog_reader_event(&log_writer->reader, SCOPELOG_INIT, log_writer->now_ns);
    for (int log = 0; log < SCOPELOG_LOG_COUNT; log++) {
        char path[SCOPELOG_PATH_SIZE];
        scopelog_path(log_writer, log, 0, path);
        scopelog_write_line(&log_writer->outputs[log].lines, &init, log_writer->anchor_ns,
                            &log_writer->devices);
        if (!scopelog_flush(log_writer, log))
            return scopelog_fail(log_writer, session, "cannot write", path);
    }
    scopelog_announce(session, scopes->ring);
    scopelog_reader_skip(&log_writer->reader);
    if (!scopelog_thread_start(&log_writer->thread))
        return scopelog_fail(log_writer, session, "cannot start a thread for", session->log_path);
    return &log_writer->writer;
}

SCOPELOG_API struct gpuwhy_impl_writer *scopelog_start_alone(struct gpuwhy_impl_session *session,
                                                             struct gpuwhy_impl_scopes *scopes)
{
    return scopelog_start(session, scopes, NULL);
}
