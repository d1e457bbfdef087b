/*
 * Descendants of the command whose parent ended before they were seen, as after `( job & )`. They
 * are known by what they inherited in their environment. Becoming their reaper would find them too,
 * but would change what they see.
 */
#pragma once

#include <stddef.h>

#include "base/array.h"

typedef ARRAY(int) detached_pids;

struct detached;

/* `mark` is NAME=VALUE. NULL if no thread can start. */
struct detached *detached_open(const char *procfs, const char *mark);
void detached_close(struct detached *detached);

void detached_consider(struct detached *detached, int pid);

/* Adds the processes that have turned out to have the mark, and has the new ones looked at. */
void detached_take(struct detached *detached, detached_pids *found);
