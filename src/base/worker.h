/*
 * A thread for calls that may never return. Its state belongs to the thread from worker_ask()
 * until the worker is idle again, and to the caller the rest of the time, so it needs no lock.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts a plain thread that takes no signals: one stuck in a driver would never handle them. */
bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument);

struct worker;
typedef void worker_function(void *state);

/* `release` runs on the thread when it stops, and frees the state. NULL if no thread can start. */
struct worker *worker_start(worker_function *work, worker_function *release, void *state);

/* Has an idle worker do its work once. */
void worker_ask(struct worker *worker);

bool worker_is_idle(struct worker *worker);

/* True if the worker is idle by the deadline. */
bool worker_wait(struct worker *worker, int64_t deadline_ns);

/* The same, but once it has missed a deadline it is not waited for until it is found idle. */
bool worker_wait_unless_late(struct worker *worker, int64_t deadline_ns);

/* Ends the worker. One that is still stuck at the deadline is left to clean up after itself. */
void worker_stop(struct worker *worker, int64_t deadline_ns);

/* Whether a stuck thread was left behind. It may hold a lock that exit handlers would wait for. */
bool worker_any_abandoned(void);
