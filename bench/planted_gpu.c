#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "planted.h"

struct stage *stage_open(const char *path)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    struct stage *stage = mmap(NULL, sizeof *stage, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (stage == MAP_FAILED)
        abort();
    close(fd);
    return stage;
}

void stage_name_culprit(struct stage *stage)
{
    stage->culprits[stage->culprit_count++ % COUNT_OF(stage->culprits)] = gettid();
}

void gpu_work(struct stage *stage, int64_t ns, bool spins)
{
    int64_t end_ns = clock_now() + ns;
    stage->until_ns = end_ns;
    stage->busy_ns += ns;
    if (!spins)
        sleep_for(ns);
    while (clock_now() < end_ns)
        continue;
}

_Noreturn void gpu_publish(const struct stage *stage, const char *path, int64_t window_ns)
{
    enum {
        KEPT = 256
    };
    int64_t times_ns[KEPT] = {0};
    int64_t busy_ns[KEPT] = {0};
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    for (unsigned now = KEPT;; now++) {
        int64_t now_ns = times_ns[now % KEPT] = clock_now();
        int64_t total_ns = stage->busy_ns;
        int64_t left_ns = MAX(stage->until_ns - now_ns, 0);
        busy_ns[now % KEPT] = total_ns - left_ns;
        unsigned then = now - 1;
        while (now - then < KEPT - 1 && now_ns - times_ns[then % KEPT] < window_ns)
            then--;
        int64_t percent =
            100 * (busy_ns[now % KEPT] - busy_ns[then % KEPT]) / (now_ns - times_ns[then % KEPT]);
        char text[24];
        snprintf(text, sizeof text, "%3d\n",
                 window_ns ? (int)MIN(MAX(percent, 0), 100) : 100 * (left_ns > 0));
        if (pwrite(fd, text, 4, 0) != 4)
            abort();
        sleep_for(7 * NS_PER_MS);
    }
}
