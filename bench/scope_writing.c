/* Usage: scope_writing SECONDS LOG_PATH. Prints nanoseconds for each turn, and how many it made. */
#include <gpuwhy/scope.h>
#include <time.h>

#include "statistics.h"

enum {
    BATCHES = 301,
    FIRST_BATCHES = 3,
    FIRST_ROUND_BATCHES = 29,
    BATCH = 4000,
    RATE = 200000,
};

static const char *volatile name = "training-step";

static __attribute__((noinline)) void read_clocks(void)
{
    for (int i = 0; i < BATCH; i++) {
        gpuwhy_now_ns();
        gpuwhy_now_ns();
    }
}

static __attribute__((noinline)) void make_scopes(void)
{
    for (int i = 0; i < BATCH; i++)
        GPUWHY_SCOPE (name)
            __asm__ __volatile__("" ::: "memory");
}

static double time_batch(void (*batch)(void))
{
    uint64_t start_ns = gpuwhy_now_ns();
    batch();
    return (double)(gpuwhy_now_ns() - start_ns) / BATCH;
}

static void wait_until(uint64_t ns)
{
    struct timespec time = {(time_t)(ns / 1000000000), (long)(ns % 1000000000)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

/* At the rate that the writer has to sustain, so that it is at work meanwhile. */
static void time_in_turn(double *clocks, double *scopes, int batches, bool is_paced)
{
    uint64_t start_ns = gpuwhy_now_ns();
    for (int i = 0; i < batches; i++) {
        if (is_paced)
            wait_until(start_ns + UINT64_C(1000000000) * BATCH / RATE * (uint64_t)i);
        clocks[i % BATCHES] = time_batch(read_clocks);
        scopes[i % BATCHES] = time_batch(make_scopes);
    }
}

int main(int argc, char **argv)
{
    double clocks[BATCHES], scopes[BATCHES];
    int batches = argc == 3 ? (int)strtol(argv[1], NULL, 10) * RATE / BATCH : 0;
    if (batches < BATCHES)
        return 2;
    if (!gpuwhy_is_recording()) {
        time_in_turn(clocks, scopes, BATCHES, false);
        printf("%f ", median(scopes, BATCHES));
    }
    uint64_t start_ns = gpuwhy_now_ns();
    if (!gpuwhy_init(&(gpuwhy_options){.log_path = argv[2]}))
        return 1;
    printf("%f ", (double)(gpuwhy_now_ns() - start_ns));
    /* The first 12,000 come at once, and the rest of the ring's first round at the writer's pace.
     */
    time_in_turn(clocks, scopes, FIRST_BATCHES, false);
    printf("%f ", median(scopes, FIRST_BATCHES) - median(clocks, FIRST_BATCHES));
    time_in_turn(clocks, scopes, FIRST_ROUND_BATCHES, true);
    printf("%f ", median(scopes, FIRST_ROUND_BATCHES) - median(clocks, FIRST_ROUND_BATCHES));
    time_in_turn(clocks, scopes, batches, true);
    printf("%f %f %d\n", median(clocks, BATCHES), median(scopes, BATCHES),
           (FIRST_BATCHES + FIRST_ROUND_BATCHES + batches) * BATCH);
    return 0;
}
