/*
 * Faults of the machine's clock: a core whose time differs from another's, and a change of source.
 */
#pragma once

#include <stdint.h>

#include "model/tick.h"

struct clock_watch;

/* NULL without memory or a thread. */
struct clock_watch *clock_watch_open(const char *sysfs);
void clock_watch_close(struct clock_watch *watch);

/* Adds events for what the last check found, and starts the next when it is due. Never waits. */
void clock_watch_sample(struct clock_watch *watch, struct tick *tick);
