#include "cli/console.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "cli/command.h"
#include "views/terminal.h"

static const char *program;

void console_open(const char *program_name)
{
    program = program_name;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return;
}

void console_write(int fd, struct buffer *text)
{
    /* A signal ends a write that is blocked, so that Ctrl+C works when nobody reads. */
    for (size_t written = 0; written < text->length;) {
        ssize_t length = write(fd, text->data + written, text->length - written);
        if (length <= 0)
            break;
        written += (size_t)length;
    }
    buffer_clear(text);
}

void console_write_if_ready(int fd, struct buffer *text)
{
    struct pollfd reader = {.fd = fd, .events = POLLOUT};
    if (text->length > 0 && poll(&reader, 1, 0) > 0)
        console_write(fd, text);
    buffer_clear(text);
}

void console_notice(const struct error *notice)
{
    struct buffer line = {0};
    terminal_message(&line, program, notice->message);
    console_write(STDERR_FILENO, &line);
    buffer_free(&line);
}

int console_fail(const struct error *error)
{
    console_notice(error);
    return error->is_usage ? EXIT_USAGE : EXIT_FAILED;
}
