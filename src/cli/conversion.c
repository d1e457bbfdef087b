#include "cli/conversion.h"

#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/translate.h"
#include "cli/console.h"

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

static bool convert(const struct conversion *conversion, const struct study_request *request,
                    const char *output, struct study *study, struct error *error)
{
    if (request->recordings.count > 1)
        return error_usage(error, "unexpected argument '%s'; see --help",
                           request->recordings.items[1]);
    if (!study_open(study, request->recordings.count ? request->recordings.items[0] : NULL, error))
        return false;

    char beside[PATH_MAX];
    const char *path =
        output ? output : path_format(beside, "%s%s", study->files.prefix, conversion->ending);
    catch_interruptions();
    if (!study_check_output(study, path, error) || !result_file_open(&file, path, error))
        return false;
    if (!conversion->convert(study, &file, error) || !result_file_commit(&file, error)) {
        result_file_abandon(&file);
        return false;
    }
    if (!output) {
        error_set(error, "wrote %s", path);
        console_notice(error);
    }
    return true;
}

int conversion_run(const struct conversion *conversion, const struct invocation *invocation)
{
    static const struct option_spec specs[] = {
        {'o', "output", N_("FILE"),
         N_("the file to write, or - for standard output;\nwithout it, one beside the recording"),
         .offset = 0},
    };
    const char *output = NULL;
    struct study_request request = {0};
    struct error error;
    int exit_code;
    if (study_parse(&request, invocation, (struct option_group){specs, COUNT_OF(specs), &output},
                    conversion->append_help, &exit_code)) {
        struct study study = {.options = request.explain, .wants_all_series = true};
        if (!convert(conversion, &request, output, &study, &error))
            exit_code = console_fail(&error);
        study_close(&study);
    }
    ARRAY_FREE(&request.recordings);
    return exit_code;
}
