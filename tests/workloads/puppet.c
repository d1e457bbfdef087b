/*
 * A threaded program that does what it is told, a line at a time, and answers with a number.
 *
 *   sleepers N, wakers N MS   many threads that sleep for good, or wake every MS
 *   thread HEX                a worker with this name; the answer is its id
 *   child MS                  a process that burns MS of CPU and waits; the answer is its id
 *   reap PID                  ends that process and waits for it
 *   TID ORDER ...             gives a worker an order: see obey()
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    WORKER_LIMIT = 64,
    LINE_SIZE = 4096,
};

struct worker {
    pid_t tid;
    char name[16];
    char order[LINE_SIZE];
    sem_t ordered;
};

static struct worker workers[WORKER_LIMIT];
static int worker_count;
static sem_t done;
static long waker_period_ms;

static void require(int condition)
{
    if (!condition) {
        perror("puppet");
        _exit(1);
    }
}

static double cpu_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static void burn(double ms)
{
    for (double end = cpu_ms() + ms; cpu_ms() < end;)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

static void write_synced(const char *path, long kib)
{
    static const char block[1024];
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    for (long i = 0; i < kib; i++)
        require(write(fd, block, sizeof block) == sizeof block);
    require(fsync(fd) == 0 && close(fd) == 0);
}

static int wait_for_end(void *unused)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    pause();
    return unused != NULL;
}

static void pin(long core)
{
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(core, &cores);
    require(sched_setaffinity(0, sizeof cores, &cores) == 0);
}

/* Orders that never finish. They are answered before they begin. */
static void obey_for_good(const char *verb, long number)
{
    static char stack[65536];
    if (strcmp(verb, "block") == 0) /* waiting for a vfork child is uninterruptible sleep */
        clone(wait_for_end, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL);
    if (strcmp(verb, "exit") == 0)
        pthread_exit(NULL);
    require(strcmp(verb, "duty") == 0);
    for (;;) { /* this many ms of CPU, then asleep for the rest of a hundred */
        burn((double)number);
        if (number < 100)
            usleep((useconds_t)(100 - number) * 1000);
    }
}

static void obey(char *order)
{
    const char *verb = strsep(&order, " ");
    long number = order ? strtol(order, &order, 10) : 0;
    if (strcmp(verb, "burn") == 0) {
        burn((double)number);
    } else if (strcmp(verb, "nap") == 0) {
        for (long i = 0; i < number; i++)
            usleep(200);
    } else if (strcmp(verb, "write") == 0 && order) {
        write_synced(order + 1, number);
    } else if (strcmp(verb, "pin") == 0) {
        pin(number);
    } else if (strcmp(verb, "demote") == 0) {
        require(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) == 0);
    } else {
        sem_post(&done);
        obey_for_good(verb, number);
    }
    sem_post(&done);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    worker->tid = gettid();
    prctl(PR_SET_NAME, worker->name);
    sem_post(&done);
    while (sem_wait(&worker->ordered) == 0)
        obey(worker->order);
    return NULL;
}

static void *doze(void *period_ms)
{
    sem_post(&done);
    while (period_ms ? usleep((useconds_t)waker_period_ms * 1000) == 0 : pause())
        continue;
    return NULL;
}

static void start(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_attr_setdetachstate(&small, PTHREAD_CREATE_DETACHED);
    require(pthread_create(&thread, &small, function, argument) == 0);
    sem_wait(&done);
}

static long start_worker(const char *hex)
{
    require(worker_count < WORKER_LIMIT);
    struct worker *worker = &workers[worker_count++];
    for (size_t i = 0; i < sizeof worker->name - 1 && hex[2 * i]; i++)
        worker->name[i] = (char)strtol((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    sem_init(&worker->ordered, 0, 0);
    start(work, worker);
    return worker->tid;
}

static long start_child(long ms)
{
    int burnt[2];
    char byte;
    require(pipe(burnt) == 0);
    pid_t pid = fork();
    if (pid == 0) {
        burn((double)ms);
        close(burnt[1]);
        _exit(wait_for_end(NULL));
    }
    require(pid > 0 && close(burnt[1]) == 0 && read(burnt[0], &byte, 1) == 0);
    close(burnt[0]);
    return pid;
}

static long carry_out(const char *verb, char *rest)
{
    if (strcmp(verb, "thread") == 0)
        return start_worker(rest);
    for (int i = 0; i < worker_count; i++) {
        if (workers[i].tid == strtol(verb, NULL, 10)) {
            snprintf(workers[i].order, LINE_SIZE, "%s", rest);
            sem_post(&workers[i].ordered);
            return sem_wait(&done);
        }
    }
    long number = strtol(rest, &rest, 10);
    if (strcmp(verb, "child") == 0)
        return start_child(number);
    if (strcmp(verb, "reap") == 0)
        return kill((pid_t)number, SIGKILL) == 0 ? waitpid((pid_t)number, NULL, 0) : -1;

    int wakes = strcmp(verb, "wakers") == 0;
    require(wakes || strcmp(verb, "sleepers") == 0);
    if (wakes)
        waker_period_ms = strtol(rest, NULL, 10);
    for (long i = 0; i < number; i++)
        start(doze, wakes ? &waker_period_ms : NULL);
    return 0;
}

int main(void)
{
    char line[LINE_SIZE];
    sem_init(&done, 0, 0);
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        char *rest = line;
        const char *verb = strsep(&rest, " ");
        require(rest != NULL);
        printf("%ld\n", carry_out(verb, rest));
        fflush(stdout);
    }
    return 0;
}
