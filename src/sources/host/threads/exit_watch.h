/*
 * The moment at which each process ends. When one rank dies the others follow within a tick, and
 * only their order tells which that was. A thread sleeps on their pidfds.
 */
#pragma once

#include <stdint.h>

struct exit_note {
    int pid;
    int wait_status; /* as its zombie had it, or -1 if that was reaped first */
    int64_t time_ns; /* 0 if the end was not seen */
};

struct exit_watch;

/* NULL if no thread can start. The other functions accept that. */
struct exit_watch *exit_watch_open(const char *procfs);
void exit_watch_close(struct exit_watch *watch);

/* Until the pidfd is closed. */
void exit_watch_add(struct exit_watch *watch, int pid, int pidfd);

/* Each is given once. */
struct exit_note exit_watch_take(struct exit_watch *watch, int pid);
