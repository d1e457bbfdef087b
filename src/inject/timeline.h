#pragma once

#include <stdbool.h>

/* Whether `run --timeline` asks for every kernel, range and frame. The answer never changes. */
bool timeline_is_wanted(void);
