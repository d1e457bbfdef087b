/* Traffic of whole disks, from /proc/diskstats. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "model/feed.h"
#include "model/roots.h"

struct disks;

/*
 * `list` names disks, separated by commas; NULL takes every physical one, also those that appear
 * later. Fills in the run's disks. Returns NULL if a name is wrong or diskstats cannot be read.
 */
struct disks *disks_open(const struct roots *roots, const char *list, struct run_info *info,
                         struct error *error);
void disks_close(struct disks *disks);

void disks_sample(struct disks *disks, struct tick *tick);

/* The last step of a tick, as it may wait for a drive until the deadline. */
void disks_add_temperatures(struct disks *disks, struct tick *tick, int64_t deadline_ns);
