/* Only a live run writes scopes, and only Linux has any. */
#include "recording/write/scope_logs.h"

bool scope_log_append(const char *path, const char *lines, size_t length, bool *is_taken,
                      struct error *error)
{
    (void)lines, (void)length;
    *is_taken = false;
    return error_needs_linux(error, path);
}
