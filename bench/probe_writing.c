/* Prints "CASE THREADS OUR_NS THEIR_NS" for each comparison. Usage: probe_writing [LIBRARY] */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/clock.h"
#include "probe_loops.h"
#include "statistics.h"

enum {
    ROUNDS = 41
};

static struct inputs inputs;
static probe_loop *_Atomic rival_loop; /* what the second thread repeats meanwhile, or NULL */
static atomic_int rival_batches;
static cpu_set_t allowed;

static void pin_to_allowed(int which)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &allowed) && which-- == 0)
            CPU_SET(core, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static void *contend(void *unused)
{
    pin_to_allowed(1);
    for (probe_loop *loop; (loop = rival_loop);) {
        rival_batches++;
        loop(&inputs);
    }
    return unused;
}

static double time_batch(probe_loop *loop, int threads)
{
    /* The second count from now is surely of a batch of this loop. */
    if (threads == 2) {
        rival_loop = loop;
        for (int ready = rival_batches + 2; rival_batches < ready;)
            continue;
    }
    int64_t start_ns = clock_now();
    loop(&inputs);
    return (double)(clock_now() - start_ns) / BATCH;
}

static void compare(const char *name, struct comparison comparison, int threads)
{
    double ours[ROUNDS], theirs[ROUNDS];
    pthread_t rival;
    rival_loop = comparison.ours;
    inputs.counter_mask = threads == 1 ? 15 : 0;
    if (threads == 2)
        pthread_create(&rival, NULL, contend, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        ours[round] = time_batch(comparison.ours, threads);
        theirs[round] = time_batch(comparison.shared_atomics, threads);
    }
    rival_loop = (probe_loop *)0;
    if (threads == 2)
        pthread_join(rival, NULL);
    printf("%s %d %.3f %.3f\n", name, threads, median(ours, ROUNDS), median(theirs, ROUNDS));
}

int main(int argc, char **argv)
{
    static char names[FRAME_COUNT][24];
    const struct probe_loops *loops = &probe_loops;
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    if (argc > 1 && (!library || !(loops = dlsym(library, "probe_loops"))))
        return 1;
    for (int i = 0; i < INPUTS; i++) {
        if (i < FRAME_COUNT)
            snprintf(names[i], sizeof names[i], "model.layers.%03d.op", i);
        inputs.names[i] = names[i < FRAME_COUNT ? i : lrand48() % FRAME_COUNT];
        inputs.values[i] = lognormal_ns();
    }
    sched_getaffinity(0, sizeof allowed, &allowed);
    pin_to_allowed(0);
    loops->prepare(&inputs);
    for (int threads = 1; threads <= 2; threads++) {
        compare("histogram", loops->histogram, threads);
        compare("counter", loops->counter, threads);
        compare("by_name", loops->by_name, threads);
    }
    return 0;
}
