#include "recording/traces/trace_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/scan.h"
#include "base/text.h"
#include "recording/foreign/recognition.h"
#include "recording/traces/nsight_trace.h"
#include "recording/traces/pytorch_trace.h"

/* "host_4711.1700000000000000000.pt.trace.json.gz" */
static uint64_t stamp_of(const char *path)
{
    const char *name = path_last_part(path), *digits = strstr(name, ".pt.trace.json");
    uint64_t stamp = 0;
    while (digits && digits > name && is_digit(digits[-1]))
        digits--;
    if (digits && digits > name && digits[-1] == '.')
        scan_unsigned(&digits, &stamp);
    return stamp;
}

static bool lacks_export(const char *report)
{
    char path[PATH_MAX];
    const char *dot = strrchr(report, '.');
    return !dot || access(path_format(path, "%.*s.sqlite", (int)(dot - report), report), F_OK) != 0;
}

static bool add_file(trace_file_list *files, const char *path, bool is_of_folder)
{
    struct stat status;
    struct recognition found = recognise(path);
    if (stat(path, &status) != 0)
        return false;
    bool is_empty = S_ISREG(status.st_mode) && status.st_size == 0 &&
                    (text_ends_with(path, ".json") || text_ends_with(path, ".json.gz") ||
                     text_ends_with(path, ".sqlite"));
    if (!format_is_trace(found.format) &&
        !(is_of_folder && (is_empty || (found.other == OTHER_NSYS_REP && lacks_export(path)))))
        return false;
    struct trace_file file = {
        strdup(path),   found.format,
        status.st_size, (uint64_t)status.st_ino ^ (uint64_t)status.st_dev << 40,
        stamp_of(path), is_of_folder};
    if (!file.path || !ARRAY_ADD(files, file))
        free(file.path);
    return true;
}

struct listing {
    trace_file_list *files;
    const char *folder;
};

static void visit(const char *name, void *context)
{
    const struct listing *listing = context;
    char path[PATH_MAX];
    add_file(listing->files,
             path_format(path, "%s%s%s", listing->folder,
                         text_ends_with(listing->folder, "/") ? "" : "/", name),
             true);
}

/* rank2 comes before rank10. */
static int compare_paths(const void *left, const void *right)
{
    const char *a = ((const struct trace_file *)left)->path,
               *b = ((const struct trace_file *)right)->path;
    for (uint64_t ours, theirs; *a && (*a == *b || (is_digit(*a) && is_digit(*b)));) {
        if (!is_digit(*a) || !scan_unsigned(&a, &ours) || !scan_unsigned(&b, &theirs))
            a += *a != '\0', b += *b != '\0';
        else if (ours != theirs)
            return COMPARE(ours, theirs);
    }
    return strcmp(a, b);
}

bool trace_files_add(trace_file_list *files, const char *path)
{
    size_t first = files->count;
    if (file_list(path, visit, &(struct listing){files, path}) != 0)
        return add_file(files, path, false);
    if (files->count > first)
        array_sort(files->items + first, files->count - first, sizeof *files->items, compare_paths);
    return files->count > first;
}

static int compare_stamps(const void *left, const void *right)
{
    const struct trace_file *a = left, *b = right;
    return a->stamp != b->stamp ? COMPARE(a->stamp, b->stamp) : compare_paths(a, b);
}

void trace_files_sort(trace_file_list *files)
{
    struct idmap seen = {0};
    size_t kept = 0;
    bool has_stamps = false;
    ARRAY_EACH (file, files) {
        size_t known = idmap_get(&seen, file->inode);
        has_stamps |= file->stamp != 0;
        if (known < kept) {
            files->items[known].stamp = MAX(files->items[known].stamp, file->stamp);
            free(file->path);
        } else {
            idmap_put(&seen, file->inode, kept);
            files->items[kept++] = *file;
        }
    }
    files->count = kept;
    if (has_stamps)
        ARRAY_SORT(files, compare_stamps);
    idmap_free(&seen);
}

bool trace_file_read(const struct trace_file *file, struct trace *trace, struct error *error)
{
    trace->is_foreign = !file->format;
    if (!file->format)
        return file->size ? other_format_refuse(OTHER_NSYS_REP, file->path, error)
                          : error_set(error, "%s is empty", file->path);

    bool is_read = (file->format == FORMAT_NSIGHT ? nsight_trace_read
                                                  : pytorch_trace_read)(file->path, trace, error);
    trace_finish(trace);
    return is_read;
}

void trace_files_free(trace_file_list *files)
{
    ARRAY_EACH (file, files)
        free(file->path);
    ARRAY_FREE(files);
}
