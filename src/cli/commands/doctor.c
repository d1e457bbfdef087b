/* gpuwhy doctor */
#include "base/translate.h"
#include "cli/command.h"
#include "cli/environment.h"
#include "cli/perf/perf.h"
#include "cli/system/console.h"
#include "cli/system/privilege.h"
#include "cli/system/result_file.h"
#include "sources/capture.h"
#include "sources/gpu/checkup.h"
#include "sources/host/checkup.h"
#include "views/json/doctor_json.h"
#include "views/text/doctor_text.h"

static struct settings {
    bool wants_json;
    const char *capture;
} settings;

static bool save_capture(const char *folder, struct buffer *report, struct error *error)
{
    size_t count;
    bool is_saved = capture_finish(folder, report, &count, error);
    if (is_saved) {
        error_set(error, "%zu files are in %s; replay them with --sysfs %s/sys --procfs %s/proc",
                  count, folder, folder, folder);
        console_notice(error);
    }
    return is_saved;
}

static bool run_doctor(struct invocation *invocation, struct error *error)
{
    const struct roots *roots = &invocation->roots;
    if (!command_check_roots(invocation, error))
        return false;
    if (settings.capture && !capture_begin(settings.capture, roots, error))
        return false;
    struct checkup checkup = {0};
    gpu_checkup(&checkup, roots, environment_allows_grbm());
    host_checkup(&checkup, roots);
    perf_checkup(&checkup);

    struct buffer text = {0}, report = {0};
    /* Before the fixes get the program's path, which may have the user's name. */
    doctor_json(&report, &checkup, true);
    ARRAY_EACH (check, &checkup.checks)
        privilege_spell_out(check->fix, sizeof check->fix);
    if (settings.wants_json)
        doctor_json(&text, &checkup, false);
    else
        doctor_text(&text, &checkup);
    bool succeeded = result_print(&text, error) &&
                     (!settings.capture || save_capture(settings.capture, &report, error));
    buffer_free(&report);
    buffer_free(&text);
    checkup_free(&checkup);
    return succeeded;
}

static void declare(struct option_list *options)
{
    static const struct option_spec specs[] = {
        {0, "json", NULL, N_("print one JSON document"),
         .offset = offsetof(struct settings, wants_json)},
        {0, "capture", N_("DIR"),
         N_("also copy what was read to a new folder, for a bug\nreport, without serials or "
            "users' names"),
         .offset = offsetof(struct settings, capture)},
    };
    OPTIONS_ADD(options, specs, &settings);
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = N_("say what works here, and how to get the rest"),
    .synopsis = N_("[OPTION]..."),
    .description = N_("Tries every source, and says what it gives, what it costs, why the rest is\n"
                      "absent and what would mend that. A GPU that is asleep is left so."),
    .examples = "gpuwhy doctor --capture report\n"
                "gpuwhy doctor --sysfs report/sys --procfs report/proc",
    .common_options = {"json", "capture"},
    .declare = declare,
    .run = run_doctor,
};
