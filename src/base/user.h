#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether it is we, root, or whoever made us root with sudo. */
bool user_is_trusted(uid_t user);
