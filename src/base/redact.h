/* Command lines end up in files and on a port, and often carry credentials. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

struct redaction {
    const char *process; /* its folder in /proc, through which its paths are looked up */
    bool keeps_all;
};

/*
 * Appends the arguments, which are separated by NUL bytes, with spaces between them. A secret can
 * look like anything, so only what is known to be harmless is kept: programs, paths that exist,
 * the names of options and variables, and short numbers. The rest becomes "[redacted]".
 */
void redact_command_line(struct buffer *out, const char *arguments, size_t length,
                         struct redaction redaction);

/* The length of the part of a title that names the program, as in "ray::Worker" or "nginx:". */
size_t redact_title_length(const char *title);

/*
 * A thread is named after its process's title, or after what it works on. Names such as "Web
 * Content" have several words, so they end only where an option, an address or a secret begins.
 */
size_t redact_name_length(const char *name, size_t length);
void redact_name(char *name);

/*
 * Where the first path or URL in the name of a probe, a scope or a thread begins, or NULL. That is
 * any word with a slash, except two plain names such as "train/forward" or "tokens/s".
 */
const char *redact_find_path(const char *text);

/* Puts "[path]" for that and all that follows, as far as there is room. */
void redact_path(char *text, size_t size);

/* If it is a URL, takes the user, the password and the query out of it. */
void redact_address(char *text);
