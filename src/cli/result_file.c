#include "cli/result_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

static int create_draft(const char *path, char draft[PATH_MAX])
{
    return open(path_format(draft, "%s.%d.part", path, (int)getpid()),
                O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

bool result_file_open(struct result_file *file, const char *path, struct error *error)
{
    char draft[PATH_MAX];
    struct stat status;
    int fd;
    *file = (struct result_file){path, -1};
    if (!path)
        return true;
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        file->stream_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    else if (text_starts_with(path, "/dev/fd/") || strcmp(path, "/dev/stderr") == 0 ||
             (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        file->stream_fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    else if ((fd = create_draft(path, draft)) >= 0) {
        close(fd);
        unlink(draft);
        return true;
    }
    return file->stream_fd >= 0 || error_system(error, errno, "cannot write %s", path);
}

static bool write_and_close(int fd, const struct buffer *contents)
{
    if (fd < 0)
        return false;
    size_t written = 0;
    while (written < contents->length) {
        ssize_t length = write(fd, contents->data + written, contents->length - written);
        if (length <= 0)
            break;
        written += (size_t)length;
    }
    return close(fd) == 0 && written == contents->length;
}

bool result_file_write(const struct result_file *file, const struct buffer *contents,
                       struct error *error)
{
    char draft[PATH_MAX] = "";
    if (contents->failed)
        return error_out_of_memory(error);
    if (file->stream_fd >= 0 ? write_and_close(file->stream_fd, contents)
                             : write_and_close(create_draft(file->path, draft), contents) &&
                                   rename(draft, file->path) == 0)
        return true;
    error_system(error, errno, "cannot write %s", file->path);
    unlink(draft);
    return false;
}
