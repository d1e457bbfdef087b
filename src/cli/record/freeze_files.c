#include "cli/record/freeze_files.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/file_writing.h"
#include "base/text.h"
#include "cli/record/destination.h"
#include "cli/system/owner.h"

enum {
    NAME_TRIES = 1000
};

bool freeze_files_prepare(const char *wanted, bool as_monitor, char folder[PATH_MAX],
                          struct error *error)
{
    if (wanted)
        path_format(folder, "%s", wanted);
    else if (!destination_folder_to_write(as_monitor, folder, error))
        return false;
    owner_act_as(true);
    int failure = -file_make_folders(folder);
    if (!failure && faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS) != 0)
        failure = errno;
    owner_act_as(false);
    return !failure || error_system(error, failure, "cannot write in %s", folder);
}

/* Gives 0, or the errno value. */
static int create_both(struct freeze_files *files, const char *stem)
{
    const int flags = O_WRONLY | O_CREAT | O_EXCL;
    path_format(files->text_path, "%s-probe.txt", stem);
    path_format(files->maps_path, "%s-probe.maps", stem);
    if ((files->text_fd = file_open_to_write(files->text_path, flags, 0666)) < 0)
        return -files->text_fd;
    if ((files->maps_fd = file_open_to_write(files->maps_path, flags, 0666)) >= 0)
        return 0;
    close(files->text_fd);
    unlink(files->text_path);
    return -files->maps_fd;
}

bool freeze_files_open(struct freeze_files *files, const char *folder, const char *name,
                       struct error *error)
{
    char stem[PATH_MAX], date[32];
    struct buffer clean = {0};
    struct tm local = {0};
    time_t seconds = (time_t)((clock_now() + clock_offsets().wall_ns) / NS_PER_S);
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime_r(&seconds, &local));
    buffer_text(&clean, *name == '.' || *name == '-' || !*name ? "_" : "");
    text_append_clean(&clean, name, '_', " /\\'\"*?$`;&|<>()");
    int failure = EEXIST;
    owner_act_as(true);
    for (int number = 1; failure == EEXIST && number <= NAME_TRIES; number++)
        failure = create_both(
            files, number == 1 ? path_format(stem, "%s/%s-%s", folder, buffer_string(&clean), date)
                               : path_format(stem, "%s/%s-%s-%d", folder, buffer_string(&clean),
                                             date, number));
    owner_act_as(false);
    buffer_free(&clean);
    return !failure || error_system(error, failure, "cannot write in %s", folder);
}

static bool write_from(int fd, const char *path, off_t start, const char *text, struct error *error)
{
    size_t length = strlen(text);
    for (size_t written = 0; written < length;) {
        ssize_t part = pwrite(fd, text + written, length - written, start + (off_t)written);
        if (part <= 0)
            return error_system(error, errno, "cannot write %s", path);
        written += (size_t)part;
    }
    return ftruncate(fd, start + (off_t)length) == 0 ||
           error_system(error, errno, "cannot write %s", path);
}

bool freeze_files_add(struct freeze_files *files, struct buffer *text, bool is_settled,
                      struct error *error)
{
    bool is_written = write_from(files->text_fd, files->text_path, files->settled_size,
                                 buffer_string(text), error);
    files->settled_size += is_settled && is_written ? (off_t)text->length : 0;
    buffer_clear(text);
    return is_written;
}

bool freeze_files_set_maps(struct freeze_files *files, const char *maps, struct error *error)
{
    return write_from(files->maps_fd, files->maps_path, 0, maps, error);
}

void freeze_files_close(struct freeze_files *files)
{
    close(files->text_fd);
    close(files->maps_fd);
}
