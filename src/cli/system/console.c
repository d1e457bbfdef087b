#include "cli/system/console.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/platform.h"
#include "base/scan.h"
#include "views/terminal.h"

static const char *program;
static int stop_fd = -1;

void console_open(const char *program_name)
{
    program = program_name;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) != fd)
            return;
}

/* All that we open ourselves closes on exec. */
static void close_if_inherited(const char *name, void *unused)
{
    (void)unused;
    uint64_t fd;
    if (parse_unsigned(name, &fd) && fd > STDERR_FILENO && fcntl((int)fd, F_GETFD) == 0)
        close((int)fd);
}

void console_release_inherited(void)
{
    file_list("/proc/self/fd", close_if_inherited, NULL);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nothing >= 0) {
        dup2(nothing, STDIN_FILENO);
        dup2(nothing, STDOUT_FILENO);
        close(nothing);
    }
}

void console_give_up_after(int fd)
{
    stop_fd = fd;
}

static bool await_reader(int fd)
{
    struct pollfd waits[] = {{.fd = fd, .events = POLLOUT}, {.fd = stop_fd, .events = POLLIN}};
    platform_poll(waits, 2, -1);
    return waits[0].revents || platform_poll(waits, 1, 1000) > 0;
}

void console_write(int fd, struct buffer *text)
{
    for (size_t written = 0; written < text->length && await_reader(fd);) {
        ssize_t length = write(fd, text->data + written, MIN(text->length - written, PIPE_BUF));
        if (length <= 0)
            break;
        written += (size_t)length;
    }
    buffer_clear(text);
}

void console_write_if_ready(int fd, struct buffer *text)
{
    struct pollfd reader = {.fd = fd, .events = POLLOUT};
    if (text->length > 0 && platform_poll(&reader, 1, 0) > 0)
        console_write(fd, text);
    buffer_clear(text);
}

int console_columns(int fd)
{
    struct winsize size = {0};
    ioctl(fd, TIOCGWINSZ, &size);
    return size.ws_col;
}

void console_replace(struct buffer *text, int *lines)
{
    struct winsize size = {0};
    struct buffer out = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    int room = size.ws_row > 1 ? size.ws_row - 1 : 23;
    if (*lines > 0)
        buffer_format(&out, "\x1b[%dA", *lines);
    /* Lines must not wrap, or they could not be counted. */
    buffer_text(&out, "\r\x1b[J\x1b[?7l");
    *lines = 0;
    for (const char *at = buffer_string(text); *at && *lines < room; ++*lines) {
        size_t length = strcspn(at, "\n");
        buffer_bytes(&out, at, length);
        buffer_char(&out, '\n');
        at += length + (at[length] != '\0');
    }
    buffer_text(&out, "\x1b[?7h");
    console_write(STDOUT_FILENO, &out);
    buffer_free(&out);
    buffer_clear(text);
}

void console_say(const char *message)
{
    struct buffer line = {0};
    terminal_message(&line, program, message);
    console_write(STDERR_FILENO, &line);
    buffer_free(&line);
}

void console_notice(const struct error *notice)
{
    console_say(notice->message);
}

int console_fail(const struct error *error)
{
    console_notice(error);
    return error->is_usage ? EXIT_USAGE : EXIT_FAILED;
}
