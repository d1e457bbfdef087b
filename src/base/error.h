/* Why something failed, as one line. Lower layers fill it in; only the command line prints it. */
#pragma once

#include <stdbool.h>

enum {
    ERROR_SIZE = 1024,
    ERROR_FOREIGN_LINK = 10000, /* stands where an errno value would */
};

struct error {
    char message[ERROR_SIZE]; /* in the user's language */
    char english[ERROR_SIZE]; /* for data files, which do not change with the language */
    int number;               /* the errno value behind it, or 0 */
    bool is_usage;            /* the request was wrong, rather than the machine */
};

/* These translate `format` themselves, and return false so that `return error_set(...)` works. */
bool error_set(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool error_usage(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Adds ": " and the system's description of `number`. */
bool error_system(struct error *error, int number, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts `context` (marked with N_) and the separator in front of the message. */
void error_prefix(struct error *error, const char *context, const char *separator);

/* The same, behind it. */
void error_suffix(struct error *error, const char *separator, const char *reason);

bool error_out_of_memory(struct error *error);

/* `what` is a command or an option as it is typed; or NULL, where a prefix is to say it. */
bool error_needs_linux(struct error *error, const char *what);
