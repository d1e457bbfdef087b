#include "recording/write/rolling.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/file_writing.h"
#include "base/platform.h"
#include "base/text.h"
#include "base/timed_io.h"
#include "recording/paths.h"

enum {
    /* Deleting one part loses this fraction of the history. */
    PART_COUNT = 8,
    END_EVENT_SIZE = 256,
};

static const int64_t retry_ns = 30 * NS_PER_S;

struct part {
    char name[64]; /* its prefix, in the folder */
    uint64_t bytes;
    int64_t changed_ns;
};

struct rolling {
    char folder[PATH_MAX];
    int lock_fd;
    uint64_t size_limit;
    struct disk_limits limits; /* of a part */
    const struct run_info *info;
    ARRAY(struct part) finished; /* oldest first */

    struct writer *writer; /* NULL after a failure */
    char prefix[PATH_MAX];
    uint64_t largest_tick;
    int64_t retry_at_ns;
    sensor_list sensors, current_sensors;
};

static const char *path_of(const struct rolling *rolling, const struct part *part, int file,
                           char path[PATH_MAX])
{
    char prefix[PATH_MAX];
    return recording_path(path_format(prefix, "%s/%s", rolling->folder, part->name), file, path);
}

static void add_finished(struct rolling *rolling, const char *name, size_t length)
{
    struct part part = {0};
    char path[PATH_MAX];
    struct stat status;
    text_copy_span(part.name, sizeof part.name, name, length);
    for (int file = 0; file < FILE_COUNT; file++) {
        if (lstat(path_of(rolling, &part, file, path), &status) != 0)
            continue;
        part.bytes += (uint64_t)status.st_size;
        struct timespec changed = platform_modified(&status);
        part.changed_ns = MAX(part.changed_ns, changed.tv_sec * NS_PER_S + changed.tv_nsec);
    }
    (void)ARRAY_ADD(&rolling->finished, part);
}

/* Only what is named as a part is ever deleted. */
static void visit_file(const char *name, void *rolling)
{
    char ending[PATH_MAX], prefix[PATH_MAX];
    if (!text_ends_with(name, recording_path("", FILE_EVENTS, ending)))
        return;
    size_t length = strlen(name) - strlen(ending);
    text_copy_span(prefix, sizeof prefix, name, length);
    if (recording_is_part(prefix) && length < sizeof((struct part){0}).name)
        add_finished(rolling, name, length);
}

static int compare_ages(const void *left, const void *right)
{
    const struct part *a = left;
    const struct part *b = right;
    return a->changed_ns != b->changed_ns ? COMPARE(a->changed_ns, b->changed_ns)
                                          : strcmp(a->name, b->name);
}

/* Opening or deleting a file would block for as long as that lasts. */
static bool disk_hangs(const struct rolling *rolling)
{
    struct statvfs disk;
    return timed_fstatvfs(rolling->lock_fd, &disk) != 0 && errno == ETIMEDOUT;
}

static void make_room(struct rolling *rolling, uint64_t wanted)
{
    uint64_t total = wanted;
    size_t deleted = 0;
    ARRAY_EACH (part, &rolling->finished)
        total += part->bytes;
    if (total > rolling->size_limit && disk_hangs(rolling))
        return;
    for (; total > rolling->size_limit && deleted < rolling->finished.count; deleted++) {
        const struct part *part = &rolling->finished.items[deleted];
        char path[PATH_MAX];
        /* The events go last, since a part that is half deleted is found again by them. */
        for (int file = 0; file < FILE_COUNT; file++)
            if (file != FILE_EVENTS)
                unlink(path_of(rolling, part, file, path));
        unlink(path_of(rolling, part, FILE_EVENTS, path));
        total -= part->bytes;
    }
    rolling->finished.count -= deleted;
    if (deleted > 0)
        memmove(rolling->finished.items, rolling->finished.items + deleted,
                rolling->finished.count * sizeof *rolling->finished.items);
}

static void make_room_for_part(void *rolling, uint64_t bytes)
{
    make_room(rolling, bytes + END_EVENT_SIZE);
}

static bool finish_part(struct rolling *rolling, struct error *error)
{
    bool is_closed = !rolling->writer || writer_close(rolling->writer, error);
    const char *name = path_last_part(rolling->prefix);
    if (rolling->writer)
        add_finished(rolling, name, strlen(name));
    rolling->writer = NULL;
    return is_closed;
}

static bool begin_part(struct rolling *rolling, const struct run_info *info, struct error *error)
{
    make_room(rolling, MAX(rolling->size_limit / PART_COUNT, 2 * rolling->largest_tick));
    if (!recording_claim_prefix(rolling->folder, ROLLING_STEM, info->start_ns + info->anchor_ns,
                                rolling->prefix, error))
        return false;
    rolling->writer = writer_open(rolling->prefix, info, rolling->limits, error);
    char path[PATH_MAX];
    if (rolling->writer)
        writer_watch_size(rolling->writer, make_room_for_part, rolling);
    else
        for (int file = 0; file < FILE_COUNT; file++)
            unlink(recording_path(rolling->prefix, file, path));
    return rolling->writer != NULL;
}

static bool claim_folder(struct rolling *rolling, struct error *error)
{
    int result = *rolling->folder ? file_make_folders(rolling->folder) : -ENOENT;
    if (result == 0 &&
        (rolling->lock_fd = open(rolling->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        result = -errno;
    if (result != 0)
        return error_system(error, -result, "cannot write in %s", rolling->folder);
    if (flock(rolling->lock_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return error_set(error, "another gpuwhy keeps a rolling recording in %s", rolling->folder);
    file_list(rolling->folder, visit_file, rolling);
    ARRAY_SORT(&rolling->finished, compare_ages);
    return true;
}

struct rolling *rolling_open(const char *folder, uint64_t size_limit, struct disk_limits limits,
                             const struct run_info *info, struct error *error)
{
    struct rolling *rolling = malloc(sizeof *rolling);
    if (!rolling) {
        error_out_of_memory(error);
        return NULL;
    }
    /* A part is ended only between ticks, and one tick may bring any amount. */
    limits.budget = size_limit / 2;
    *rolling =
        (struct rolling){.lock_fd = -1, .size_limit = size_limit, .limits = limits, .info = info};
    TEXT_COPY(rolling->folder, folder);
    if (claim_folder(rolling, error) && begin_part(rolling, info, error))
        return rolling;
    struct error ignored;
    rolling_close(rolling, &ignored);
    return NULL;
}

/* A part must stand alone, so its first tick has every sensor. */
static bool roll(struct rolling *rolling, struct tick *tick, struct error *error)
{
    struct run_info info = *rolling->info;
    info.start_ns = tick->monotonic_ns;
    info.anchor_ns = tick->anchor_ns;
    info.is_continued = true;
    rolling->current_sensors.count = 0;
    ARRAY_EACH (row, &rolling->sensors)
        if (is_present(row->value))
            (void)ARRAY_ADD(&rolling->current_sensors, *row);
    tick->sensors = rolling->current_sensors;
    rolling->largest_tick /= 2;
    return finish_part(rolling, error) && begin_part(rolling, &info, error);
}

bool rolling_add(struct rolling *rolling, const struct tick *tick, struct error *error)
{
    struct tick own = *tick;
    sensor_list_update(&rolling->sensors, &tick->sensors);
    if (!rolling->writer && tick->monotonic_ns < rolling->retry_at_ns)
        return true;
    uint64_t margin = 2 * rolling->largest_tick + END_EVENT_SIZE;
    bool is_full = !rolling->writer ||
                   (writer_bytes(rolling->writer) + margin > rolling->size_limit / PART_COUNT &&
                    (writer_ticks(rolling->writer) >= 2 ||
                     writer_bytes(rolling->writer) > rolling->limits.budget / 2));
    if (is_full && disk_hangs(rolling)) {
        if (!rolling->writer)
            return true;
        is_full = false;
    }
    if (!is_full || roll(rolling, &own, error)) {
        uint64_t before = writer_bytes(rolling->writer);
        if (writer_add(rolling->writer, &own, error)) {
            rolling->largest_tick =
                MAX(rolling->largest_tick, writer_bytes(rolling->writer) - before);
            return true;
        }
    }
    struct error ignored;
    finish_part(rolling, &ignored);
    rolling->retry_at_ns = tick->monotonic_ns + retry_ns;
    return false;
}

void rolling_take_news(struct rolling *rolling, notice_list *news)
{
    if (rolling->writer)
        writer_take_news(rolling->writer, news);
}

bool rolling_is_paused(const struct rolling *rolling)
{
    return !rolling->writer || writer_is_paused(rolling->writer);
}

const char *rolling_prefix(const struct rolling *rolling)
{
    return rolling->prefix;
}

bool rolling_close(struct rolling *rolling, struct error *error)
{
    bool is_closed = finish_part(rolling, error);
    if (rolling->lock_fd >= 0)
        close(rolling->lock_fd);
    ARRAY_FREE(&rolling->finished);
    ARRAY_FREE(&rolling->sensors);
    ARRAY_FREE(&rolling->current_sensors);
    free(rolling);
    return is_closed;
}
