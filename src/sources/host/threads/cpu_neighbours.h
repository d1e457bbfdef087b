/* Other programs that use the CPU. They are searched for only while a followed thread lacks it. */
#pragma once

#include <stdint.h>

#include "base/idmap.h"
#include "model/tick.h"

struct cpu_neighbours;

/* NULL without memory. */
struct cpu_neighbours *cpu_neighbours_open(const char *procfs);
void cpu_neighbours_close(struct cpu_neighbours *neighbours);

/* Call once the tick has its thread rows. Adds an event for each of the busiest few. */
void cpu_neighbours_sample(struct cpu_neighbours *neighbours, const struct idmap *followed,
                           struct tick *tick, int64_t deadline_ns);
