/* What Linux and macOS do differently. base/linux and base/darwin each have all of it. */
#pragma once

#include <locale.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <time.h>

#ifdef __APPLE__
#include <xlocale.h> /* newlocale() and uselocale() */
#endif

/* Two monotonic clocks: one stops while the machine sleeps, and the other goes on. */
extern const clockid_t platform_awake_clock, platform_boot_clock;

/* A locale whose characters are UTF-8, and that is always installed. */
extern const char platform_utf8_locale[];

/* For open(): a folder in which names are only looked up. */
extern const int platform_search_flags;

char **platform_environment(void);

/* getenv(), but NULL in a program that has more rights than the user who started it. */
const char *platform_trusted_variable(const char *name);

/* Both ends close on exec. `flags` is 0 or O_NONBLOCK. Sets errno. */
bool platform_pipe(int ends[2], int flags);

/* poll() for POLLIN and POLLOUT, which also works on terminals. */
int platform_poll(struct pollfd *fds, nfds_t count, int timeout_ms);

struct timespec platform_modified(const struct stat *status);

/* pthread_create(), with a stack as large as the main thread's. */
bool platform_thread_create(pthread_t *thread, void *(*function)(void *), void *argument);

/* A condition whose deadlines are on the awake clock. The wait gives false once that has passed. */
void platform_condition_init(pthread_cond_t *condition);
bool platform_condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ns);

/* For root: this thread alone uses files with that user's rights, and then its own again. */
void platform_use_files_as(uid_t uid, gid_t gid);
void platform_use_files_as_self(void);
