/*
 * Preloaded, it puts the clocks of the core SKEWED_CORE ahead by SKEW_MS, as a faulty TSC does; and
 * the time of day by WALL_SKEW_S, as on a host without NTP.
 */
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (sched_getcpu() == number_in("SKEWED_CORE") &&
        (clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME || clock == CLOCK_BOOTTIME)) {
        int64_t ns = time->tv_sec * INT64_C(1000000000) + time->tv_nsec +
                     number_in("SKEW_MS") * INT64_C(1000000);
        *time = (struct timespec){ns / 1000000000, ns % 1000000000};
    }
    time->tv_sec += clock == CLOCK_REALTIME ? number_in("WALL_SKEW_S") : 0;
    return result;
}
