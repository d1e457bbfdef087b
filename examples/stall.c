/*
 * A toy game that freezes: its loader thread decodes a level while it holds the lock that every
 * frame needs. It uses no GPU, so its probe of frame times is what shows the stall.
 *
 *     gpuwhy run -- build/examples/stall
 */
#include <gpuwhy/probe.h>
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t scene = PTHREAD_MUTEX_INITIALIZER;

static void work_for(uint64_t ms)
{
    for (uint64_t end = gpuwhy_now_ns() + ms * 1000000; gpuwhy_now_ns() < end;)
        continue;
}

static void *load_level(void *unused)
{
    pthread_setname_np(pthread_self(), "AssetLoader");
    sleep(2);
    pthread_mutex_lock(&scene);
    work_for(1500);
    pthread_mutex_unlock(&scene);
    return unused;
}

int main(void)
{
    gpuwhy_probe_entry *frame_time =
        gpuwhy_probe_register("game_frame_nanoseconds", GPUWHY_HISTOGRAM, NULL, NULL, 0);
    pthread_t loader;
    if (pthread_create(&loader, NULL, load_level, NULL) != 0)
        return 1;
    for (int frame = 0; frame < 240; frame++) {
        uint64_t start = gpuwhy_now_ns();
        pthread_mutex_lock(&scene);
        work_for(4);
        pthread_mutex_unlock(&scene);
        usleep(12500);
        gpuwhy_record(frame_time, gpuwhy_now_ns() - start);
    }
    return pthread_join(loader, NULL);
}
