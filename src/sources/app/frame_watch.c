#include "sources/app/frame_watch.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/platform.h"
#include "base/text.h"
#include "base/worker.h"
#include "model/filter.h"
#include "model/frame_pace.h"
#include "sources/host/waits/snapshot.h"

enum {
    PRESENTER_LIMIT = 16,
    LOOKS_PER_FRAME = 10,
    LATE_FRAME_LIMIT = 1024, /* in one tick */
    /* Looking takes at most this part of a core, after a first burst. */
    BACKOFF_PER_LOOK = 10,
};

static const int64_t longest_sleep_ns = 100 * NS_PER_MS, shortest_step_ns = 4 * NS_PER_MS;
static const int64_t burst_ns = 200 * NS_PER_MS, longest_frame_ns = 86400 * NS_PER_S;

struct presenter {
    const struct gpuwhy_impl_frames *frames; /* NULL if the place is free */
    int pid;
    bool shares_ids; /* it is in our PID namespace */
    uint64_t read_count;
    int64_t presented_ns;
    struct frame_pace pace;
    /* Of the frame that is under way: */
    int looks;
    int64_t look_due_ns;
    struct snapshot snapshot;
};

struct late_frame {
    int64_t start_ns, length_ns, usual_ns;
    struct snapshot snapshot;
};

struct frame_watch {
    struct worker *worker;
    int stop_pipe[2];
    char procfs[PATH_MAX];
    struct wait_lens lens; /* these two are the worker's */
    int64_t rested_ns;

    pthread_mutex_t lock; /* of the rest */
    struct presenter presenters[PRESENTER_LIMIT];
    ARRAY(struct late_frame) late;
};

/* A look at one frame, which is taken without the lock. */
struct errand {
    struct frame_watch *watch;
    struct presenter *presenter;
    const struct gpuwhy_impl_frames *frames;
    uint64_t count;
};

static uint64_t count_of(const struct gpuwhy_impl_frames *frames)
{
    return __atomic_load_n(&frames->count, __ATOMIC_ACQUIRE);
}

static void take_frame(struct frame_watch *watch, struct presenter *presenter, int64_t end_ns)
{
    int64_t length_ns = end_ns - presenter->presented_ns;
    if (presenter->presented_ns && length_ns > 0 && length_ns < longest_frame_ns) {
        if (frame_pace_is_late(&presenter->pace, length_ns) && watch->late.count < LATE_FRAME_LIMIT)
            (void)ARRAY_ADD(&watch->late,
                            ((struct late_frame){presenter->presented_ns, length_ns,
                                                 presenter->pace.usual_ns, presenter->snapshot}));
        frame_pace_add(&presenter->pace, length_ns);
    }
    uint64_t tid = probe_load(&presenter->frames->tid);
    presenter->snapshot.tid = presenter->shares_ids && tid <= PID_LIMIT ? (int)tid : presenter->pid;
    presenter->snapshot.count = 0;
    presenter->looks = 0;
    presenter->presented_ns = end_ns;
    presenter->look_due_ns =
        presenter->pace.usual_ns ? end_ns + frame_pace_suspicion_ns(&presenter->pace) : INT64_MAX;
}

static void read_frames(struct frame_watch *watch, struct presenter *presenter)
{
    if (!presenter->frames)
        return;
    uint64_t count = count_of(presenter->frames);
    /* The older half of the ring may be overwritten while it is read. */
    if (count - presenter->read_count > GPUWHY_IMPL_FRAMES_KEPT / 2) {
        presenter->read_count = count - GPUWHY_IMPL_FRAMES_KEPT / 2;
        presenter->presented_ns = 0;
    }
    for (; presenter->read_count != count; presenter->read_count++) {
        uint64_t place = presenter->read_count % GPUWHY_IMPL_FRAMES_KEPT;
        take_frame(watch, presenter,
                   (int64_t)(probe_load(&presenter->frames->times_ns[place]) % (INT64_MAX / 2)));
    }
}

static bool is_still_late(void *context)
{
    const struct errand *errand = context;
    pthread_mutex_lock(&errand->watch->lock);
    bool is_late =
        errand->presenter->frames == errand->frames && count_of(errand->frames) == errand->count;
    pthread_mutex_unlock(&errand->watch->lock);
    return is_late;
}

/* Each comes twice as far into the delay as the one before. The lock is given up meanwhile. */
static void look_at(struct frame_watch *watch, struct presenter *presenter, int64_t now_ns)
{
    struct errand errand = {watch, presenter, presenter->frames, presenter->read_count};
    struct snapshot snapshot = presenter->snapshot;
    int64_t delay_ns = now_ns - presenter->presented_ns - frame_pace_suspicion_ns(&presenter->pace);
    presenter->look_due_ns =
        ++presenter->looks < LOOKS_PER_FRAME ? now_ns + MAX(delay_ns, shortest_step_ns) : INT64_MAX;
    if (watch->rested_ns > now_ns + burst_ns)
        return;
    pthread_mutex_unlock(&watch->lock);
    int64_t before_ns = clock_thread_cpu();
    snapshot_look(&snapshot, &watch->lens, is_still_late, &errand);
    watch->rested_ns =
        MAX(watch->rested_ns, now_ns) + BACKOFF_PER_LOOK * (clock_thread_cpu() - before_ns);
    pthread_mutex_lock(&watch->lock);
    if (presenter->frames == errand.frames && presenter->read_count == errand.count)
        presenter->snapshot = snapshot;
}

/* The end of a late frame has to be noticed in time for the next, which may be late too. */
static int64_t next_call_ns(const struct presenter *presenter, int64_t now_ns)
{
    if (presenter->looks == 0)
        return presenter->look_due_ns;
    int64_t step_ns =
        MAX(frame_pace_suspicion_ns(&presenter->pace), (now_ns - presenter->presented_ns) / 16);
    return MIN(presenter->look_due_ns, now_ns + step_ns);
}

static void keep_watch(void *state)
{
    struct frame_watch *watch = state;
    int64_t wake_ns;
    do {
        wake_ns = clock_now() + longest_sleep_ns;
        pthread_mutex_lock(&watch->lock);
        for (size_t i = 0; i < PRESENTER_LIMIT; i++) {
            struct presenter *presenter = &watch->presenters[i];
            read_frames(watch, presenter);
            if (presenter->frames && presenter->look_due_ns <= clock_now())
                look_at(watch, presenter, clock_now());
            if (presenter->frames)
                wake_ns = MIN(wake_ns, next_call_ns(presenter, clock_now()));
        }
        pthread_mutex_unlock(&watch->lock);
    } while (clock_sleep_until(MAX(wake_ns, clock_now() + NS_PER_MS), watch->stop_pipe[0]));
}

static void free_watch(void *state)
{
    struct frame_watch *watch = state;
    close(watch->stop_pipe[0]);
    wait_lens_close(&watch->lens);
    ARRAY_FREE(&watch->late);
    pthread_mutex_destroy(&watch->lock);
    free(watch);
}

static struct frame_watch *open_watch(const char *procfs)
{
    struct frame_watch *watch = calloc(1, sizeof *watch);
    if (!watch || !platform_pipe(watch->stop_pipe, 0)) {
        free(watch);
        return NULL;
    }
    pthread_mutex_init(&watch->lock, NULL);
    TEXT_COPY(watch->procfs, procfs);
    watch->lens.channels.procfs = watch->procfs;
    watch->worker = worker_start(keep_watch, free_watch, watch);
    if (!watch->worker) {
        close(watch->stop_pipe[1]);
        free_watch(watch);
        return NULL;
    }
    worker_ask(watch->worker);
    return watch;
}

void frame_watch_follow(struct frame_watch **watch, const char *procfs,
                        const struct probe_region *region)
{
    struct probe_span span = probe_region_span(region, GPUWHY_IMPL_FRAMES);
    const struct gpuwhy_impl_frames *frames = probe_span_at(span, span.start, sizeof *frames);
    if (!frames || (!*watch && !(*watch = open_watch(procfs))))
        return;
    struct presenter *place = NULL;
    bool is_new = true;
    pthread_mutex_lock(&(*watch)->lock);
    for (size_t i = 0; i < PRESENTER_LIMIT; i++) {
        is_new &= (*watch)->presenters[i].frames != frames;
        place = (*watch)->presenters[i].frames ? place : &(*watch)->presenters[i];
    }
    if (is_new && place)
        *place = (struct presenter){frames, region->pid, region->pid == region->inner_pid,
                                    .look_due_ns = INT64_MAX, .snapshot.pid = region->pid};
    pthread_mutex_unlock(&(*watch)->lock);
}

void frame_watch_forget(struct frame_watch *watch, int pid)
{
    if (!watch)
        return;
    pthread_mutex_lock(&watch->lock);
    for (size_t i = 0; i < PRESENTER_LIMIT; i++) {
        if (watch->presenters[i].pid == pid) {
            read_frames(watch, &watch->presenters[i]);
            watch->presenters[i].frames = NULL;
        }
    }
    pthread_mutex_unlock(&watch->lock);
}

static void add_events(struct tick *tick, const struct late_frame *frame, struct buffer *looks)
{
    const struct snapshot *snapshot = &frame->snapshot;
    struct tick_event *event = event_list_add(&tick->events, EVENT_LATE_FRAME);
    event_set_number(event, "pid", snapshot->pid);
    event_set_number(event, "tid", snapshot->tid);
    event_set_number(event, "start_ns", frame->start_ns + tick->anchor_ns);
    event_set_number(event, "duration_ns", frame->length_ns);
    event_set_number(event, "usual_ns", frame->usual_ns);
    for (const struct snapshot_thread *thread = snapshot->threads;
         thread < snapshot->threads + snapshot->count; thread++) {
        event = thread->look_count ? event_list_add(&tick->events, EVENT_LATE_FRAME_THREAD) : NULL;
        buffer_clear(looks);
        wait_append_looks(looks, thread->looks, thread->look_count);
        event_set_number(event, "pid", snapshot->pid);
        event_set_number(event, "tid", thread->tid);
        event_set_text(event, "name", thread->name);
        event_set_text(event, "waits", buffer_string(looks));
    }
}

void frame_watch_sample(struct frame_watch *watch, struct tick *tick)
{
    if (!watch)
        return;
    struct buffer looks = {0};
    pthread_mutex_lock(&watch->lock);
    for (size_t i = 0; i < PRESENTER_LIMIT; i++)
        read_frames(watch, &watch->presenters[i]);
    ARRAY_EACH (frame, &watch->late)
        add_events(tick, frame, &looks);
    watch->late.count = 0;
    pthread_mutex_unlock(&watch->lock);
    buffer_free(&looks);
}

void frame_watch_close(struct frame_watch *watch)
{
    if (!watch)
        return;
    pthread_mutex_lock(&watch->lock);
    for (size_t i = 0; i < PRESENTER_LIMIT; i++)
        watch->presenters[i].frames = NULL;
    pthread_mutex_unlock(&watch->lock);
    close(watch->stop_pipe[1]);
    worker_stop(watch->worker, clock_now() + NS_PER_S / 2);
}
