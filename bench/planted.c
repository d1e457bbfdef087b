/*
 * A loop that takes a batch and gives the GPU work, until the file "done" appears. While the stage
 * says so, whoever stands at the end of the route is slow. Its settings are words such as
 * route=pipe.
 */
#include <gpuwhy/probe.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "planted.h"

static char **words;
static struct stage *stage;

static const char *setting(const char *key, const char *otherwise)
{
    for (char **word = words; *word; word++)
        if (text_starts_with(*word, key) && (*word)[strlen(key)] == '=')
            return *word + strlen(key) + 1;
    return otherwise;
}

static int64_t milliseconds(const char *key, const char *otherwise)
{
    return (int64_t)(strtod(setting(key, otherwise), NULL) * NS_PER_MS);
}

static bool has(const char *key, const char *part)
{
    return strstr(setting(key, ""), part) != NULL;
}

static void start_thread(const char *name, void *(*function)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, NULL) != 0)
        abort();
    if (!has("names", "none"))
        pthread_setname_np(thread, name);
}

static bool start_child(const char *name)
{
    if (fork() != 0)
        return false;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!has("names", "none"))
        prctl(PR_SET_NAME, name);
    return true;
}

static void make_batch(int shared_by)
{
    if (stage->is_stalling)
        work_slowly(setting("slow", ""), shared_by * milliseconds("delay", "30"));
    else
        spin_for(NS_PER_MS / 4);
}

/* Workers: each takes requests on a channel of its own, and all answer on one. */
static int requests[8][2], answers[2], worker_count;

static void start_worker(int number)
{
    if (!start_child("worker"))
        return;
    stage_name_culprit(stage);
    char byte;
    for (int made = 0; !(has("route", "restart") && made == 4); made++) {
        if (read(requests[number][0], &byte, 1) != 1)
            break;
        make_batch(worker_count);
        if (write(answers[1], &byte, 1) != 1)
            break;
    }
    _exit(0);
}

static void take_from_workers(void)
{
    static int made[COUNT_OF(requests)];
    unsigned char number;
    if (read(answers[0], &number, 1) != 1 || write(requests[number][1], &number, 1) != 1)
        abort();
    if (has("route", "restart") && ++made[number] % 4 == 0)
        start_worker(number);
}

static void start_workers(void)
{
    worker_count = (int)strtol(setting("workers", "2"), NULL, 10);
    signal(SIGCHLD, SIG_IGN);
    if (has("route", "socket") ? socketpair(AF_UNIX, SOCK_STREAM, 0, answers) : pipe(answers))
        abort();
    for (int number = 0; number < worker_count; number++) {
        char twice[] = {(char)number, (char)number};
        if (pipe(requests[number]) != 0 || write(requests[number][1], twice, 2) != 2)
            abort();
        start_worker(number);
    }
}

static bool has_workers(void)
{
    return has("route", "pipe") || has("route", "socket");
}

/* A prefetch thread, with a queue of two. */
static sem_t filled, free_places;

static void *prefetch(void *unused)
{
    if (!has_workers())
        stage_name_culprit(stage);
    while (sem_wait(&free_places) == 0) {
        if (has_workers())
            take_from_workers();
        else
            make_batch(1);
        sem_post(&filled);
    }
    return unused;
}

/* A thread that does its slow work under a lock that every step takes. */
static pthread_mutex_t scene = PTHREAD_MUTEX_INITIALIZER;

static void *hold_lock(void *unused)
{
    stage_name_culprit(stage);
    while (pthread_mutex_lock(&scene) == 0) {
        make_batch(1);
        pthread_mutex_unlock(&scene);
        sleep_for(milliseconds("step", "20") / 2);
    }
    return unused;
}

static void take_batch(void)
{
    if (has("route", "lock")) {
        pthread_mutex_lock(&scene);
        pthread_mutex_unlock(&scene);
    } else if (has("route", "queue")) {
        sem_wait(&filled);
        sem_post(&free_places);
    } else if (has_workers()) {
        take_from_workers();
    } else {
        make_batch(1);
    }
}

static void *spin(void *unused)
{
    while (stage)
        spin_for(NS_PER_S);
    return unused;
}

static void *rest(void *unused)
{
    sem_t never;
    sem_init(&never, 0, 0);
    sem_wait(&never);
    return unused;
}

static void *beat(void *unused)
{
    while (stage) {
        spin_for(3 * NS_PER_MS);
        sleep_for(140 * NS_PER_MS);
    }
    return unused;
}

static void start_decoys(void)
{
    if (has("decoys", "child") && start_child("metrics"))
        spin(NULL);
    if (has("decoys", "spinner"))
        start_thread("audio", spin);
    if (has("decoys", "heartbeat"))
        start_thread("telemetry", beat);
    for (int i = 0; has("decoys", "pool") && i < 4; i++)
        start_thread("pool", rest);
}

static void *feed(void *unused)
{
    gpuwhy_probe_entry *steps =
        has("gpu", "none") ? gpuwhy_probe_register("frames", GPUWHY_COUNTER, NULL, NULL, 0) : NULL;
    int64_t period_ns = milliseconds("period", "0");
    if (has("route", "direct"))
        stage_name_culprit(stage);
    for (int64_t due_ns = clock_now(); access("done", F_OK) != 0;) {
        take_batch();
        spin_for(milliseconds("host", "0.5"));
        gpu_work(stage, milliseconds("step", "20"), !has("wait", "block"));
        gpuwhy_add(steps, 1);
        if (period_ns && has("cap", "relative"))
            sleep_for(MAX((due_ns += period_ns) - clock_now(), 0));
        else if (period_ns)
            sleep_until(due_ns += period_ns);
    }
    /* Shut-down. */
    sleep_for(NS_PER_S / 2);
    spin_for(NS_PER_S / 2);
    _exit(0);
    return unused;
}

int main(int argc, char **argv)
{
    words = argv + MIN(argc, 1);
    stage = stage_open("stage");
    if (has("role", "gpu"))
        gpu_publish(stage, setting("file", ""), milliseconds("window", "0"));
    if (has("role", "server"))
        serve_slowly();
    while (has("role", "hog") || has("role", "traffic")) {
        if (has("role", "traffic") || stage->is_stalling)
            work_slowly(has("role", "hog") ? "cpu" : "read", 10 * NS_PER_MS);
        if (has("role", "traffic") || !stage->is_stalling)
            sleep_for(30 * NS_PER_MS);
    }

    /* Start-up. */
    spin_for(NS_PER_S / 2);
    sleep_for(NS_PER_S / 2);
    if (has_workers())
        start_workers();
    start_decoys();
    sem_init(&filled, 0, 0);
    sem_init(&free_places, 0, 2);
    if (has("route", "queue"))
        start_thread("prefetch", prefetch);
    if (has("route", "lock"))
        start_thread("AssetLoader", hold_lock);
    if (!has("feeder", "thread"))
        feed(NULL);
    start_thread("engine", feed);
    rest(NULL);
    return 0;
}
