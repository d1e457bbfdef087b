#include "base/clock.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/array.h"
#include "base/platform.h"

static int64_t read_clock(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

int64_t clock_now(void)
{
    return read_clock(platform_awake_clock);
}

int64_t clock_own_cpu(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

int64_t clock_thread_cpu(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

struct clock_offsets clock_offsets(void)
{
    /* Being preempted between two readings would look like a jump, so such a try is repeated. */
    for (int tries_left = 10;; tries_left--) {
        int64_t before = clock_now();
        struct clock_offsets offsets = {.wall_ns = read_clock(CLOCK_REALTIME) - before};
        offsets.suspended_ns = read_clock(platform_boot_clock) - before;
        if (clock_now() - before < 100 * NS_PER_US || tries_left == 0)
            return offsets;
    }
}

bool clock_sleep_until(int64_t deadline_ns, int interrupt_fd)
{
    struct pollfd interrupt = {.fd = interrupt_fd, .events = POLLIN};
    int64_t left_ns = MAX(deadline_ns - clock_now(), 0);
    do {
        int64_t left_ms = (left_ns + NS_PER_MS - 1) / NS_PER_MS;
        if (platform_poll(&interrupt, 1, (int)MIN(left_ms, INT_MAX)) > 0)
            return false;
        left_ns = deadline_ns - clock_now();
    } while (left_ns > 0);
    return true;
}

static struct {
    char name[24];
    int64_t utc_offset_s;
} zone;

void clock_use_zone(int64_t utc_offset_s)
{
    int minutes = (int)(llabs(utc_offset_s) / 60 % (24 * 60));
    zone.utc_offset_s = utc_offset_s;
    snprintf(zone.name, sizeof zone.name, minutes ? "UTC%c%02d:%02d" : "UTC",
             utc_offset_s < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

const char *clock_zone_name(void)
{
    return *zone.name ? zone.name : NULL;
}

int64_t clock_utc_offset_s(int64_t epoch_ns)
{
    struct tm local = {0};
    localtime_r(&(time_t){(time_t)(epoch_ns / NS_PER_S)}, &local);
    return *zone.name ? zone.utc_offset_s : local.tm_gmtoff;
}

void clock_format_local(int64_t epoch_ns, char timestamp[TIMESTAMP_SIZE])
{
    time_t seconds = (time_t)(epoch_ns / NS_PER_S + zone.utc_offset_s);
    struct tm local = {0};
    (*zone.name ? gmtime_r : localtime_r)(&seconds, &local);
    size_t length = strftime(timestamp, TIMESTAMP_SIZE, "%Y-%m-%dT%H:%M:%S", &local);
    snprintf(timestamp + length, TIMESTAMP_SIZE - length, ".%03d",
             (int)(epoch_ns % NS_PER_S / NS_PER_MS));
}
