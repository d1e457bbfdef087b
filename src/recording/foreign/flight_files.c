#include "recording/foreign/flight_files.h"

#include <errno.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/scan.h"
#include "base/text.h"
#include "recording/foreign/flight_recorder.h"

enum {
    START_SIZE = 4096,
    SIZE_LIMIT_MIB = 64,
    CHUNK_SIZE = 1 << 16,
    NOTICE_LIMIT = 8,
};

/* Stops once it has more than the limit. */
static bool read_file(const char *path, size_t limit, struct buffer *contents, struct error *error)
{
    gzFile file = gzopen(path, "rbe");
    int length = 1;
    buffer_clear(contents);
    if (!file)
        return error_system(error, errno, "cannot open it");
    while (length > 0 && contents->length < limit && buffer_reserve(contents, CHUNK_SIZE)) {
        length = gzread(file, contents->data + contents->length,
                        (unsigned)MIN(CHUNK_SIZE, limit - contents->length));
        contents->length += (size_t)MAX(length, 0);
    }
    gzclose(file);
    return !contents->failed || error_out_of_memory(error);
}

static void add_file(struct flight_files *files, const char *path)
{
    static const char *const endings[] = {".gz", ".json", ".pkl", ".pickle"};
    char stem[PATH_MAX];
    struct stat status;
    uint64_t rank;
    TEXT_COPY(stem, path);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        stem[strlen(stem) - (text_ends_with(stem, endings[i]) ? strlen(endings[i]) : 0)] = '\0';
    char *digits = stem + strlen(stem);
    while (digits > stem && is_digit(digits[-1]))
        digits--;
    if (!parse_unsigned(digits, &rank) || rank >= 1 << 20 || stat(path, &status) != 0 ||
        !S_ISREG(status.st_mode))
        return;
    *digits = '\0';
    struct buffer start = {0};
    struct error ignored;
    bool is_dump = read_file(path, START_SIZE, &start, &ignored) &&
                   flight_dump_starts(start.data, start.length);
    struct flight_file file = {
        strdup(path), text_hash(TEXT_HASH_SEED, path_last_part(stem)), (int)rank,
        is_dump,      is_dump && (unsigned char)*start.data != 0x80,   status.st_mtime};
    if (!file.path || !ARRAY_ADD(&files->list, file))
        free(file.path);
    buffer_free(&start);
}

struct listing {
    struct flight_files *files;
    const char *folder;
};

static void visit(const char *name, void *context)
{
    const struct listing *listing = context;
    char path[PATH_MAX];
    add_file(listing->files, path_format(path, "%s%s%s", listing->folder,
                                         text_ends_with(listing->folder, "/") ? "" : "/", name));
}

bool flight_files_add(struct flight_files *files, const char *path)
{
    size_t first = files->list.count;
    if (file_list(path, visit, &(struct listing){files, path}) != 0)
        add_file(files, path);
    bool has_dump = false;
    for (size_t i = first; i < files->list.count; i++)
        has_dump |= files->list.items[i].is_dump;
    return has_dump;
}

/* Of a rank's two forms, the pickle has the lines of code. */
static int compare_files(const void *left, const void *right)
{
    const struct flight_file *a = left, *b = right;
    return a->rank != b->rank         ? COMPARE(a->rank, b->rank)
           : a->is_dump != b->is_dump ? COMPARE(b->is_dump, a->is_dump)
           : a->is_json != b->is_json ? COMPARE(a->is_json, b->is_json)
                                      : strcmp(a->path, b->path);
}

static bool read_dump(const struct flight_file *file, struct buffer *contents,
                      flight_dump_list *dumps, struct error *error)
{
    size_t limit = (size_t)SIZE_LIMIT_MIB << 20;
    struct flight_dump dump = {.rank = file->rank};
    bool is_read = read_file(file->path, limit + 1, contents, error) &&
                   (contents->length <= limit ||
                    error_usage(error, "it has more than %d MiB", SIZE_LIMIT_MIB)) &&
                   flight_dump_parse(contents->data, contents->length, &dump, error) &&
                   (ARRAY_ADD(dumps, dump) || error_out_of_memory(error));
    if (!is_read) {
        flight_dump_free(&dump);
        struct error why = *error;
        error_set(error, "cannot read %s: %s", file->path, why.message);
        error->number = why.number;
        error->is_usage = why.is_usage;
    }
    return is_read;
}

bool flight_files_read(struct flight_files *files, flight_dump_list *dumps, notice_list *notices,
                       struct error *error)
{
    const struct flight_file *newest = NULL;
    struct buffer contents = {0};
    bool has_others = false, goes_on = true;
    ARRAY_SORT(&files->list, compare_files);
    ARRAY_EACH (file, &files->list)
        newest = file->is_dump && (!newest || file->changed_s > newest->changed_s) ? file : newest;
    for (size_t i = 0; newest && goes_on && i < files->list.count; i++) {
        const struct flight_file *file = &files->list.items[i];
        has_others |= file->is_dump && file->family != newest->family;
        if (file->family != newest->family ||
            (dumps->count > 0 && dumps->items[dumps->count - 1].rank == file->rank) ||
            read_dump(file, &contents, dumps, error))
            continue;
        /*
         * A damaged dump is evidence against its rank, but one that we may not or will not read is
         * none.
         */
        goes_on = !error->number && !error->is_usage;
        error->is_usage = false;
        if (goes_on && notices->count < NOTICE_LIMIT)
            notice_add(notices, error);
    }
    buffer_free(&contents);
    if (has_others && goes_on && dumps->count > 0) {
        error_set(error, "there are dumps with several prefixes, and these are those like %s",
                  newest->path);
        notice_add(notices, error);
    }
    if (dumps->count == 0)
        notices->count -= goes_on && notices->count > 0;
    return goes_on && dumps->count > 0;
}

void flight_files_free(struct flight_files *files)
{
    ARRAY_EACH (file, &files->list)
        free(file->path);
    ARRAY_FREE(&files->list);
}
