#include "cli/system/result_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/file_writing.h"
#include "base/platform.h"
#include "base/text.h"
#include "recording/foreign/recognition.h"
#include "recording/read/locate.h"

static bool create_draft(struct result_file *file, struct error *error)
{
    file->fd = file_open_to_write(path_format(file->draft, "%s.%d.part", file->path, (int)getpid()),
                                  O_WRONLY | O_CREAT | O_EXCL,
                                  file->replaced.st_mode ? file->replaced.st_mode & 0666 : 0666);
    /* That file was perhaps made private, and what replaces it says the same. */
    if (file->fd >= 0 && file->replaced.st_mode && file->replaced.st_uid == geteuid())
        fchmod(file->fd, file->replaced.st_mode & 0666);
    if (file->fd >= 0)
        return true;
    file->draft[0] = '\0';
    return error_system(error, -file->fd, "cannot write %s", file->path);
}

static bool has_mark(const char *path, const char *mark)
{
    char start[512] = "";
    file_read(*path == '/' ? "" : ".", path, start, sizeof start);
    return strstr(start, mark) != NULL;
}

/* What was measured cannot be made again, and a name of our choosing may be another's. */
static bool may_replace(const char *path, struct result_kind kind, struct error *error)
{
    if (recording_has_file(path))
        return error_usage(error, "%s is part of a recording, and is not replaced", path);
    if (has_mark(path, kind.mark))
        return true;
    if (recognise(path).format)
        return error_usage(error, "%s is a trace or a log, and is not replaced", path);
    return kind.is_named ||
           error_usage(error, "%s is another program's file; name the result with --output", path);
}

bool result_file_open(struct result_file *file, const char *path, struct result_kind kind,
                      struct error *error)
{
    struct stat status;
    *file = (struct result_file){.path = path, .fd = -1, .mark = kind.mark};
    if (!path)
        return true;
    bool exists = stat(path, &status) == 0;
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) {
        file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
        file->fd = file->fd >= 0 ? file->fd : -errno;
    } else if (text_starts_with(path, "/dev/fd/") || strcmp(path, "/dev/stderr") == 0 ||
               (exists && !S_ISREG(status.st_mode))) {
        file->fd = file_open_to_write(path, O_WRONLY | O_APPEND | O_NOCTTY, 0);
    } else if (exists && status.st_size > 0 && !may_replace(path, kind, error)) {
        return false;
    } else {
        file->replaced = exists ? status : (struct stat){0};
        bool can_write = create_draft(file, error);
        result_file_abandon(file);
        return can_write;
    }
    return file->fd >= 0 || error_system(error, -file->fd, "cannot write %s", path);
}

void result_file_vacate(struct result_file *file)
{
    if (file->path && file->fd < 0 && has_mark(file->path, file->mark))
        unlink(file->path);
}

static bool has_come_since(const struct result_file *file)
{
    struct stat now;
    if (stat(file->path, &now) != 0 || now.st_size == 0)
        return false;
    struct timespec changed = platform_modified(&now), before = platform_modified(&file->replaced);
    return changed.tv_sec != before.tv_sec || changed.tv_nsec != before.tv_nsec;
}

bool result_file_step_aside(struct result_file *file, char other[PATH_MAX])
{
    const char *path = file->path, *dot = strrchr(path_last_part(path), '.');
    int length = (int)(dot ? (size_t)(dot - path) : strlen(path));
    for (int number = 2; file->fd < 0 && has_come_since(file); number++)
        file->path = path_format(other, "%.*s-%d%s", length, path, number, path + length);
    return file->path != path;
}

bool result_file_append(struct result_file *file, struct buffer *text, struct error *error)
{
    if (text->failed)
        return error_out_of_memory(error);
    if (file->fd < 0 && !create_draft(file, error))
        return false;
    for (size_t written = 0; written < text->length;) {
        ssize_t length = write(file->fd, text->data + written, text->length - written);
        if (length <= 0)
            return error_system(error, errno, "cannot write %s", file->path);
        written += (size_t)length;
    }
    buffer_clear(text);
    return true;
}

bool result_file_commit(struct result_file *file, struct error *error)
{
    int fd = file->fd;
    file->fd = -1;
    if (close(fd) != 0 || (file->draft[0] && rename(file->draft, file->path) != 0))
        return error_system(error, errno, "cannot write %s", file->path);
    file->draft[0] = '\0';
    return true;
}

void result_file_abandon(struct result_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    if (file->draft[0])
        unlink(file->draft);
    file->fd = -1;
    file->draft[0] = '\0';
}

bool result_print(struct buffer *text, struct error *error)
{
    return result_file_append(&(struct result_file){.path = "/dev/stdout", .fd = STDOUT_FILENO},
                              text, error);
}
