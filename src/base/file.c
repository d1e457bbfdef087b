#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *path_format(char path[PATH_MAX], const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    if (length < 0 || length >= PATH_MAX)
        path[0] = '\0';
    return path;
}

const char *path_last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static _Atomic(file_observer *) read_observer;

void file_observe_reads(file_observer *observer)
{
    read_observer = observer;
}

ssize_t file_read(const char *folder, const char *name, char *contents, size_t size)
{
    char path[PATH_MAX];
    contents[0] = '\0';
    int fd = open(path_format(path, "%s/%s", folder, name), O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    ssize_t length = read(fd, contents, size - 1);
    if (length < 0)
        length = -errno;
    close(fd);
    contents[length < 0 ? 0 : length] = '\0';
    file_observer *observer = read_observer;
    if (observer && length >= 0)
        observer(path, contents, (size_t)length);
    return length;
}

bool file_read_line(const char *folder, const char *name, char *line, size_t size)
{
    file_read(folder, name, line, size);
    line[strcspn(line, "\n")] = '\0';
    return line[0] != '\0';
}

bool file_exists(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat status;
    return stat(path_format(path, "%s/%s", folder, name), &status) == 0;
}

int file_list(const char *folder, file_visitor *visit, void *context)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return -errno;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_name[0] != '.')
            visit(entry->d_name, context);
    closedir(listing);
    return 0;
}
