/*
 * Descendants of the command whose parent ended before they were seen, as after `( job & )`. They
 * are known by what they inherited in their environment. Becoming their reaper would find them too,
 * but would change what they see.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/array.h"

typedef ARRAY(int) detached_pids;

struct detached;

/* `mark` is NAME=VALUE. NULL if no thread can start. */
struct detached *detached_open(const char *procfs, const char *mark);
void detached_close(struct detached *detached);

/* One that `is_likely` to be the command's is also taken if it has cleared its environment. */
void detached_consider(struct detached *detached, int pid, bool is_likely);

/* Adds the processes that have turned out to have the mark, and has the new ones looked at. */
void detached_take(struct detached *detached, detached_pids *found);
