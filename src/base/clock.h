/*
 * The only place that reads the time or sleeps. Tests replace time by preloading their own
 * clock_gettime, poll and pthread_cond_timedwait.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

/* The clock of every timestamp inside the program: CLOCK_MONOTONIC, on macOS CLOCK_UPTIME_RAW. */
int64_t clock_now(void);

/* CPU time that this process has used, on all its threads. */
int64_t clock_own_cpu(void);
int64_t clock_thread_cpu(void);

/* How far the other clocks are ahead of the monotonic one. Both stand still in normal running. */
struct clock_offsets {
    int64_t wall_ns;      /* moves with a suspend, and when someone sets the time */
    int64_t suspended_ns; /* moves only with a suspend */
};

struct clock_offsets clock_offsets(void);

/* Sleeps until `deadline_ns`. Returns false as soon as `interrupt_fd` (or -1) is readable. */
bool clock_sleep_until(int64_t deadline_ns, int interrupt_fd);

enum {
    TIMESTAMP_SIZE = sizeof "2026-01-31T23:59:59.999",
    TIME_OF_DAY = sizeof "2026-01-31T" - 1, /* where it starts in a timestamp */
};

/* Local time, with milliseconds and without a zone. */
void clock_format_local(int64_t epoch_ns, char timestamp[TIMESTAMP_SIZE]);

/* From now on, times are written in the zone of a recording, and not in the reader's. */
void clock_use_zone(int64_t utc_offset_s);

/* "UTC+02:00"; or NULL, unless that was called. */
const char *clock_zone_name(void);

/* Of the zone in which that time is written. */
int64_t clock_utc_offset_s(int64_t epoch_ns);
