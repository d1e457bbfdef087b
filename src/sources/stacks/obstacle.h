/* Whether another process's memory may be read, and what forbids it if not. */
#pragma once

#include "model/stacks/stack_rows.h"

enum stack_obstacle obstacle_to(const char *procfs, int pid);
