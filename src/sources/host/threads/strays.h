/*
 * Descendants of the command whose parent ended before they were seen, as after `( job & )`. They
 * are known by what they inherited in their environment. Becoming their reaper would find them too,
 * but would change what they see.
 */
#pragma once

#include <stddef.h>

#include "base/array.h"

typedef ARRAY(int) stray_list;

struct strays;

/* `mark` is NAME=VALUE. NULL if no thread can start. */
struct strays *strays_open(const char *procfs, const char *mark);
void strays_close(struct strays *strays);

void strays_suspect(struct strays *strays, int pid);

/* Adds the suspects that have turned out to have the mark, and has the new ones looked at. */
void strays_take(struct strays *strays, stray_list *found);
