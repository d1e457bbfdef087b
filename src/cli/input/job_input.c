#include "cli/input/job_input.h"

#include <sys/stat.h>

#include "analysis/job/flight.h"
#include "analysis/joining.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/system/console.h"
#include "recording/foreign/flight_files.h"

enum {
    LEAST_EPISODES = 8 /* of each recording */
};

/* A pattern such as rank* names each recording once for every file that it has. */
static bool add_once(struct job_input *job, struct idmap *seen, struct chosen chosen,
                     struct error *error)
{
    struct recording_files files;
    struct stat first = {0};
    if (!catalogue_locate(&chosen.found, &files, error))
        return false;
    for (int file = 0; file < FILE_COUNT && !first.st_ino; file++)
        stat(files.paths[file], &first);
    uint64_t key = (uint64_t)first.st_ino ^ (uint64_t)first.st_dev << 40;
    if (idmap_has(seen, key))
        return true;
    if (job->chosen.count == RANK_LIMIT)
        return error_usage(error, "at most %d recordings can be explained together", RANK_LIMIT);
    chosen.found.name = strdup(chosen.found.name);
    if (chosen.found.name && idmap_put(seen, key, 0) && ARRAY_ADD(&job->chosen, chosen))
        return true;
    free(chosen.found.name);
    return error_out_of_memory(error);
}

/* Such a pattern also takes in the report and the trace that were written beside a recording. */
static bool is_made_from_recording(const char *name)
{
    struct recording_files beside;
    TEXT_COPY(beside.prefix, name);
    for (char *dot; (text_ends_with(name, ".html") || text_ends_with(name, ".json")) &&
                    (dot = strrchr(path_last_part(beside.prefix), '.'));) {
        *dot = '\0';
        if (recording_gather(&beside))
            return true;
    }
    return false;
}

static void name_dumps(const char *name, struct error *error)
{
    struct flight_files files = {0};
    if (flight_files_add(&files, name))
        error_set(error,
                  "%s has flight-recorder dumps, which have no timeline; only explain reads them",
                  name);
    flight_files_free(&files);
}

bool job_input_choose(struct job_input *job, const word_list *names, struct error *error)
{
    struct idmap seen = {0};
    bool is_found = true;
    for (size_t i = 0; is_found && i < MAX(names->count, 1); i++) {
        struct choice choice = {0};
        if (names->count > 1 && is_made_from_recording(names->items[i]))
            continue;
        is_found =
            input_choose(names->count ? names->items[i] : NULL, job->options.run, &choice, error);
        if (!is_found && names->count && !error->is_usage)
            name_dumps(names->items[i], error);
        ARRAY_EACH (found, &choice.found.ranks) {
            found->is_widened |= names->count > 1;
            is_found = is_found &&
                       add_once(job, &seen, (struct chosen){*found, choice.appended_run}, error);
        }
        found_run_free(&choice.found);
    }
    idmap_free(&seen);
    return is_found &&
           (job->chosen.count > 0 || error_set(error, "there is no recording %s", names->items[0]));
}

static bool explain_one(const struct chosen *chosen, struct input_options options,
                        struct explained *explained, struct error *error)
{
    struct recording_files files;
    struct input input = {.options = options};
    bool is_read = catalogue_locate(&chosen->found, &files, error) &&
                   input_open_files(&input, &files, chosen->appended_run, error) &&
                   input_explain(&input, error);
    *explained = input.explained;
    explained->info = NULL;
    explained->name = strdup(input.files.prefix);
    input.explained = (struct explained){0};
    input_close(&input);
    return is_read && (explained->name || error_out_of_memory(error));
}

/* Only one host's times can be held against each other. */
static bool warn_unless_side_by_side(const struct explained *before, const struct explained *part)
{
    const struct explanation *a = &before->explanation, *b = &part->explanation;
    const char *host = explanation_host(a, 0), *other = explanation_host(b, 0);
    struct error notice;
    if (!host || !other || strcmp(host, other) != 0 ||
        (a->start_ns <= b->end_ns && b->start_ns <= a->end_ns))
        return false;
    error_set(&notice,
              "%s and %s did not run at the same time, so they are no ranks of one job; did you "
              "mean compare?",
              before->name, part->name);
    console_notice(&notice);
    return true;
}

/* The kernels are the culprit's, or else the first's. */
static void finish(struct job_input *job, struct joining *joining)
{
    job->whole.explanation = joining_finish(joining);
    const struct explained *culprit =
        &job->parts.items[MAX(explanation_culprits_recording(&job->whole.explanation), 0)];
    job->whole.name = strdup(culprit->name ? culprit->name : "");
    ARRAY_EACH (kernel, &culprit->kernels)
        if (ARRAY_ADD(&job->whole.kernels, *kernel))
            job->whole.kernels.items[job->whole.kernels.count - 1].label = strdup(kernel->label);
    ARRAY_EACH (part, &job->parts) {
        job->whole.skipped_lines += part->skipped_lines;
        (void)ARRAY_ADD(&job->whole.part_names, part->name ? part->name : "");
    }
}

bool job_input_explain(struct job_input *job, struct error *error)
{
    struct input_options options = job->options;
    if (job->chosen.count == 1)
        return explain_one(job->chosen.items, options, &job->whole, error);
    struct joining joining = {0};
    options.explain.episode_limit = MAX(EPISODE_LIMIT / job->chosen.count, LEAST_EPISODES);
    options.explain.sites_of_job = sites_new();
    bool is_read =
        (options.explain.sites_of_job && ARRAY_RESERVE(&job->parts, job->chosen.count)) ||
        error_out_of_memory(error);
    bool has_warned = false;
    for (size_t i = 0; is_read && i < job->chosen.count; i++) {
        struct explained *part = ARRAY_PUSH(&job->parts);
        is_read = explain_one(&job->chosen.items[i], options, part, error);
        has_warned = has_warned || (is_read && i > 0 && warn_unless_side_by_side(part - 1, part));
        joining_add(&joining, &part->explanation);
        if (!job->keeps_parts) {
            ARRAY_FREE(&part->explanation.losses);
            ARRAY_FREE(&part->explanation.episodes);
        }
    }
    sites_release(options.explain.sites_of_job);
    if (job->parts.count > 0)
        finish(job, &joining);
    return is_read;
}

bool job_input_open_culprit(struct job_input *job, struct input *input, struct error *error)
{
    struct recording_files files;
    bool is_of_many = job->chosen.count > 1;
    if (is_of_many && !job_input_explain(job, error))
        return false;
    const struct chosen *culprit =
        &job->chosen.items[MAX(explanation_culprits_recording(&job->whole.explanation), 0)];
    if (!catalogue_locate(&culprit->found, &files, error))
        return false;
    if (is_of_many) {
        error_set(error, "the run has %zu recordings, and the details are of this one: %s",
                  job->chosen.count, files.prefix);
        console_notice(error);
    }
    input->whole = is_of_many ? &job->whole : NULL;
    return input_open_files(input, &files, culprit->appended_run, error);
}

bool job_input_dumps(struct job_input *job, const word_list *names, bool *are_dumps,
                     struct error *error)
{
    struct flight_files files = {0};
    flight_dump_list dumps = {0};
    notice_list notices = {0};
    *are_dumps = false;
    ARRAY_EACH (name, names) {
        struct found_run found = {0};
        struct error ignored;
        size_t known = files.list.count;
        /* A folder may have a recording beside them, which says more. */
        if (flight_files_add(&files, *name))
            *are_dumps |= strcmp(files.list.items[known].path, *name) == 0 ||
                          !catalogue_find(*name, true, LATEST_RUN, &found, &ignored);
        found_run_free(&found);
    }
    bool is_read = *are_dumps && flight_files_read(&files, &dumps, &notices, error);
    ARRAY_EACH (notice, &notices)
        console_notice(notice);
    if (is_read)
        job->whole.explanation = flight_explain(&dumps);
    ARRAY_EACH (dump, &dumps)
        flight_dump_free(dump);
    ARRAY_FREE(&dumps);
    ARRAY_FREE(&notices);
    flight_files_free(&files);
    return is_read;
}

void job_input_close(struct job_input *job)
{
    free((char *)job->whole.name);
    explained_free(&job->whole);
    ARRAY_EACH (part, &job->parts) {
        free((char *)part->name);
        explained_free(part);
    }
    ARRAY_EACH (chosen, &job->chosen)
        free(chosen->found.name);
    ARRAY_FREE(&job->parts);
    ARRAY_FREE(&job->chosen);
}
