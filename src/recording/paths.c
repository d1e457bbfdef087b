#include "recording/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/file_writing.h"
#include "base/text.h"
#include "scopelog/lines.h"

/* As a prefix, it discards every file: for those who only want the screen. */
static const char nowhere[] = "/dev/null";

enum {
    PREFIX_TRIES = 100000
};

const char *recording_path(const char *prefix, int file, char path[PATH_MAX])
{
    if (strcmp(prefix, nowhere) == 0)
        return path_format(path, "%s", nowhere);
    if (file == FILE_EVENTS)
        return path_format(path, "%s-events.ndjson", prefix);
    if (file == FILE_SIGNALS)
        return path_format(path, "%s-signals.ndjson", prefix);
    if (file == FILE_STACKS)
        return path_format(path, "%s-stacks.ndjson", prefix);
    if (file >= FILE_SCOPE_LOG)
        return path_format(path, "%s.%s.log", prefix, scopelog_log_name(file - FILE_SCOPE_LOG));
    if (file == TABLE_GPU)
        return path_format(path, "%s.csv", prefix);
    return path_format(path, "%s-%s.csv", prefix, tables[file].name);
}

/* The stem and -YYYYMMDD-HHMMSS, with perhaps a rank between them and a number after. */
static bool is_claimed_with(const char *stem, const char *prefix)
{
    const char *rest = path_last_part(prefix);
    if (!text_starts_with(rest, stem))
        return false;
    rest += strlen(stem);
    if (text_starts_with(rest, "-" RANK_STEM))
        rest += 1 + strcspn(rest + 1, "-");
    return *rest == '-' && strlen(rest) >= strlen("-20260101-000000") &&
           !rest[strspn(rest, "-0123456789")];
}

bool recording_is_part(const char *prefix)
{
    return is_claimed_with(ROLLING_STEM, prefix);
}

bool recording_is_one_run(const char *prefix)
{
    return is_claimed_with(RUN_STEM, prefix) || is_claimed_with(DEFAULT_STEM, prefix) ||
           is_claimed_with(MONITOR_STEM, prefix);
}

bool output_is_device(const char *output)
{
    return text_starts_with(output, "/dev/") && !text_starts_with(output, "/dev/shm/");
}

static bool make_folder(const char *folder, struct error *error)
{
    int result = file_make_folders(folder);
    return result == 0 || error_system(error, -result, "cannot create the folder %s", folder);
}

bool recording_prefix_of(const char *output, char prefix[PATH_MAX], struct error *error)
{
    static const char ending[] = ".csv";
    size_t length = strlen(output);
    struct stat status;
    if (length > PATH_MAX - 32)
        return error_system(error, ENAMETOOLONG, "cannot write %s", output);
    if (text_ends_with(output, ending))
        length -= strlen(ending);
    else if (strcmp(output, nowhere) != 0 &&
             (text_ends_with(output, "/") || text_starts_with(output, "/dev/std") ||
              (stat(output, &status) == 0 && !S_ISREG(status.st_mode))))
        return error_usage(error, "--output needs a file name such as run.csv, and %s is not one",
                           output);
    text_copy_span(prefix, PATH_MAX, output, length);

    char folder[PATH_MAX];
    text_copy_span(folder, sizeof folder, prefix, (size_t)(path_last_part(prefix) - prefix));
    return !folder[0] || make_folder(folder, error);
}

static bool any_file_exists(const char *prefix)
{
    char path[PATH_MAX];
    struct stat status;
    for (int file = 0; file < FILE_COUNT; file++)
        if (lstat(recording_path(prefix, file, path), &status) == 0)
            return true;
    return false;
}

bool recording_claim_prefix(const char *folder, const char *stem, int64_t epoch_ns,
                            char prefix[PATH_MAX], struct error *error)
{
    if (!make_folder(folder, error))
        return false;
    time_t seconds = (time_t)(epoch_ns / NS_PER_S);
    struct tm local = {0};
    char date[32];
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime_r(&seconds, &local));

    for (int number = 1; number <= PREFIX_TRIES; number++) {
        char path[PATH_MAX];
        if (number == 1)
            path_format(prefix, "%s/%s-%s", folder, stem, date);
        else
            path_format(prefix, "%s/%s-%s-%d", folder, stem, date, number);
        if (!prefix[0])
            return error_system(error, ENAMETOOLONG, "cannot write in %s", folder);
        if (any_file_exists(prefix))
            continue;
        int fd = file_open_to_write(recording_path(prefix, FILE_EVENTS, path),
                                    O_WRONLY | O_CREAT | O_EXCL, 0666);
        if (fd >= 0) {
            close(fd);
            return true;
        }
        if (fd != -EEXIST)
            return error_system(error, -fd, "cannot write in %s", folder);
    }
    return error_system(error, EEXIST, "cannot write in %s", folder);
}
