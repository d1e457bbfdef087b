#include "cli/replay/conversion.h"

#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/translate.h"
#include "cli/replay/job_study.h"
#include "cli/system/console.h"

static struct settings {
    const char *output;
    struct study_options study;
} settings;

static struct result_file file;

static void leave_no_draft(int number)
{
    unlink(file.draft);
    signal(number, SIG_DFL);
    raise(number);
}

static void catch_interruptions(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (signal(numbers[i], leave_no_draft) == SIG_IGN)
            signal(numbers[i], SIG_IGN);
}

static bool write_file(struct study *study, const char *ending, converter *convert,
                       struct error *error)
{
    char beside[PATH_MAX];
    const char *path = settings.output ? settings.output
                                       : path_format(beside, "%s%s", study->files.prefix, ending);
    catch_interruptions();
    if (!result_file_open(&file, path, error))
        return false;
    if (!convert(study, &file, error) || !result_file_commit(&file, error)) {
        result_file_abandon(&file);
        return false;
    }
    if (!settings.output) {
        error_set(error, "wrote %s", path);
        console_notice(error);
    }
    return true;
}

void conversion_declare(struct option_list *options)
{
    static const struct option_spec specs[] = {
        {'o', "output", N_("FILE"),
         N_("the file to write, or - for standard output;\nwithout it, one beside the recording"),
         .offset = offsetof(struct settings, output)},
    };
    OPTIONS_ADD(options, specs, &settings);
    study_options(options, &settings.study);
}

bool conversion_run(const struct invocation *invocation, const char *ending, converter *convert,
                    struct error *error)
{
    struct job_study job = {.options = settings.study};
    struct study study = {.options = settings.study, .wants_all_series = true};
    bool is_written = job_study_choose(&job, &invocation->words, error) &&
                      job_study_open_lead(&job, &study, error) &&
                      write_file(&study, ending, convert, error);
    study_close(&study);
    job_study_close(&job);
    return is_written;
}
