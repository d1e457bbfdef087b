#include "recording/read/locate.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "recording/format.h"
#include "recording/read/csv_reader.h"

#define GZIP_ENDING ".gz"

static bool cut_ending(char *text, const char *ending)
{
    bool has_it = text_ends_with(text, ending);
    text[strlen(text) - (has_it ? strlen(ending) : 0)] = '\0';
    return has_it;
}

int recording_split_name(const char *name, char prefix[PATH_MAX])
{
    char ending[PATH_MAX];
    text_copy(prefix, PATH_MAX, name);
    cut_ending(prefix, GZIP_ENDING);
    for (int file = FILE_COUNT - 1; file >= 0; file--)
        if (cut_ending(prefix, recording_path("", file, ending)))
            return file;
    text_copy(prefix, PATH_MAX, name);
    return -1;
}

/* One that may not be read counts, so that opening it says why. */
static bool is_there(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 || errno == EACCES;
}

/* Takes each file with the first ending that it has. */
static bool gather(struct recording_files *files, const char *ending, const char *other_ending)
{
    bool any_found = false;
    for (int file = 0; file < FILE_COUNT; file++) {
        char plain[PATH_MAX], *path = files->paths[file];
        recording_path(files->prefix, file, plain);
        if (!is_there(path_format(path, "%s%s", plain, ending)) &&
            !is_there(path_format(path, "%s%s", plain, other_ending)))
            *path = '\0';
        any_found |= *path != '\0';
    }
    return any_found;
}

static bool is_there_twice(const char *prefix, int file)
{
    char plain[PATH_MAX], packed[PATH_MAX];
    return is_there(recording_path(prefix, file, plain)) &&
           is_there(path_format(packed, "%s" GZIP_ENDING, plain));
}

/* Then a run was packed, and its name used again. One file alone may have been looked at. */
static bool has_both_forms(const char *prefix)
{
    return is_there_twice(prefix, FILE_EVENTS) &&
           (is_there_twice(prefix, TABLE_SYSTEM) || is_there_twice(prefix, TABLE_GPU));
}

bool recording_gather(struct recording_files *files)
{
    return gather(files, "", has_both_forms(files->prefix) ? "" : GZIP_ENDING);
}

static bool locate_by_file(const char *name, struct recording_files *files)
{
    int file = recording_split_name(name, files->prefix);
    enum table_id table = file >= TABLE_COUNT ? TABLE_COUNT : csv_reader_identify(name);
    /* `-o run-disk.csv` gives a GPU file whose name ends as another table's does. */
    if (file > TABLE_GPU && table == TABLE_GPU && text_ends_with(name, ".csv") &&
        recording_gather(files) && !files->paths[TABLE_GPU][0])
        text_copy_span(files->prefix, PATH_MAX, name, strlen(name) - strlen(".csv"));
    else if (file < 0 || (table != TABLE_COUNT && (int)table != file && file == TABLE_GPU) ||
             (file == TABLE_GPU && table == TABLE_COUNT && text_ends_with(name, GZIP_ENDING))) {
        /* A file that was renamed stands alone, as does another tool's beside an unpacked one. */
        memset(files->paths, 0, sizeof files->paths);
        TEXT_COPY(files->paths[table == TABLE_COUNT ? TABLE_GPU : table], name);
        return true;
    }
    if (text_ends_with(name, GZIP_ENDING))
        return gather(files, GZIP_ENDING, has_both_forms(files->prefix) ? GZIP_ENDING : "");
    return recording_gather(files);
}

bool recording_locate(const char *name, struct recording_files *files)
{
    struct stat status;
    bool is_file = stat(name, &status) == 0 && !S_ISDIR(status.st_mode);
    files->is_rolling = false;
    TEXT_COPY(files->prefix, name);
    if (is_file &&
        (cut_ending(files->prefix, "-perf.data") || cut_ending(files->prefix, "-perf.log"))) {
        recording_gather(files);
        return true;
    }
    if (is_file && !(recording_split_name(name, files->prefix) < 0 && recording_gather(files)))
        return locate_by_file(name, files);
    TEXT_COPY(files->prefix, name);
    return recording_gather(files) ||
           (recording_split_name(name, files->prefix) >= 0 && recording_gather(files));
}

bool recording_has_file(const char *path)
{
    static const char *const starts[] = {SIGNALS_FILE_START, "{\"type\":", "PERFILE2"};
    struct line_reader lines;
    struct error ignored;
    char start[16] = "";
    struct stat status;
    if (stat(path, &status) != 0 || status.st_size == 0)
        return false;
    if (csv_reader_identify(path) != TABLE_COUNT)
        return true;
    if (!line_reader_open(&lines, path, 0, &ignored))
        return false;
    line_reader_peek(&lines, start, sizeof start - 1);
    line_reader_close(&lines);
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(start, starts[i]))
            return true;
    return false;
}
