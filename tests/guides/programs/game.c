/* A Vulkan game of one colour, at 60 frames a second. A thread loads a new area every second. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "window.h"

static pthread_mutex_t scene = PTHREAD_MUTEX_INITIALIZER;
static unsigned area;

static unsigned decode_textures(unsigned pixel)
{
    for (int i = 0; i < 80000000; i++)
        pixel = pixel * 1664525 + 1013904223;
    return pixel;
}

static void *load_areas(void *unused)
{
    prctl(PR_SET_NAME, "AssetLoader");
    while (sleep(1) == 0) {
        pthread_mutex_lock(&scene);
        unsigned loaded = decode_textures(area);
        area = loaded;
        pthread_mutex_unlock(&scene);
    }
    return unused;
}

static void draw_frame(void)
{
    pthread_mutex_lock(&scene);
    float shade = (float)(area % 256) / 255;
    pthread_mutex_unlock(&scene);
    window_present(shade);
}

static void wait_for_next_frame(const struct timespec *start)
{
    long ns = start->tv_nsec + 16600000;
    struct timespec next = {start->tv_sec + ns / 1000000000, ns % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
}

int main(void)
{
    const char *steps = getenv("STEPS");
    pthread_t loader;
    window_open();
    pthread_create(&loader, NULL, load_areas, NULL);
    for (long left = 3 * (steps ? strtol(steps, NULL, 10) : 300); left > 0; left--) {
        struct timespec start;
        clock_gettime(CLOCK_MONOTONIC, &start);
        draw_frame();
        wait_for_next_frame(&start);
    }
    return 0;
}
