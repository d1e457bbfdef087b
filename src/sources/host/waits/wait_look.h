/*
 * One look at what a thread waits for. The system call and its arguments say most, but take the
 * right to trace; without it the wait channel has to do. It may block, so it belongs on a worker.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/wait.h"
#include "sources/host/waits/channels.h"
#include "sources/host/waits/interpreters.h"

/* Zeroed, with `channels.procfs` set. */
struct wait_lens {
    bool keeps_files; /* not those of a plain-folder copy, which may be replaced */
    struct channels channels;
    interpreter_list interpreters;
};

/* Zeroed, with the ids set. */
struct wait_subject {
    int pid, tid;
    int syscall_fd_plus_one, wchan_fd_plus_one;
    bool is_call_denied;
    struct wait_target target; /* the last that was worth telling */
    bool has_new_target;       /* for the caller to reset */
    int64_t examined_ns, told_ns;
    enum wait_kind examined_kind;
};

/* False if the thread has gone, or will say nothing. */
bool wait_look(struct wait_lens *lens, struct wait_subject *subject, struct thread_wait *wait);

enum {
    CALL_LINE_SIZE = 256
};

/* The two halves of that. The line is /proc's, or "" where that cannot be read. */
bool wait_read_call(const struct wait_lens *lens, struct wait_subject *subject,
                    char line[CALL_LINE_SIZE]);
bool wait_describe(struct wait_lens *lens, struct wait_subject *subject, const char *line,
                   struct thread_wait *wait);

/* One of the thread's files in /proc, which is kept open in `fd_plus_one` if the lens does that. */
bool wait_read_task_file(const struct wait_lens *lens, const struct wait_subject *subject,
                         int *fd_plus_one, const char *name, char *text, size_t size);

void wait_subject_close(struct wait_subject *subject);
void wait_lens_close(struct wait_lens *lens);
