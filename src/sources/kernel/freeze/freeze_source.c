#include "sources/kernel/freeze/freeze_source.h"

#include <errno.h>
#include <limits.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/worker.h"

struct candidate {
    int pid, ppid;
    bool is_chosen, awaits_child;
};

struct freeze_source {
    struct worker *worker;
    struct freeze_detector *detector; /* the worker's */
    char procfs[PATH_MAX];
    int bell_fd;
    ARRAY(struct candidate) candidates;

    pthread_mutex_t lock; /* of the rest */
    bool is_ending;
    ARRAY(int) wanted;
    struct freeze_news news;
};

/* Gives false once the end is asked for. */
static bool trade(struct freeze_source *source, struct freeze_news *news, int *wanted)
{
    pthread_mutex_lock(&source->lock);
    ARRAY_EACH (freeze, &news->freezes)
        if (ARRAY_ADD(&source->news.freezes, *freeze))
            *freeze = NULL;
    ARRAY_EACH (notice, &news->notices)
        notice_add(&source->news.notices, notice);
    ARRAY_EACH (pid, &news->launchers)
        (void)ARRAY_ADD(&source->news.launchers, *pid);
    *wanted = source->wanted.count ? source->wanted.items[--source->wanted.count] : 0;
    bool goes_on = !source->is_ending;
    pthread_mutex_unlock(&source->lock);
    freeze_news_clear(news);
    return goes_on;
}

static void keep_watch(void *state)
{
    struct freeze_source *source = state;
    struct freeze_news news = {0};
    struct error error;
    int wanted;
    while (trade(source, &news, &wanted)) {
        if (wanted && !freeze_detector_watch(source->detector, wanted, &error) &&
            error.number != ESRCH)
            notice_add(&news.notices, &error);
        if (!wanted && !freeze_detector_step(source->detector, source->bell_fd, &news))
            eventfd_read(source->bell_fd, &(eventfd_t){0});
    }
    freeze_detector_close(source->detector, &news);
    source->detector = NULL;
    trade(source, &news, &wanted);
}

static void free_source(void *state)
{
    struct freeze_source *source = state;
    if (source->detector)
        freeze_detector_close(source->detector, &source->news);
    close(source->bell_fd);
    freeze_news_clear(&source->news);
    ARRAY_FREE(&source->wanted);
    ARRAY_FREE(&source->candidates);
    pthread_mutex_destroy(&source->lock);
    free(source);
}

struct freeze_source *freeze_source_open(const struct freeze_options *options, const char *procfs,
                                         struct error *error)
{
    struct freeze_source *source = calloc(1, sizeof *source);
    if (!source) {
        error_out_of_memory(error);
        return NULL;
    }
    TEXT_COPY(source->procfs, procfs);
    pthread_mutex_init(&source->lock, NULL);
    source->bell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    source->detector = freeze_detector_open(options, source->procfs, error);
    if (source->detector && source->bell_fd >= 0)
        source->worker = worker_start(keep_watch, free_source, source);
    if (source->worker) {
        worker_ask(source->worker);
        return source;
    }
    if (source->detector)
        error_set(error, "cannot start a thread");
    free_source(source);
    return NULL;
}

static struct candidate *candidate_of(const struct freeze_source *source, int64_t pid)
{
    ARRAY_EACH (candidate, &source->candidates)
        if (candidate->pid == pid)
            return candidate;
    return NULL;
}

static void choose(struct freeze_source *source, struct candidate *candidate)
{
    if (!candidate || candidate->is_chosen)
        return;
    candidate->is_chosen = ARRAY_ADD(&source->wanted, candidate->pid);
    eventfd_write(source->bell_fd, 1);
}

static void take_event(struct freeze_source *source, const struct tick_event *event)
{
    struct candidate candidate = {(int)event_get(event, "pid").number,
                                  .ppid = (int)event_get(event, "ppid").number};
    const char *role = event_get(event, "role").text;
    struct candidate *known =
        event->type == EVENT_PROCESS_EXIT ? candidate_of(source, candidate.pid) : NULL;
    if (known)
        *known = source->candidates.items[--source->candidates.count];
    if (event->type == EVENT_PROCESS_START && ARRAY_ADD(&source->candidates, candidate) && role &&
        strcmp(role, "target") == 0)
        choose(source, &source->candidates.items[source->candidates.count - 1]);
}

/* The child may not be known until a later tick. */
static void choose_children(struct freeze_source *source, struct candidate *parent)
{
    ARRAY_EACH (child, &source->candidates) {
        if (child->ppid == parent->pid && !child->is_chosen) {
            choose(source, child);
            parent->awaits_child = false;
        }
    }
}

static void choose_whom(struct freeze_source *source, const struct tick *tick)
{
    ARRAY_EACH (event, &tick->events)
        take_event(source, event);
    ARRAY_EACH (row, &tick->processes)
        choose(source, candidate_of(source, row->pid));
    ARRAY_EACH (row, &tick->other_processes)
        choose(source, candidate_of(source, row->pid));
    ARRAY_EACH (pid, &source->news.launchers)
        if (candidate_of(source, *pid))
            candidate_of(source, *pid)->awaits_child = true;
    ARRAY_EACH (parent, &source->candidates)
        if (parent->awaits_child)
            choose_children(source, parent);
}

static void ask_to_end(struct freeze_source *source)
{
    pthread_mutex_lock(&source->lock);
    source->is_ending = true;
    pthread_mutex_unlock(&source->lock);
    eventfd_write(source->bell_fd, 1);
}

void freeze_source_sample(struct freeze_source *source, struct tick *tick, struct signals *signals,
                          bool is_last)
{
    if (is_last) {
        ask_to_end(source);
        worker_wait(source->worker, clock_now() + 5 * NS_PER_S);
    }
    pthread_mutex_lock(&source->lock);
    choose_whom(source, tick);
    ARRAY_EACH (freeze, &source->news.freezes) {
        struct tick_event *event = event_list_add(
            &tick->events, (*freeze)->is_final ? EVENT_FREEZE : EVENT_FREEZE_ONGOING);
        if (!event)
            break;
        event->freeze = *freeze;
        event->freeze->start_ns += tick->anchor_ns;
        *freeze = NULL;
    }
    pthread_mutex_lock(&signals->lock);
    ARRAY_EACH (notice, &source->news.notices)
        signals_warn(signals, notice);
    pthread_mutex_unlock(&signals->lock);
    freeze_news_clear(&source->news);
    pthread_mutex_unlock(&source->lock);
}

void freeze_source_close(struct freeze_source *source)
{
    if (!source)
        return;
    ask_to_end(source);
    worker_stop(source->worker, clock_now() + NS_PER_S);
}
