/* The threads of libcuda and of NCCL's watchdog. Like the real ones, they never take the GIL. */
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <time.h>

enum {
    FOR_EVER_MS = 1000000000
};

static void *handle_events(void *period_ms)
{
    struct pollfd events = {eventfd(0, EFD_CLOEXEC), POLLIN, 0};
    for (;;)
        poll(&events, 1, *(int *)period_ms);
    return NULL;
}

static void *keep_watch(void *period_ms)
{
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&lock);
    for (;;) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        long ms = until.tv_nsec / 1000000 + *(int *)period_ms;
        until = (struct timespec){until.tv_sec + ms / 1000, ms % 1000 * 1000000};
        pthread_cond_timedwait(&never, &lock, &until);
    }
    return NULL;
}

static void start(const char *name, void *(*routine)(void *), int *period_ms)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, routine, period_ms) != 0)
        abort();
    pthread_setname_np(thread, name);
}

__attribute__((visibility("default"))) void start_cuda_threads(int with_nccl);

void start_cuda_threads(int with_nccl)
{
    static int often_ms = 100, never_ms = FOR_EVER_MS;
    start("cuda00001400006", handle_events, &never_ms);
    start("cuda-EvtHandlr", handle_events, &often_ms);
    if (with_nccl) {
        start("pt_nccl_watchdg", keep_watch, &often_ms);
        start("pt_nccl_heartbt", keep_watch, &never_ms);
    }
}
