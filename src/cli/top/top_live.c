#include "cli/top/top_live.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/platform.h"
#include "base/translate.h"
#include "cli/record/destination.h"
#include "cli/system/owner.h"
#include "recording/write/recent_lines.h"

/* Closing the sources waits up to half a second for each that is stuck. */
static const int64_t stop_patience_ns = NS_PER_S;
static const int64_t save_patience_ns = 30 * NS_PER_S;

static void unlock_and_tell(struct top_live *live)
{
    pthread_mutex_unlock(&live->lock);
    /* If the pipe is full, the reader has news enough. */
    while (write(live->ticked[1], "", 1) < 0 && errno == EINTR)
        continue;
}

static void save(struct top_live *live, const struct recent_lines *recent,
                 const struct run_info *info)
{
    struct error outcome, ignored;
    char prefix[PATH_MAX];
    struct run_info own = recent_lines_info(recent, info);
    struct writer *writer = destination_open(&(struct destination){0}, &own, prefix, &outcome);
    owner_act_as(true);
    bool is_copied = writer && recent_lines_copy(recent, writer, &outcome);
    bool is_saved = writer && writer_close(writer, is_copied ? &outcome : &ignored) && is_copied;
    owner_act_as(false);
    if (is_saved)
        error_set(&outcome, "saved the last %.0f s as %s", recent_lines_seconds(recent), prefix);
    else
        error_prefix(&outcome, N_("nothing was saved"), ": ");
    pthread_mutex_lock(&live->lock);
    live->news = outcome;
    notice_add(&live->saves, &outcome);
    live->wants_save = false;
    unlock_and_tell(live);
}

static void sample(void *state)
{
    struct top_live *live = state;
    struct error failure = {0};
    struct feed *feed = live_open(&live->options, &failure);
    struct recent_lines *recent = feed ? recent_lines_new(feed->info) : NULL;
    for (const struct tick *tick; recent && (tick = feed->next(feed));) {
        pthread_mutex_lock(&live->lock);
        live_state_add(&live->live, feed->info, tick);
        live_state_judge(&live->live);
        unlock_and_tell(live);
        recent_lines_add(recent, tick);
        if (live->wants_save)
            save(live, recent, feed->info);
        live_show_threads(feed, live->shown_pid);
    }
    if (recent && live->wants_save)
        save(live, recent, feed->info);
    if (feed && !recent)
        error_out_of_memory(&failure);

    pthread_mutex_lock(&live->lock);
    live->has_ended = true;
    if (!recent)
        live->failure = failure;
    unlock_and_tell(live);
    recent_lines_free(recent);
    if (feed)
        feed->close(feed);
}

static void release(void *state)
{
    (void)state;
}

bool top_live_start(struct top_live *live, const struct live_options *options, struct error *error)
{
    if (!platform_pipe(live->ticked, O_NONBLOCK) || !platform_pipe(live->stop, 0))
        return error_system(error, errno, "cannot create a pipe");
    pthread_mutex_init(&live->lock, NULL);
    live->options = *options;
    live->options.stop_fd = live->stop[0];
    live->worker = worker_start(sample, release, live);
    if (live->worker)
        worker_ask(live->worker);
    return live->worker || error_set(error, "cannot start a thread");
}

void top_live_stop(struct top_live *live)
{
    close(live->stop[1]);
    int64_t deadline_ns = clock_now() + save_patience_ns;
    while (live->wants_save && clock_now() < deadline_ns &&
           !worker_wait(live->worker, clock_now() + NS_PER_S / 50))
        continue;
    worker_stop(live->worker, clock_now() + stop_patience_ns);
}
