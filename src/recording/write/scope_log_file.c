#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/file_writing.h"
#include "recording/write/scope_logs.h"
#include "scopelog/system.h"

static bool append_to(int fd, const char *lines, size_t length)
{
    char path[PATH_MAX];
    struct scopelog_file file;
    if (!scopelog_file_take(&file, path_format(path, "/proc/self/fd/%d", fd)))
        return false;
    bool is_written = (!file.ends_in_half_a_line || scopelog_file_append(&file, "\n", 1)) &&
                      scopelog_file_append(&file, lines, length);
    scopelog_file_release(&file);
    return is_written;
}

bool scope_log_append(const char *path, const char *lines, size_t length, bool *is_taken,
                      struct error *error)
{
    static const char ours[] = "{\"type\"";
    char start[sizeof ours - 1];
    int fd = file_open_to_write(path, O_RDWR | O_CREAT | O_NOCTTY | O_NONBLOCK, 0666);
    if (fd < 0)
        return error_system(error, -fd, "cannot write %s", path);
    ssize_t known = pread(fd, start, sizeof start, 0);
    *is_taken = known > 0 && memcmp(start, ours, (size_t)known) != 0;
    bool is_written = *is_taken || append_to(fd, lines, length) ||
                      error_system(error, errno, "cannot write %s", path);
    close(fd);
    return is_written;
}
