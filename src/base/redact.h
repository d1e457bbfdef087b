/* Command lines end up in files and on a port, and often carry credentials. */
#pragma once

#include <stddef.h>

#include "base/buffer.h"

/*
 * Appends the arguments, which are separated by NUL bytes, with spaces between them. What follows a
 * name like --api-key, HF_TOKEN= or Bearer, and the password of a URL, becomes "[redacted]".
 */
void redact_command_line(struct buffer *out, const char *arguments, size_t length);
