#include "recording/traces/trace_files.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/scan.h"
#include "base/text.h"
#include "recording/foreign/recognition.h"
#include "recording/traces/nsight_trace.h"
#include "recording/traces/pytorch_trace.h"

static bool add_file(trace_file_list *files, const char *path)
{
    struct stat status;
    enum format format = recognise(path).format;
    if (!format_is_trace(format) || stat(path, &status) != 0)
        return false;
    struct trace_file file = {strdup(path), format, status.st_size};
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
    add_file(listing->files, path_format(path, "%s%s%s", listing->folder,
                                         text_ends_with(listing->folder, "/") ? "" : "/", name));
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
        return add_file(files, path);
    if (files->count > first)
        array_sort(files->items + first, files->count - first, sizeof *files->items, compare_paths);
    return files->count > first;
}

bool trace_file_read(const struct trace_file *file, struct trace *trace, struct error *error)
{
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
