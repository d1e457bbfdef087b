#include "cli/record/launcher.h"

#include <ctype.h>

#include "base/file.h"
#include "recording/paths.h"

static int keeper_of(const char *path, int rank_count)
{
    const char *end = path + strlen(path);
    while (end > path && !isdigit((unsigned char)end[-1]))
        end--;
    const char *start = end;
    while (start > path && isdigit((unsigned char)start[-1]))
        start--;
    long number = end > start && end - start < 10 ? strtol(start, NULL, 10) : 0;
    return number < rank_count || !rank_count ? (int)number : 0;
}

const char *launcher_own_path(const struct rank_id *rank, const char *path, char own[PATH_MAX])
{
    if (!path || !rank->launch[0] || strcmp(path, "-") == 0 || output_is_device(path) ||
        rank->number == keeper_of(path, rank->count))
        return path;
    const char *dot = strrchr(path_last_part(path), '.');
    const char *ending = dot ? dot : path + strlen(path);
    return path_format(own, "%.*s-" RANK_STEM "%d%s", (int)(ending - path), path, rank->number,
                       ending);
}
