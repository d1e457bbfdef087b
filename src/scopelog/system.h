/* What the scope writer needs of Linux or Windows. Paths are UTF-8, and failures set errno. */
#pragma once

#define GPUWHY_NO_WRITER
#include "gpuwhy/scope.h"
#include "scopelog/event.h"

#define SCOPELOG_WRITER_NAME "gpuwhy-writer"

enum {
    SCOPELOG_PATH_SIZE = 4200
};

/* A log, open for appending and held against other processes' writers. */
struct scopelog_file {
    intptr_t handle;
    uint64_t size;
    bool ends_in_half_a_line;
};

/* Makes it if need be. A lock that is not let go is only waited for briefly. */
SCOPELOG_API bool scopelog_file_take(struct scopelog_file *file, const char *path);

/* Of the disk that a log is on, in bytes. Both are 0 if they are not known. */
struct scopelog_space {
    uint64_t free, total;
};
SCOPELOG_API struct scopelog_space scopelog_disk_space(const char *path);

/* All of it, or nothing. */
SCOPELOG_API bool scopelog_file_append(struct scopelog_file *file, const char *bytes,
                                       size_t length);
SCOPELOG_API void scopelog_file_release(struct scopelog_file *file);

SCOPELOG_API bool scopelog_file_exists(const char *path);

/* Also while it is open. */
SCOPELOG_API bool scopelog_file_rename(const char *from, const char *to);

/* In place, and makes the folders that it is in. */
SCOPELOG_API bool scopelog_prepare_path(char *path, size_t size);

/* What to add to gpuwhy_now_ns() for wall time; and how long that clock has stood still. */
SCOPELOG_API int64_t scopelog_wall_offset_ns(void);
SCOPELOG_API int64_t scopelog_suspended_ns(void);

/* Zeroed, with `run` and `context` set. It takes none of the program's signals. */
struct scopelog_thread {
    void (*run)(void *context);
    void *context;
#ifdef _WIN32
    void *stop_event;
    gpuwhy_impl_word state;
#else
    pthread_t handle;
    int is_told_to_stop, has_ended;
#endif
};

SCOPELOG_API bool scopelog_thread_start(struct scopelog_thread *thread);

/* For the thread itself. Gives false, at once, when it is to stop. */
SCOPELOG_API bool scopelog_thread_nap(struct scopelog_thread *thread, int64_t ns);

/*
 * Whether the program's threads have all ended without exiting, so that only ours keep it alive.
 * `has_only_ours` may be NULL where the caller is our only thread.
 */
SCOPELOG_API bool scopelog_program_has_ended(bool (*has_only_ours)(void));

/* Gives false if it has not ended in that time, and is left behind. */
SCOPELOG_API bool scopelog_thread_stop(struct scopelog_thread *thread, int patience_ms);
