#include "base/worker.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/platform.h"

struct worker {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    worker_function *work;
    worker_function *release;
    void *state;
    bool idle;
    bool stopping;
    bool finished;
    bool abandoned;
    bool is_late; /* only its caller's thread touches this */
};

static atomic_bool any_abandoned;

bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument)
{
    sigset_t all, previous;
    sigfillset(&all);
    /* A fault that is blocked kills at once, with no handler to restore the terminal. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&all, faults[i]);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    bool has_started = platform_thread_create(thread, function, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return has_started;
}

static void destroy(struct worker *worker)
{
    pthread_cond_destroy(&worker->changed);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}

static void *serve(void *argument)
{
    struct worker *worker = argument;
    pthread_mutex_lock(&worker->lock);
    while (!worker->stopping) {
        if (worker->idle) {
            pthread_cond_wait(&worker->changed, &worker->lock);
            continue;
        }
        pthread_mutex_unlock(&worker->lock);
        worker->work(worker->state);
        pthread_mutex_lock(&worker->lock);
        worker->idle = true;
        /* Woken under the lock, the caller would only go to sleep again. */
        pthread_mutex_unlock(&worker->lock);
        pthread_cond_broadcast(&worker->changed);
        pthread_mutex_lock(&worker->lock);
    }
    pthread_mutex_unlock(&worker->lock);

    worker->release(worker->state);

    pthread_mutex_lock(&worker->lock);
    worker->finished = true;
    bool abandoned = worker->abandoned;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    if (abandoned)
        destroy(worker);
    return NULL;
}

struct worker *worker_start(worker_function *work, worker_function *release, void *state)
{
    struct worker *worker = malloc(sizeof *worker);
    if (!worker)
        return NULL;
    *worker = (struct worker){.work = work, .release = release, .state = state, .idle = true};
    pthread_mutex_init(&worker->lock, NULL);
    platform_condition_init(&worker->changed);

    if (!thread_start(&worker->thread, serve, worker)) {
        destroy(worker);
        return NULL;
    }
    return worker;
}

void worker_ask(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    worker->idle = false;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_broadcast(&worker->changed);
}

bool worker_is_idle(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    bool idle = worker->idle;
    pthread_mutex_unlock(&worker->lock);
    return idle;
}

/* Call with the lock held. */
static bool wait_for(struct worker *worker, const bool *flag, int64_t deadline_ns)
{
    while (!*flag && platform_condition_wait(&worker->changed, &worker->lock, deadline_ns))
        continue;
    return *flag;
}

bool worker_wait(struct worker *worker, int64_t deadline_ns)
{
    pthread_mutex_lock(&worker->lock);
    bool idle = wait_for(worker, &worker->idle, deadline_ns);
    pthread_mutex_unlock(&worker->lock);
    return idle;
}

bool worker_wait_unless_late(struct worker *worker, int64_t deadline_ns)
{
    worker->is_late = !worker_wait(worker, worker->is_late ? 0 : deadline_ns);
    return !worker->is_late;
}

void worker_stop(struct worker *worker, int64_t deadline_ns)
{
    if (!worker)
        return;
    pthread_t thread = worker->thread;
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_broadcast(&worker->changed);
    bool finished = wait_for(worker, &worker->finished, deadline_ns);
    worker->abandoned = !finished;
    pthread_mutex_unlock(&worker->lock);

    if (finished) {
        pthread_join(thread, NULL);
        destroy(worker);
    } else {
        pthread_detach(thread);
        any_abandoned = true;
    }
}

bool worker_any_abandoned(void)
{
    return any_abandoned;
}
