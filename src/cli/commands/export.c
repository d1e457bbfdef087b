/* gpuwhy export */
#include "base/translate.h"
#include "cli/input/conversion.h"
#include "views/export/chrome_trace.h"

enum {
    WRITE_SIZE = 256 << 10
};

struct export
{
    struct exporter exporter;
    struct buffer text;
    struct result_file *file;
};

static bool add_tick(void *context, const struct run_info *info, const struct tick *tick,
                     struct error *error)
{
    struct export *export = context;
    exporter_add(&export->exporter, &export->text, info, tick);
    return export->text.length < WRITE_SIZE ||
           result_file_append(export->file, &export->text, error);
}

static bool convert(struct input *input, struct result_file *file, struct error *error)
{
    struct export export = {.file = file};
    input->visit = add_tick;
    input->context = &export;
    bool is_written = input_explain(input, error);
    if (is_written) {
        const unsigned char *catalogue = translate_use_catalogue(NULL);
        exporter_finish(&export.exporter, &export.text, &input->explained);
        translate_use_catalogue(catalogue);
        is_written = result_file_append(file, &export.text, error);
    }
    exporter_free(&export.exporter);
    buffer_free(&export.text);
    return is_written;
}

static bool run_export(struct invocation *invocation, struct error *error)
{
    return conversion_run(invocation, (struct product){"-trace.json", CHROME_TRACE_MARK}, convert,
                          NULL, error);
}

const struct command export_command = {
    .name = "export",
    .summary = N_("write a recording as a trace for Perfetto"),
    .synopsis = N_("[RECORDING] [OPTION]..."),
    .description =
        N_("Writes a recording and its stalls in the Chrome trace format, which Perfetto opens."),
    .examples = "gpuwhy export train.csv -o trace.json",
    .operands = ONE_RECORDING,
    .common_options = {"output", "run", "gpu"},
    .declare = conversion_declare,
    .run = run_export,
};
