/* Standard output and standard error. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum exit_code {
    EXIT_OK = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_WORSE = 3, /* not 1, so that a CI job can tell a verdict from a file that was not read */
};

/* Gives closed standard descriptors /dev/null, so that no recording is opened in their place. */
void console_open(const char *program_name);

/*
 * Closes every inherited descriptor but standard error, so that a pipe ends when a child closes it.
 */
void console_release_inherited(void);

/* Once `fd` is readable, a reader that takes nothing for a second is no longer waited for. */
void console_give_up_after(int fd);

/* These write the text and empty it. A reader that has gone is no error. */
void console_write(int fd, struct buffer *text);

/* Drops the text if the reader is behind: a paused terminal must not pause the recording. */
void console_write_if_ready(int fd, struct buffer *text);

/* 0 unless it is a terminal. */
int console_columns(int fd);

/* On a terminal: shows what fits of the text in place of the `*lines` before, and empties it. */
void console_replace(struct buffer *text, int *lines);

/* One line on standard error. */
void console_notice(const struct error *notice);
void console_say(const char *message);

/* The same, giving the exit code that goes with it. */
int console_fail(const struct error *error);
