#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "base/translate.h"

/* libc translates these only where the locale is installed, so the common ones are ours. */
static const struct {
    int number;
    const char *description;
} system_errors[] = {
    {EACCES, N_("Permission denied")},
    {EDQUOT, N_("Disk quota exceeded")},
    {EFBIG, N_("File too large")},
    {EIO, N_("Input/output error")},
    {EISDIR, N_("Is a directory")},
    {ENAMETOOLONG, N_("File name too long")},
    {ENOENT, N_("No such file or directory")},
    {ENOSPC, N_("No space left on device")},
    {ENOTDIR, N_("Not a directory")},
    {EPERM, N_("Operation not permitted")},
    {EROFS, N_("Read-only file system")},
    {ERROR_FOREIGN_LINK, N_("Its path leads through another user's symbolic link")},
};

static const char *describe(int number)
{
    for (size_t i = 0; i < COUNT_OF(system_errors); i++)
        if (system_errors[i].number == number)
            return system_errors[i].description;
    return strerror(number);
}

__attribute__((format(printf, 3, 0))) static void compose(char text[ERROR_SIZE], const char *cause,
                                                          const char *format, va_list arguments)
{
    /* A long path may be cut short, but never the cause. */
    vsnprintf(text, ERROR_SIZE - 128, format, arguments);
    size_t length = strlen(text);
    if (cause)
        snprintf(text + length, ERROR_SIZE - length, ": %s", cause);
}

__attribute__((format(printf, 3, 0))) static void fill(struct error *error, int number,
                                                       const char *format, va_list arguments)
{
    /* Built aside, because an argument may be the message that this one replaces. */
    struct error filled = {.number = number};
    const char *cause = number ? describe(number) : NULL;
    va_list again;
    va_copy(again, arguments);
    compose(filled.english, cause, format, arguments);
    compose(filled.message, cause ? translate(cause) : NULL, translate(format), again);
    va_end(again);
    *error = filled;
}

bool error_set(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fill(error, 0, format, arguments);
    va_end(arguments);
    return false;
}

bool error_usage(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fill(error, 0, format, arguments);
    va_end(arguments);
    error->is_usage = true;
    return false;
}

bool error_system(struct error *error, int number, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fill(error, number, format, arguments);
    va_end(arguments);
    return false;
}

static void put_in_front(char text[ERROR_SIZE], const char *context, const char *separator)
{
    char whole[3 * ERROR_SIZE];
    snprintf(whole, sizeof whole, "%s%s%s", context, separator, text);
    text_copy(text, ERROR_SIZE, whole);
}

void error_prefix(struct error *error, const char *context, const char *separator)
{
    put_in_front(error->message, translate(context), separator);
    put_in_front(error->english, context, separator);
}

static void put_behind(char text[ERROR_SIZE], const char *separator, const char *reason)
{
    size_t length = strlen(text);
    snprintf(text + length, ERROR_SIZE - length, "%s%s", separator, reason);
}

void error_suffix(struct error *error, const char *separator, const char *reason)
{
    put_behind(error->message, separator, translate(reason));
    put_behind(error->english, separator, reason);
}

bool error_out_of_memory(struct error *error)
{
    return error_set(error, "out of memory");
}

bool error_needs_linux(struct error *error, const char *what)
{
    return what ? error_set(error, "%s needs Linux", what) : error_set(error, "that needs Linux");
}
