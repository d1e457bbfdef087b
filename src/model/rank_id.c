#include "model/rank_id.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "base/platform.h"
#include "base/scan.h"
#include "base/text.h"
#include "model/shells.h"

/* Where launchers are nested, the inner one comes first. */
static const struct convention {
    enum launcher launcher;
    const char *number, *count, *local_number, *local_counts[2];
    const char *job[3]; /* not MASTER_ADDR, which the first host may know as localhost */
} conventions[] = {
    {LAUNCHER_TORCH,
     "RANK",
     "WORLD_SIZE",
     "LOCAL_RANK",
     {"LOCAL_WORLD_SIZE", "LOCAL_SIZE"},
     {"SLURM_JOB_ID", "TORCHELASTIC_RUN_ID", "MASTER_PORT"}},
    {LAUNCHER_MPI,
     "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_RANK",
     {"OMPI_COMM_WORLD_LOCAL_SIZE", ""},
     {"SLURM_JOB_ID", "PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}},
    {LAUNCHER_MPI,
     "PMI_RANK",
     "PMI_SIZE",
     "MPI_LOCALRANKID",
     {"MPI_LOCALNRANKS", ""},
     {"SLURM_JOB_ID", "SLURM_STEP_ID", "PMI_JOBID"}},
    {LAUNCHER_SLURM,
     "SLURM_PROCID",
     "SLURM_NTASKS",
     "SLURM_LOCALID",
     {"", ""},
     {"SLURM_JOB_ID", "SLURM_STEP_ID", ""}},
    {LAUNCHER_MPI, "PMIX_RANK", "", "", {"", ""}, {"SLURM_JOB_ID", "PMIX_NAMESPACE", ""}},
};

const char *launcher_name(enum launcher launcher)
{
    return (const char *[]){NULL, "torch", "mpi", "slurm"}[launcher];
}

/* The variables end with NULL. */
static const char *value_of(char *const *variables, const char *name)
{
    size_t length = strlen(name);
    for (; length > 0 && *variables; variables++)
        if (strncmp(*variables, name, length) == 0 && (*variables)[length] == '=')
            return *variables + length + 1;
    return "";
}

static int number_of(char *const *variables, const char *name, int otherwise)
{
    uint64_t number;
    return parse_unsigned(value_of(variables, name), &number) && number <= INT_MAX ? (int)number
                                                                                   : otherwise;
}

static uint64_t hash_of(char *const *variables, const char *const *names, size_t count, int ranks)
{
    uint64_t hash = TEXT_HASH_SEED + (uint64_t)ranks;
    for (size_t i = 0; i < count; i++)
        hash = text_hash(text_hash(hash, value_of(variables, names[i])), "/");
    return hash;
}

/* Slurm gives the script of sbatch the variables of a first task, but no step. */
static bool is_batch_script(char *const *variables)
{
    return strcmp(value_of(variables, "ENVIRONMENT"), "BATCH") == 0 &&
           !*value_of(variables, "SLURM_STEP_ID");
}

static struct rank_id identify(char *const *variables)
{
    for (const struct convention *its = conventions; its < conventions + COUNT_OF(conventions);
         its++) {
        struct rank_id id = {
            its->launcher, number_of(variables, its->number, -1),
            number_of(variables, its->count, 0), number_of(variables, its->local_number, -1),
            .local_count = number_of(variables, its->local_counts[0],
                                     number_of(variables, its->local_counts[1], 0))};
        if (id.number < 0 || (id.count == 1 && id.number == 0) ||
            (id.launcher == LAUNCHER_SLURM && is_batch_script(variables)))
            continue;
        /* Not the count of restarts, nor always Slurm's step: those may differ between hosts. */
        uint64_t hash = hash_of(variables, its->job, COUNT_OF(its->job), id.count);
        snprintf(id.job, sizeof id.job, "%08" PRIx64, hash >> 32);
        snprintf(id.launch, sizeof id.launch, "%016" PRIx64, hash);
        return id;
    }
    return (struct rank_id){0};
}

struct rank_id rank_id_of_self(void)
{
    return identify(platform_environment());
}

/* Not by file_read(), whose observer would put the process's secrets into a capture. */
struct rank_id rank_id_read(const char *folder)
{
    char path[PATH_MAX], *variable = NULL;
    size_t size = 0;
    ARRAY(char *) variables = {0};
    FILE *file = fopen(path_format(path, "%s/environ", folder), "re");
    while (file && getdelim(&variable, &size, '\0', file) > 0 && ARRAY_ADD(&variables, variable)) {
        variable = NULL;
        size = 0;
    }
    free(variable);
    if (file)
        fclose(file);
    struct rank_id id = ARRAY_PUSH(&variables) ? identify(variables.items) : (struct rank_id){0};
    ARRAY_EACH (kept, &variables)
        free(*kept);
    ARRAY_FREE(&variables);
    return id;
}

bool rank_ids_are_same(const struct rank_id *a, const struct rank_id *b)
{
    return a->launcher == b->launcher && a->number == b->number && strcmp(a->job, b->job) == 0;
}

void rank_id_describe(const struct rank_id *id, struct tick_event *event)
{
    event_set_text(event, "launcher", launcher_name(id->launcher));
    event_set_text(event, "job", id->job);
    event_set_number(event, "rank", id->number);
    if (id->count)
        event_set_number(event, "world_size", id->count);
    if (id->local_number >= 0)
        event_set_number(event, "local_rank", id->local_number);
    if (id->local_count)
        event_set_number(event, "local_size", id->local_count);
}

static int count_in(const struct tick_event *event, const char *key)
{
    int64_t number = event_get(event, key).number;
    return (int)CLAMP(number, 0, INT_MAX);
}

struct rank_id rank_id_of_event(const struct tick_event *event)
{
    const char *name = event_get(event, "launcher").text, *job = event_get(event, "job").text;
    struct rank_id id = {LAUNCHER_TORCH, count_in(event, "rank"), count_in(event, "world_size"),
                         event_has(event, "local_rank") ? count_in(event, "local_rank") : -1,
                         .local_count = count_in(event, "local_size")};
    for (enum launcher launcher = 1; name && launcher < LAUNCHER_COUNT; launcher++)
        id.launcher = strcmp(name, launcher_name(launcher)) == 0 ? launcher : id.launcher;
    TEXT_COPY(id.job, job ? job : "");
    return id;
}

bool program_is_wrapper(const char *name)
{
    static const char *const wrappers[] = {
        "srun",     "slurmstepd", "slurm_script", "mpirun", "mpiexec", "orted",   "prted",
        "torchrun", "pt_elastic", "gpuwhy",       "nsys",   "time",    "timeout", "tee",
        "sleep",    "tail",       "tini",         "uv",     "sudo",    "sshd",
    };
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        if (strcmp(name, wrappers[i]) == 0)
            return true;
    return program_is_shell(name) || text_ends_with(name, ".sh");
}
