#include "sources/kernel/driver_jobs/job_source.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/redact.h"
#include "base/text.h"
#include "base/worker.h"
#include "model/driver_jobs/job_log.h"
#include "model/driver_jobs/job_signals.h"
#include "sources/host/kept_file.h"
#include "sources/kernel/driver_jobs/job_hooks.h"
#include "sources/kernel/driver_jobs/job_rows.h"

enum {
    ROWS_PER_TICK_LIMIT = 8192
};

struct driver_job_source {
    pthread_t reader; /* for when the buffer fills before the next tick */
    bool has_reader;
    int stop_fd, wait_fd;
    int64_t long_wait_ns;

    pthread_mutex_t lock; /* of the rest */
    struct driver_job_hooks hooks;
    struct driver_job_log log;
    struct driver_job_tally tally;
    struct driver_job_rows rows;
    uint64_t dropped_events, incomplete_told;
    bool has_ended;
};

static void take_job(const struct driver_job *job, void *context)
{
    struct driver_job_source *source = context;
    driver_job_tally_add(&source->tally, job);
    if (driver_job_is_finished(job) && source->rows.limit)
        driver_job_rows_add(&source->rows, job);
}

static void take_open_job(const struct driver_job *job, void *context)
{
    struct driver_job_source *source = context;
    driver_job_tally_add_open(&source->tally, job);
    if (source->rows.limit && job->done_ns - job->queued_ns >= source->long_wait_ns)
        driver_job_rows_add_open(&source->rows, job);
}

static void take_event(const struct driver_job_event *event, void *context)
{
    struct driver_job_source *source = context;
    source->dropped_events += !driver_job_log_add(&source->log, event);
}

static void take_call(const struct driver_call *call, void *context)
{
    struct driver_job_source *source = context;
    driver_job_tally_add_call(&source->tally, call);
    if (source->rows.limit)
        driver_job_rows_add_call(&source->rows, call);
}

static void *read_when_filling(void *context)
{
    struct driver_job_source *source = context;
    struct epoll_event event = {0};
    while (epoll_wait(source->wait_fd, &event, 1, -1) < 0 || event.data.fd != source->stop_fd) {
        pthread_mutex_lock(&source->lock);
        if (!source->has_ended)
            driver_job_hooks_read(&source->hooks);
        pthread_mutex_unlock(&source->lock);
    }
    return NULL;
}

/* By edges: the buffer is readable while it has any record, and a busy driver keeps it so. */
static bool wait_for(const struct driver_job_source *source, int fd)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.fd = fd};
    return epoll_ctl(source->wait_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

struct driver_job_source *driver_job_source_new(const struct driver_job_options *options,
                                                int64_t interval_ns)
{
    struct driver_job_source *source = calloc(1, sizeof *source);
    if (!source)
        return NULL;
    source->stop_fd = source->wait_fd = -1;
    source->long_wait_ns = MIN(interval_ns / 4, 100 * NS_PER_MS);
    pthread_mutex_init(&source->lock, NULL);
    source->hooks.sink = (struct driver_job_sink){take_event, take_call, source, false};
    source->log = (struct driver_job_log){.visit = take_job, .context = source};
    source->tally.pid = options->pid;
    source->tally.slowest_wanted = options->slowest;
    source->tally.knows_fences = source->tally.is_live = true;
    source->tally.first_ns = source->tally.last_ns = clock_now();
    size_t rows = options->rows_per_s * (size_t)(interval_ns / NS_PER_MS) / 1000;
    source->rows.limit = MIN(rows, ROWS_PER_TICK_LIMIT);
    return source;
}

bool driver_job_source_start(struct driver_job_source *source, struct loader *loaded,
                             struct error *error)
{
    struct driver_job_hooks *hooks = &source->hooks;
    if (loaded) {
        hooks->loader = *loaded;
        hooks->times_driver_jobs = hooks->sink.times_memory = true;
    }
    if (!(loaded ? driver_job_hooks_listen(hooks, error) : driver_job_hooks_open(hooks, error))) {
        driver_job_hooks_close(hooks);
        return false;
    }
    source->tally.first_ns = source->tally.last_ns = clock_now();
    source->tally.times_driver_jobs = hooks->times_driver_jobs;
    source->tally.times_calls = hooks->times_calls;
    source->tally.has_ring_per_queue = hooks->has_ring_per_queue;
    source->tally.hooks = hooks->targets.items;
    source->tally.hook_count = hooks->targets.count;
    source->stop_fd = eventfd(0, EFD_CLOEXEC);
    source->wait_fd = epoll_create1(EPOLL_CLOEXEC);
    source->has_reader = wait_for(source, source->stop_fd) &&
                         wait_for(source, driver_job_hooks_fd(hooks)) &&
                         thread_start(&source->reader, read_when_filling, source);
    return source->has_reader || error_set(error, "cannot start a thread");
}

static void count_losses(struct driver_job_source *source, struct tick *tick)
{
    struct driver_job_tally *tally = &source->tally;
    uint64_t lost =
        driver_job_hooks_lost(&source->hooks) + source->dropped_events - tally->lost_events;
    uint64_t skipped = loader_skipped_runs(&source->hooks.loader) - tally->skipped_runs;
    uint64_t incomplete = tally->all.incomplete - source->incomplete_told;
    tally->lost_events += lost;
    tally->skipped_runs += skipped;
    source->incomplete_told += incomplete;
    if (lost || skipped) {
        /* An end that was lost just now may be that of a job which has not been read yet. */
        driver_job_hooks_read(&source->hooks);
        driver_job_log_doubt(&source->log);
    }
    if (!lost && !skipped && !incomplete)
        return;
    struct tick_event *event = event_list_add(&tick->events, EVENT_JOBS_LOST);
    event_set_number(event, "incomplete", (int64_t)incomplete);
    event_set_number(event, "lost_events", (int64_t)lost);
    event_set_number(event, "skipped_runs", (int64_t)skipped);
}

void driver_job_source_sample(struct driver_job_source *source, struct tick *tick)
{
    pthread_mutex_lock(&source->lock);
    if (source->hooks.records) {
        driver_job_hooks_read(&source->hooks);
        count_losses(source, tick);
        source->tally.open.count = 0;
        driver_job_log_each_open(&source->log, tick->monotonic_ns, take_open_job);
        driver_job_rows_move(&source->rows, tick);
    }
    source->tally.last_ns = clock_now();
    pthread_mutex_unlock(&source->lock);
}

void driver_job_source_end(struct driver_job_source *source)
{
    pthread_mutex_lock(&source->lock);
    if (source->hooks.records) {
        struct tick unwritten = {0};
        driver_job_hooks_read(&source->hooks);
        count_losses(source, &unwritten);
        tick_free(&unwritten);
    }
    driver_job_log_finish(&source->log);
    source->tally.last_ns = clock_now();
    source->has_ended = true;
    pthread_mutex_unlock(&source->lock);
}

static void name_launchers(struct driver_job_tally *tally, const char *procfs)
{
    ARRAY_EACH (group, &tally->launches.list) {
        struct thread_id *who = &(*group)->place.who;
        const char *name = *who->name ? NULL : kept_read(NULL, "%s/%d/comm", procfs, who->pid);
        if (name)
            text_copy_span(who->name, sizeof who->name, name,
                           redact_name_length(name, strcspn(name, "\n")));
    }
}

void driver_job_source_trade(struct driver_job_source *source, struct signals *signals,
                             const char *procfs)
{
    pthread_mutex_lock(&source->lock);
    driver_job_tally_sort(&source->tally);
    pthread_mutex_lock(&signals->lock);
    driver_job_tally_take_launches(&source->tally, signals);
    if (source->hooks.records)
        driver_job_signals_update(signals, &source->tally);
    pthread_mutex_unlock(&signals->lock);
    name_launchers(&source->tally, procfs);
    pthread_mutex_unlock(&source->lock);
}

void driver_job_source_show(struct driver_job_source *source, driver_job_tally_reader *read,
                            void *context)
{
    pthread_mutex_lock(&source->lock);
    driver_job_tally_sort(&source->tally);
    read(&source->tally, context);
    pthread_mutex_unlock(&source->lock);
}

void driver_job_source_close(struct driver_job_source *source)
{
    if (!source)
        return;
    if (source->has_reader) {
        eventfd_write(source->stop_fd, 1);
        pthread_join(source->reader, NULL);
    }
    if (source->stop_fd >= 0)
        close(source->stop_fd);
    if (source->wait_fd >= 0)
        close(source->wait_fd);
    driver_job_hooks_close(&source->hooks);
    driver_job_log_free(&source->log);
    driver_job_tally_free(&source->tally);
    driver_job_rows_free(&source->rows);
    pthread_mutex_destroy(&source->lock);
    free(source);
}
