#include "cli/input/conversion.h"

#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/translate.h"
#include "cli/input/job_input.h"
#include "cli/system/console.h"

static struct settings {
    const char *output;
    struct input_options input;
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

static bool begin_file(const char *prefix, struct product product, char beside[PATH_MAX],
                       struct error *error)
{
    catch_interruptions();
    return result_file_open(&file,
                            settings.output ? settings.output
                                            : path_format(beside, "%s%s", prefix, product.ending),
                            (struct result_kind){product.mark, settings.output != NULL}, error);
}

static bool end_file(bool is_converted, const char *beside, struct error *error)
{
    if (!is_converted || !result_file_commit(&file, error)) {
        result_file_abandon(&file);
        return false;
    }
    if (!settings.output) {
        error_set(error, "wrote %s", beside);
        console_notice(error);
    }
    return true;
}

/* The result lies beside a folder, or beside a file and without its endings. */
static const char *prefix_of_traces(const char *name, char prefix[PATH_MAX])
{
    static const char *const endings[] = {"/", ".gz", ".json", ".sqlite"};
    text_copy(prefix, PATH_MAX, name);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        prefix[strlen(prefix) - (text_ends_with(prefix, endings[i]) ? strlen(endings[i]) : 0)] =
            '\0';
    return !path_last_part(prefix)[strspn(path_last_part(prefix), ".")]
               ? path_format(prefix, "%s%straces", name, text_ends_with(name, "/") ? "" : "/")
               : prefix;
}

void conversion_declare(struct option_list *options)
{
    static const struct option_spec specs[] = {
        {'o', "output", N_("FILE"),
         N_("the file to write, or - for standard output;\nwithout it, one beside the recording"),
         .offset = offsetof(struct settings, output)},
    };
    OPTIONS_ADD(options, specs, &settings);
    input_options(options, &settings.input);
}

bool conversion_run(const struct invocation *invocation, struct product product, converter *convert,
                    trace_converter *convert_traces, struct error *error)
{
    const word_list *names = &invocation->words;
    struct job_input job = {.options = settings.input};
    struct input input = {.options = settings.input, .wants_all_series = true};
    struct trace_input traces = {.options = settings.input};
    char prefix[PATH_MAX], beside[PATH_MAX];
    bool is_written =
        convert_traces && trace_input_find(&traces, names->items, names->count)
            ? begin_file(prefix_of_traces(*names->items, prefix), product, beside, error) &&
                  end_file(convert_traces(&traces, &file, error), beside, error)
            : job_input_choose(&job, names, error) && job_input_open_culprit(&job, &input, error) &&
                  begin_file(input.files.prefix, product, beside, error) &&
                  end_file(convert(&input, &file, error), beside, error);
    trace_input_close(&traces);
    input_close(&input);
    job_input_close(&job);
    return is_written;
}
