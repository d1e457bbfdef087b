#pragma once

#include <stdlib.h>

/* An empty variable counts as unset, as it does in the shell's ${NAME:-default}. */
static inline const char *environment_or(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value && *value ? value : fallback;
}
