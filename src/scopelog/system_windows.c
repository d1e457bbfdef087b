#include "scopelog/system.h"

#ifdef _WIN32

/* Windows's own values; see gpuwhy/detail/windows_api.h for why they are not included. */
enum {
    SCOPELOG_UTF8 = 65001,
    SCOPELOG_REFUSE_INVALID_TEXT = 8,
    SCOPELOG_READ_AND_WRITE = 0x12019f,
    SCOPELOG_SHARE_ALL = 7,
    SCOPELOG_OPEN_EXISTING = 3,
    SCOPELOG_OPEN_ALWAYS = 4,
    SCOPELOG_LOCK_ALONE_AT_ONCE = 3,
    SCOPELOG_FROM_HERE = 1,
    SCOPELOG_SHARING_VIOLATION = 32,
    SCOPELOG_LOCK_VIOLATION = 33
};

/* OVERLAPPED */
struct scopelog_place {
    uintptr_t internal[2];
    uint32_t low, high;
    void *event;
};

/* BY_HANDLE_FILE_INFORMATION */
struct scopelog_status {
    uint32_t attributes, times[6], volume, size_high, size_low, links, index_high, index_low;
};

enum {
    SCOPELOG_LOCK_PATIENCE_NS = 1000000000,
    SCOPELOG_START_PATIENCE_NS = 100000000,
    SCOPELOG_WIDE_SIZE = SCOPELOG_PATH_SIZE + 8
};

/* A thread's states. */
enum {
    SCOPELOG_UNBORN,
    SCOPELOG_BUSY,
    SCOPELOG_NAPPING,
    SCOPELOG_ENDED
};

/* Gives `has_worked`, and otherwise turns the last error into errno. */
static inline bool scopelog_check(bool has_worked)
{
    static const int meanings[][2] = {
        {2, ENOENT},         {3, ENOENT},         {4, EMFILE},    {5, EACCES},    {8, ENOMEM},
        {14, ENOMEM},        {15, ENOENT},        {19, EROFS},    {32, EBUSY},    {33, EBUSY},
        {39, ENOSPC},        {53, ENOENT},        {67, ENOENT},   {80, EEXIST},   {87, EINVAL},
        {112, ENOSPC},       {122, ENAMETOOLONG}, {123, EINVAL},  {161, ENOENT},  {183, EEXIST},
        {206, ENAMETOOLONG}, {223, EFBIG},        {267, ENOTDIR}, {1113, EILSEQ}, {1455, ENOMEM}};
    if (has_worked)
        return true;
    int error = (int)GetLastError();
    errno = EIO;
    for (size_t i = 0; i < sizeof meanings / sizeof *meanings; i++)
        if (meanings[i][0] == error)
            errno = meanings[i][1];
    return false;
}

static inline bool scopelog_widen(const char *text, wchar_t *wide, size_t room)
{
    return scopelog_check(MultiByteToWideChar(SCOPELOG_UTF8, SCOPELOG_REFUSE_INVALID_TEXT, text, -1,
                                              wide, (int)room) > 0);
}

/* Of a prepared path. The prefix lifts the limit of 260 characters, and lets a log be named aux. */
static inline bool scopelog_wide_path(const char *path, wchar_t wide[SCOPELOG_WIDE_SIZE])
{
    bool is_on_drive = path[0] != '\\';
    bool is_on_server = !is_on_drive && path[2] != '?' && path[2] != '.';
    const char *prefix = is_on_drive ? "\\\\?\\" : is_on_server ? "\\\\?\\UNC" : "";
    size_t length = 0;
    for (; prefix[length]; length++)
        wide[length] = (wchar_t)prefix[length];
    return scopelog_widen(is_on_server ? path + 1 : path, wide + length,
                          SCOPELOG_WIDE_SIZE - length);
}

static inline struct _OVERLAPPED *scopelog_at(struct scopelog_place *place, uint64_t offset)
{
    memset(place, 0, sizeof *place);
    place->low = (uint32_t)offset;
    place->high = (uint32_t)(offset >> 32);
    return (struct _OVERLAPPED *)(void *)place;
}

/* Locks keep readers out too, so this one is on a byte that no log reaches. */
static inline struct _OVERLAPPED *scopelog_at_lock(struct scopelog_place *place)
{
    return scopelog_at(place, UINT64_C(1) << 62);
}

static inline bool scopelog_stat(void *handle, struct scopelog_status *status)
{
    memset(status, 0, sizeof *status);
    return GetFileInformationByHandle(handle,
                                      (struct _BY_HANDLE_FILE_INFORMATION *)(void *)status) != 0;
}

static inline bool scopelog_is_still_at(const wchar_t *path, const struct scopelog_status *status)
{
    struct scopelog_status named;
    void *handle = CreateFileW(path, 0, SCOPELOG_SHARE_ALL, NULL, SCOPELOG_OPEN_EXISTING, 0, NULL);
    if (handle == GPUWHY_IMPL_NO_HANDLE)
        return false;
    scopelog_stat(handle, &named);
    CloseHandle(handle);
    return named.index_low == status->index_low && named.index_high == status->index_high;
}

/* Whether the last call only met another program, which is worth a wait. */
static inline bool scopelog_waits_for_other(uint64_t deadline_ns)
{
    gpuwhy_impl_dword error = GetLastError();
    if ((error != SCOPELOG_SHARING_VIOLATION && error != SCOPELOG_LOCK_VIOLATION) ||
        gpuwhy_now_ns() >= deadline_ns)
        return false;
    gpuwhy_impl_pause();
    return true;
}

static inline bool scopelog_ends_in_half_a_line(void *handle, uint64_t size)
{
    struct scopelog_place place;
    gpuwhy_impl_dword count = 0;
    char last = '\n';
    return size > 0 && ReadFile(handle, &last, 1, &count, scopelog_at(&place, size - 1)) &&
           last != '\n';
}

SCOPELOG_API bool scopelog_file_take(struct scopelog_file *file, const char *path)
{
    wchar_t wide[SCOPELOG_WIDE_SIZE];
    uint64_t deadline_ns = gpuwhy_now_ns() + SCOPELOG_LOCK_PATIENCE_NS;
    if (!scopelog_wide_path(path, wide))
        return false;
    for (;;) {
        struct scopelog_place place;
        struct scopelog_status status;
        void *handle;
        do
            handle = CreateFileW(wide, SCOPELOG_READ_AND_WRITE, SCOPELOG_SHARE_ALL, NULL,
                                 SCOPELOG_OPEN_ALWAYS, 0, NULL);
        while (handle == GPUWHY_IMPL_NO_HANDLE && scopelog_waits_for_other(deadline_ns));
        if (!scopelog_check(handle != GPUWHY_IMPL_NO_HANDLE))
            return false;
        file->handle = (intptr_t)handle;
        /* Its holder may be stopped. Appending is atomic even so, on a local disk. */
        while (
            !LockFileEx(handle, SCOPELOG_LOCK_ALONE_AT_ONCE, 0, 1, 0, scopelog_at_lock(&place)) &&
            scopelog_waits_for_other(deadline_ns))
            continue;
        /* The last holder may have rotated it. */
        if (!scopelog_stat(handle, &status) || scopelog_is_still_at(wide, &status) ||
            gpuwhy_now_ns() >= deadline_ns) {
            file->size = (uint64_t)status.size_high << 32 | status.size_low;
            file->ends_in_half_a_line = scopelog_ends_in_half_a_line(handle, file->size);
            return true;
        }
        scopelog_file_release(file);
    }
}

SCOPELOG_API struct scopelog_space scopelog_disk_space(const char *path)
{
    struct scopelog_space space = {0, 0};
    wchar_t folder[SCOPELOG_WIDE_SIZE];
    size_t length = 0;
    if (!scopelog_wide_path(path, folder))
        return space;
    for (size_t i = 0; folder[i]; i++)
        length = folder[i] == L'\\' ? i + 1 : length;
    folder[length] = L'\0';
    if (!GetDiskFreeSpaceExW(folder, (union _ULARGE_INTEGER *)(void *)&space.free,
                             (union _ULARGE_INTEGER *)(void *)&space.total, NULL))
        space.free = space.total = 0;
    return space;
}

SCOPELOG_API bool scopelog_file_append(struct scopelog_file *file, const char *bytes, size_t length)
{
    const uint64_t the_end = UINT64_MAX;
    void *handle = (void *)file->handle;
    struct scopelog_place place;
    gpuwhy_impl_dword written = 0;
    errno = ENOSPC;
    if (scopelog_check(WriteFile(handle, bytes, (gpuwhy_impl_dword)length, &written,
                                 scopelog_at(&place, the_end)) != 0) &&
        written == length) {
        file->size += length;
        return true;
    }
    if (written > 0) {
        long high = -1;
        SetFilePointer(handle, -(long)written, &high, SCOPELOG_FROM_HERE);
        SetEndOfFile(handle);
    }
    return false;
}

SCOPELOG_API void scopelog_file_release(struct scopelog_file *file)
{
    struct scopelog_place place;
    /* Closing alone ends the lock only some time later. */
    UnlockFileEx((void *)file->handle, 0, 1, 0, scopelog_at_lock(&place));
    CloseHandle((void *)file->handle);
}

SCOPELOG_API bool scopelog_file_exists(const char *path)
{
    wchar_t wide[SCOPELOG_WIDE_SIZE];
    return scopelog_wide_path(path, wide) && GetFileAttributesW(wide) != UINT32_MAX;
}

/* It fails while a reader that does not share deletion has the file open. */
SCOPELOG_API bool scopelog_file_rename(const char *from, const char *to)
{
    wchar_t wide_from[SCOPELOG_WIDE_SIZE], wide_to[SCOPELOG_WIDE_SIZE];
    return scopelog_wide_path(from, wide_from) && scopelog_wide_path(to, wide_to) &&
           scopelog_check(MoveFileExW(wide_from, wide_to, 0) != 0);
}

static inline bool scopelog_make_absolute(char *path, size_t size)
{
    char named[SCOPELOG_PATH_SIZE];
    wchar_t given[SCOPELOG_PATH_SIZE], full[SCOPELOG_PATH_SIZE];
    /* It is only the start of a name, so a last dot or space must stay, and nul is no device. */
    snprintf(named, sizeof named, "%s_", path);
    if (!scopelog_widen(named, given, SCOPELOG_PATH_SIZE))
        return false;
    gpuwhy_impl_dword length = GetFullPathNameW(given, SCOPELOG_PATH_SIZE, full, NULL);
    if (!scopelog_check(length > 0))
        return false;
    int bytes = length < SCOPELOG_PATH_SIZE
                    ? WideCharToMultiByte(SCOPELOG_UTF8, 0, full, -1, named, (int)size, NULL, NULL)
                    : 0;
    if (bytes < 2) {
        errno = ENAMETOOLONG;
        return false;
    }
    named[bytes - 2] = '\0';
    memcpy(path, named, (size_t)bytes - 1);
    return true;
}

SCOPELOG_API bool scopelog_prepare_path(char *path, size_t size)
{
    wchar_t wide[SCOPELOG_WIDE_SIZE];
    if (!scopelog_make_absolute(path, size))
        return false;
    /* Drives and servers cannot be made, so only the last folder's outcome counts. */
    bool is_there = true;
    for (char *slash = path + 1; (slash = strchr(slash + 1, '\\')) != NULL;) {
        char next = slash[1];
        slash[1] = '\0';
        is_there = scopelog_file_exists(path) ||
                   (scopelog_wide_path(path, wide) &&
                    (scopelog_check(CreateDirectoryW(wide, NULL) != 0) || errno == EEXIST));
        slash[1] = next;
    }
    return is_there;
}

/* The closest of three, since the thread may be preempted between two readings. */
SCOPELOG_API int64_t scopelog_wall_offset_ns(void)
{
    const int64_t ticks_from_1601_to_1970 = INT64_C(116444736000000000);
    int64_t offset_ns = 0;
    uint64_t closest_ns = UINT64_MAX;
    for (int i = 0; i < 3; i++) {
        int64_t ticks = 0;
        uint64_t before_ns = gpuwhy_now_ns();
        GetSystemTimePreciseAsFileTime((struct _FILETIME *)(void *)&ticks);
        uint64_t took_ns = gpuwhy_now_ns() - before_ns;
        if (took_ns < closest_ns)
            offset_ns =
                (ticks - ticks_from_1601_to_1970) * 100 - (int64_t)(before_ns + took_ns / 2);
        closest_ns = took_ns < closest_ns ? took_ns : closest_ns;
    }
    return offset_ns;
}

/* The performance counter goes on while the machine sleeps. */
SCOPELOG_API int64_t scopelog_suspended_ns(void)
{
    return 0;
}

/* By the one thread that finds it in that state. */
static inline void scopelog_thread_run(struct scopelog_thread *thread, uint64_t state)
{
    if (GPUWHY_IMPL_REPLACE(thread->state, state, SCOPELOG_BUSY) != state)
        return;
    thread->run(thread->context);
    GPUWHY_IMPL_RELEASE(thread->state, SCOPELOG_ENDED);
}

static inline gpuwhy_impl_dword __stdcall scopelog_thread_main(void *argument)
{
    scopelog_thread_run((struct scopelog_thread *)argument, SCOPELOG_UNBORN);
    return 0;
}

SCOPELOG_API bool scopelog_thread_start(struct scopelog_thread *thread)
{
    /* Else it gets the executable's size of stack, which may be tiny. */
    const gpuwhy_impl_dword stack_bytes = 1U << 20, only_reserve_them = 0x10000;
    thread->stop_event = CreateEventA(NULL, 1, 0, NULL);
    if (!scopelog_check(thread->stop_event != NULL))
        return false;
    void *handle =
        CreateThread(NULL, stack_bytes, scopelog_thread_main, thread, only_reserve_them, NULL);
    bool has_started = scopelog_check(handle != NULL);
    CloseHandle(has_started ? handle : thread->stop_event);
    return has_started;
}

SCOPELOG_API bool scopelog_thread_nap(struct scopelog_thread *thread, int64_t ns)
{
    gpuwhy_impl_dword ms = ns > 0 ? (gpuwhy_impl_dword)((ns + 999999) / 1000000) : 0;
    GPUWHY_IMPL_RELEASE(thread->state, SCOPELOG_NAPPING);
    bool goes_on = WaitForSingleObject(thread->stop_event, ms) != 0;
    GPUWHY_IMPL_REPLACE(thread->state, SCOPELOG_NAPPING, SCOPELOG_BUSY);
    return goes_on;
}

static inline void scopelog_await(struct scopelog_thread *thread, uint64_t state,
                                  uint64_t patience_ns)
{
    uint64_t deadline_ns = gpuwhy_now_ns() + patience_ns;
    while (GPUWHY_IMPL_ACQUIRE(thread->state) < state && gpuwhy_now_ns() < deadline_ns)
        gpuwhy_impl_pause();
}

/* Returning from main() ends every thread, and ExitThread() there is not looked for. */
SCOPELOG_API bool scopelog_program_has_ended(bool (*has_only_ours)(void))
{
    (void)has_only_ours;
    return false;
}

/* No thread can begin or end while a DllMain runs, so this never waits for the thread's handle. */
SCOPELOG_API bool scopelog_thread_stop(struct scopelog_thread *thread, int patience_ms)
{
    SetEvent(thread->stop_event);
    /* Its work can be taken over, unless it was killed in the middle of it. */
    if (gpuwhy_impl_is_last_thread()) {
        scopelog_thread_run(thread, SCOPELOG_UNBORN);
        scopelog_thread_run(thread, SCOPELOG_NAPPING);
        return false;
    }
    scopelog_await(thread, SCOPELOG_BUSY, SCOPELOG_START_PATIENCE_NS);
    /* It will still look at its state when it does begin, so that must not be freed. */
    bool is_late = GPUWHY_IMPL_ACQUIRE(thread->state) == SCOPELOG_UNBORN;
    scopelog_thread_run(thread, SCOPELOG_UNBORN);
    scopelog_await(thread, SCOPELOG_ENDED, (uint64_t)patience_ms * 1000000);
    if (GPUWHY_IMPL_ACQUIRE(thread->state) != SCOPELOG_ENDED)
        return false;
    CloseHandle(thread->stop_event);
    return !is_late;
}

#endif
