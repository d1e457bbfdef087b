/* Who is at the other end of a connection. */
#pragma once

#include <stdbool.h>

/* Whether that is a process of this machine whose user is trusted. False where it is not known. */
bool http_caller_is_trusted(int fd);
