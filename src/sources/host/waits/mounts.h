/* The file system that a path is on, found without touching it, since its server may hang. */
#pragma once

#include "model/wait.h"

/* Fills in the mount and its type from the target's name, as that process sees them. */
void mounts_find(const char *procfs, int pid, struct wait_target *target);
