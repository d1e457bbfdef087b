#include "recording/write/line_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file_writing.h"
#include "base/text.h"
#include "base/timed_io.h"

static bool lock(struct line_file *file, bool is_shared, struct error *error)
{
    /* A file system without locks is no reason not to record. */
    file->is_alone = flock(file->fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
    if (is_shared)
        flock(file->fd, LOCK_SH | LOCK_NB);
    if (file->is_alone || is_shared)
        return true;
    error_set(error, "another recorder is writing %s", file->path);
    error->number = EWOULDBLOCK;
    return false;
}

bool line_file_open(struct line_file *file, const char *path, bool is_shared, struct error *error)
{
    const int flags = O_RDWR | O_APPEND | O_NOCTTY | O_CREAT;
    TEXT_COPY(file->path, path);
    file->fd = file_open_to_write(path, flags | O_EXCL, 0666);
    file->was_created = file->fd >= 0;
    if (file->fd == -EEXIST)
        file->fd = file_open_to_write(path, flags, 0666);
    if (file->fd < 0)
        return error_system(error, -file->fd, "cannot write %s", path);
    file->is_shared = is_shared;
    file->is_open = true;

    struct stat status;
    if (fstat(file->fd, &status) != 0)
        return error_system(error, errno, "cannot write %s", path);
    file->is_regular = S_ISREG(status.st_mode);
    if (!file->is_regular)
        return S_ISCHR(status.st_mode) || error_set(error, "%s is not a regular file", path);
    if (!lock(file, is_shared, error)) {
        file->was_created = false;
        return false;
    }
    file->had_name = status.st_nlink > 0;
    file->size = file->size_at_open = lseek(file->fd, 0, SEEK_END);
    return true;
}

static bool read_part(const struct line_file *file, off_t start, struct buffer *part,
                      struct error *error)
{
    size_t wanted = (size_t)MIN(file->size_at_open - start, LINE_LIMIT);
    buffer_clear(part);
    if (!buffer_reserve(part, wanted))
        return error_out_of_memory(error);
    ssize_t length = wanted ? pread(file->fd, part->data, wanted, start) : 0;
    if (length < 0)
        return error_system(error, errno, "cannot read %s", file->path);
    part->length = (size_t)length;
    return true;
}

bool line_file_read_first(const struct line_file *file, struct buffer *line, struct error *error)
{
    if (!read_part(file, 0, line, error))
        return false;
    const char *end = memchr(line->data, '\n', line->length);
    if (end)
        line->length = (size_t)(end - line->data) + 1;
    return true;
}

static size_t whole_lines_length(const char *bytes, size_t length)
{
    while (length > 0 && bytes[length - 1] != '\n')
        length--;
    return length;
}

bool line_file_read_unfinished(const struct line_file *file, struct buffer *line,
                               struct error *error)
{
    if (!read_part(file, MAX(file->size_at_open - LINE_LIMIT, 0), line, error))
        return false;
    size_t start = whole_lines_length(line->data, line->length);
    line->length -= start;
    memmove(line->data, line->data + start, line->length);
    return true;
}

/* Takes back the start of a line that did not fit, unless another writer has added to it since. */
static void take_back(const struct line_file *file, size_t length)
{
    struct stat status;
    off_t end = lseek(file->fd, 0, SEEK_CUR);
    if (length > 0 && file->is_regular && fstat(file->fd, &status) == 0 && status.st_size == end)
        while (ftruncate(file->fd, end - (off_t)length) != 0 && errno == EINTR)
            continue;
}

bool line_file_is_ours(struct line_file *file)
{
    struct stat status;
    if (file->is_regular && !file->is_taken && timed_fstat(file->fd, &status) == 0)
        file->is_taken = (file->had_name && status.st_nlink == 0) || status.st_size < file->size ||
                         (status.st_size > file->size && !file->is_shared);
    return !file->is_taken;
}

bool line_file_append(struct line_file *file, struct buffer *lines, struct error *error)
{
    if (lines->failed)
        return error_out_of_memory(error);
    for (size_t written = 0; written < lines->length;) {
        ssize_t length = timed_write(file->fd, lines->data + written, lines->length - written);
        if (length > 0) {
            written += (size_t)length;
        } else if (length == 0 || errno != EINTR) {
            int failure = length == 0 ? EIO : errno;
            take_back(file, written - whole_lines_length(lines->data, written));
            file->size += (off_t)whole_lines_length(lines->data, written);
            buffer_clear(lines);
            return error_system(error, failure, "cannot write %s", file->path);
        }
    }
    file->size += (off_t)lines->length;
    buffer_clear(lines);
    return true;
}

bool line_file_close(struct line_file *file, struct error *error)
{
    bool was_open = file->is_open;
    file->is_open = false;
    return !was_open || close(file->fd) == 0 ||
           error_system(error, errno, "cannot write %s", file->path);
}

bool line_file_is_unused(const struct line_file *file)
{
    struct stat own, named;
    return file->is_open && file->was_created && !file->is_taken && fstat(file->fd, &own) == 0 &&
           own.st_size == 0 && lstat(file->path, &named) == 0 && named.st_ino == own.st_ino;
}

void line_file_abandon(struct line_file *file)
{
    struct error ignored;
    if (line_file_is_unused(file))
        unlink(file->path);
    line_file_close(file, &ignored);
}
