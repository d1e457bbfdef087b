/* Starting and ending the logs. Part of <gpuwhy/scope.h>. */
#ifndef GPUWHY_DETAIL_SESSION_H
#define GPUWHY_DETAIL_SESSION_H

/* The build generates this writer, for programs that run without libgpuwhy. */
#if !defined(GPUWHY_NO_WRITER) && defined(__has_include)
#if __has_include("../writer.h")
#include "../writer.h"
#elif __has_include(<gpuwhy/writer.h>)
#include <gpuwhy/writer.h>
#elif __has_include("../../../build/include/gpuwhy/writer.h")
#include "../../../build/include/gpuwhy/writer.h"
#endif
#endif

GPUWHY_IMPL_BEGIN_C

/* The lock holds the thread's id, and above that whether it could be cancelled until then. */
static inline struct gpuwhy_impl_scopes *gpuwhy_impl_lock_scopes(void)
{
    struct gpuwhy_impl_scopes *scopes = gpuwhy_impl_known_scopes();
    uint64_t holder = (uint64_t)gpuwhy_impl_allow_cancelling(false) << 32 |
                      gpuwhy_impl_thread_id(gpuwhy_impl_process_id());
    while (GPUWHY_IMPL_REPLACE(scopes->lock, 0, holder))
        gpuwhy_impl_pause();
    return scopes;
}

static inline void gpuwhy_impl_unlock_scopes(struct gpuwhy_impl_scopes *scopes)
{
    bool could_be_cancelled = GPUWHY_IMPL_GET(scopes->lock) >> 32 != 0;
    GPUWHY_IMPL_RELEASE(scopes->lock, 0);
    gpuwhy_impl_allow_cancelling(could_be_cancelled);
}

static inline bool gpuwhy_impl_holds_lock(void)
{
    return (uint32_t)GPUWHY_IMPL_GET(gpuwhy_impl_known_scopes()->lock) ==
           gpuwhy_impl_thread_id(gpuwhy_impl_process_id());
}

/* With the lock held, as are the four below. */
static inline void gpuwhy_impl_ensure_ring(struct gpuwhy_impl_scopes *scopes)
{
    if (!scopes->ring && (scopes->ring = gpuwhy_impl_make_ring()))
        gpuwhy_impl_warm_ring(scopes->ring, 0, GPUWHY_IMPL_WARM_SLOTS);
}

static inline void gpuwhy_impl_set_gate(struct gpuwhy_impl_scopes *scopes)
{
    bool is_wanted = scopes->writer || gpuwhy_impl_is_under_run();
    if (is_wanted)
        gpuwhy_impl_ensure_ring(scopes);
    GPUWHY_IMPL_RELEASE(scopes->gate,
                        is_wanted && scopes->ring ? (uintptr_t)scopes->ring : GPUWHY_IMPL_SHUT);
}

static inline bool gpuwhy_impl_start_logs(struct gpuwhy_impl_session *session,
                                          struct gpuwhy_impl_scopes *scopes)
{
    gpuwhy_impl_ensure_ring(scopes);
    if (scopes->ring)
        scopes->writer = session->start(session, scopes);
    else
        snprintf(session->error, sizeof session->error, "there is no memory for the scopes");
    if (!scopes->ring || !scopes->writer) {
        session->start = NULL;
        return false;
    }
    return true;
}

static inline const gpuwhy_backend *gpuwhy_impl_backend(struct gpuwhy_impl_scopes *scopes)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): every atomic here is a word */
    return (const gpuwhy_backend *)(uintptr_t)GPUWHY_IMPL_ACQUIRE(scopes->backend);
}

static inline void gpuwhy_impl_end_logs(struct gpuwhy_impl_session *session,
                                        struct gpuwhy_impl_scopes *scopes)
{
    struct gpuwhy_impl_writer *writer = scopes->writer;
    const gpuwhy_backend *backend = gpuwhy_impl_backend(scopes);
    if (writer && backend && backend->collect)
        backend->collect(true);
    session->start = NULL;
    scopes->writer = NULL;
    gpuwhy_impl_set_gate(scopes);
    if (writer) {
        gpuwhy_impl_put(scopes->ring, GPUWHY_IMPL_SHUTDOWN, gpuwhy_now_ns(), "", 0, NULL, NULL, 0);
        writer->stop(writer);
    }
}

/* At the first scope of a module, and of a forked child. */
GPUWHY_IMPL_COLD uint64_t gpuwhy_impl_settle(void)
{
    int saved_errno = errno;
    struct gpuwhy_impl_session *session = gpuwhy_impl_find_session();
    struct gpuwhy_impl_scopes *scopes = gpuwhy_impl_known_scopes();
    if (session && !GPUWHY_IMPL_ACQUIRE(scopes->gate)) {
        gpuwhy_impl_lock_scopes();
        if (session->start && !scopes->writer)
            gpuwhy_impl_start_logs(session, scopes);
        gpuwhy_impl_set_gate(scopes);
        gpuwhy_impl_unlock_scopes(scopes);
    }
    errno = saved_errno;
    return GPUWHY_IMPL_ACQUIRE(scopes->gate);
}

/* With an owner, only if that began them. */
static inline void gpuwhy_impl_shut_down(const void *owner)
{
    struct gpuwhy_impl_session *session = gpuwhy_impl_find_session();
    /* A signal handler may call exit() in the middle of gpuwhy_init() or gpuwhy_shutdown(). */
    if (!session || gpuwhy_impl_holds_lock())
        return;
    struct gpuwhy_impl_scopes *scopes = gpuwhy_impl_lock_scopes();
    if (session->start && (!owner || owner == session->owner))
        gpuwhy_impl_end_logs(session, scopes);
    gpuwhy_impl_unlock_scopes(scopes);
}

static inline void gpuwhy_shutdown(void)
{
    gpuwhy_impl_shut_down(NULL);
}

/* This also runs when a library is closed, which takes its copy of the writer with it. */
static inline void gpuwhy_impl_at_exit(void)
{
    gpuwhy_impl_shut_down(&gpuwhy_impl_scopes_r1);
}

static inline bool gpuwhy_impl_take_options(struct gpuwhy_impl_session *session,
                                            const gpuwhy_options *options)
{
    const char *app =
        options && options->app_name && *options->app_name ? options->app_name : "gpufl";
    const char *path =
        options && options->log_path && *options->log_path ? options->log_path : "gpufl";
    session->error[0] = '\0';
    session->owner = &gpuwhy_impl_scopes_r1;
    session->first_pid = gpuwhy_impl_process_id();
    session->sample_interval_ms = options ? options->sample_interval_ms : 0;
    session->rotate_bytes = options && options->rotate_bytes ? options->rotate_bytes : 64U << 20;
    snprintf(session->app_name, sizeof session->app_name, "%.255s", app);
    if (strlen(path) >= sizeof session->log_path) {
        snprintf(session->error, sizeof session->error, "the log path is too long");
        return false;
    }
    memcpy(session->log_path, path, strlen(path) + 1);
    session->start = gpuwhy_impl_load_writer();
#ifdef GPUWHY_WRITER_H
    session->start = session->start ? session->start : gpuwhy_impl_scopelog_start_alone;
#endif
    if (!session->start)
        snprintf(session->error, sizeof session->error,
                 "libgpuwhy cannot be loaded, and the program was built without <gpuwhy/writer.h>");
    return session->start != NULL;
}

static inline bool gpuwhy_init(const gpuwhy_options *options)
{
    static bool ends_at_exit;
    struct gpuwhy_impl_session *session = gpuwhy_impl_find_session();
    if (!session)
        return false;
    struct gpuwhy_impl_scopes *scopes = gpuwhy_impl_lock_scopes();
    /* That settles the gate too, so other threads' scopes do not wait for the lock. */
    gpuwhy_impl_end_logs(session, scopes);
    bool has_started =
        gpuwhy_impl_take_options(session, options) && gpuwhy_impl_start_logs(session, scopes);
    gpuwhy_impl_set_gate(scopes);
    bool is_first = has_started && !ends_at_exit;
    ends_at_exit = ends_at_exit || has_started;
    gpuwhy_impl_unlock_scopes(scopes);
    /* Without the lock, since on Windows this takes the loader's. */
    if (is_first)
        gpuwhy_impl_call_at_exit(gpuwhy_impl_at_exit);
    return has_started;
}

static inline const char *gpuwhy_init_error(void)
{
    const struct gpuwhy_impl_session *session = gpuwhy_impl_find_session();
    return session ? session->error : "there is no memory for the scopes";
}

static inline void gpuwhy_set_backend(const gpuwhy_backend *backend)
{
    if (gpuwhy_impl_find_session())
        GPUWHY_IMPL_RELEASE(gpuwhy_impl_known_scopes()->backend, (uintptr_t)backend);
}

GPUWHY_IMPL_END_C

#endif
