#include "cli/record/launcher.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/scan.h"
#include "base/text.h"
#include "cli/environment.h"
#include "recording/paths.h"

/* Where launchers are nested, the inner one comes first. */
static const char *const rank_variables[][2] = {
    {"RANK", "WORLD_SIZE"},   {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"}, {"SLURM_PROCID", "SLURM_NTASKS"},
    {"PMIX_RANK", ""},
};

/* Each is the same for all the ranks of a launch, where it is set. */
static const char *const launch_variables[] = {
    "SLURM_JOB_ID",   "SLURM_STEP_ID", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT",
    "PMIX_NAMESPACE", "MASTER_PORT",
};

static bool read_number(const char *variable, int *number)
{
    uint64_t value;
    bool is_read = parse_unsigned(environment_or(variable, ""), &value) && value <= INT_MAX;
    *number = is_read ? (int)value : 0;
    return is_read;
}

struct rank launcher_rank(void)
{
    struct rank rank = {0};
    for (size_t i = 0; i < COUNT_OF(rank_variables); i++) {
        if (!read_number(rank_variables[i][0], &rank.number) ||
            (read_number(rank_variables[i][1], &rank.count) && rank.count == 1 && !rank.number))
            continue;
        uint64_t hash = TEXT_HASH_SEED + (uint64_t)rank.count;
        for (size_t j = 0; j < COUNT_OF(launch_variables); j++)
            hash = text_hash(hash, environment_or(launch_variables[j], "-"));
        snprintf(rank.launch, sizeof rank.launch, "%016" PRIx64, hash);
        return rank;
    }
    return (struct rank){0};
}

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

const char *launcher_own_path(const struct rank *rank, const char *path, char own[PATH_MAX])
{
    if (!path || !rank->launch[0] || strcmp(path, "-") == 0 || output_is_device(path) ||
        rank->number == keeper_of(path, rank->count))
        return path;
    const char *dot = strrchr(path_last_part(path), '.');
    const char *ending = dot ? dot : path + strlen(path);
    return path_format(own, "%.*s-" RANK_STEM "%d%s", (int)(ending - path), path, rank->number,
                       ending);
}
