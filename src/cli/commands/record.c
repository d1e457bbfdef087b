/* gpuwhy record */
#include <unistd.h>

#include "base/translate.h"
#include "cli/record/recorder.h"
#include "cli/system/console.h"
#include "cli/system/stop_signals.h"
#include "recording/paths.h"
#include "views/text/record_text.h"

static struct record_settings settings;

static void show_banner(const struct recorder *recorder, struct buffer *text)
{
    char paths[TABLE_COUNT][PATH_MAX];
    const char *names[TABLE_COUNT];
    for (int table = 0; table < TABLE_COUNT; table++)
        names[table] = recording_path(recorder->prefix, table, paths[table]);
    record_text_banner(text, recorder->feed->info, names);
    console_write(STDOUT_FILENO, text);
}

static bool record_feed(struct recorder *recorder, struct error *error)
{
    struct feed *feed = recorder->feed;
    bool is_quiet = recorder->settings->is_quiet;
    struct buffer text = {0};
    recorder_show_notices(recorder);
    if (!is_quiet)
        show_banner(recorder, &text);

    bool is_written = true;
    for (const struct tick *tick; is_written && (tick = feed->next(feed));) {
        is_written = recorder_add(recorder, tick, error);
        if (!is_quiet) {
            record_text_tick(&text, feed->info, tick);
            console_write_if_ready(STDOUT_FILENO, &text);
        }
    }
    buffer_free(&text);
    is_written &= recorder_close_files(recorder, error);
    recorder_finish(recorder, STDOUT_FILENO, !recorder->settings->is_quiet);
    recorder_free(recorder);
    return is_written &&
           (!recorder->has_gaps || error_set(error, "not all samples could be recorded"));
}

static bool record(bool as_monitor, struct error *error)
{
    struct recorder recorder = {.settings = &settings};
    settings.live.stop_fd = stop_signals_catch(error);
    if (settings.live.stop_fd < 0 || !(recorder.feed = live_open(&settings.live, error)))
        return false;
    bool is_written =
        recorder_open_files(&recorder, as_monitor, error) && record_feed(&recorder, error);
    recorder.feed->close(recorder.feed);
    return is_written;
}

static void declare(struct option_list *options)
{
    record_settings_init(&settings);
    record_options(options, &settings);
    record_stack_options(options, &settings);
    record_driver_job_options(options, &settings);
}

static bool run_record(struct invocation *invocation, struct error *error)
{
    bool succeeded = record_settings_resolve(&settings, invocation, error) &&
                     record_resolve_stacks(&settings, invocation, error) &&
                     record_resolve_driver_jobs(&settings, invocation, error) &&
                     record(invocation->is_link, error);
    record_settings_free(&settings);
    return succeeded;
}

static const struct help_entry modes[] = {
    {"all", N_("everything that this machine offers (default)")},
    {"gpu", N_("load, VRAM, temperature, power and clocks: X.csv;\nfans, rails, links "
               "and throttling: X-sensors.csv")},
    {"proc", N_("VRAM by process: X-procs.csv")},
    {"disk", N_("disk traffic and temperature: X-disk.csv")},
    {"sys", N_("CPU, memory and pressure: X-sys.csv;\nwith -f pid:N also X-threads.csv")},
    {0},
};

static const struct help_entry variables[] = {
    {"GPUWHY_LOG_DIR, MONITOR_LOG_DIR",
     N_("the folder for recordings: ~/.local/state/gpuwhy,\nor as monitor ~/.monitor/log")},
    {"GPUWHY_THREADS_MIN_PCT, MONITOR_THREADS_MIN_PCT",
     N_("share of a core that earns a thread its rows (1)")},
    {"GPUWHY_THREADS_HOLD_S, MONITOR_THREADS_HOLD_S",
     N_("seconds that it keeps them once idle (10)")},
    {"GPUWHY_PERF_FREQ, MONITOR_PERF_FREQ", N_("samples a second for --perf (49)")},
    {"GPUWHY_LANG, MONITOR_LANG", N_("en or pt, whatever the locale")},
    {0},
};

const struct command record_command = {
    .name = "record",
    .link_name = "monitor",
    .summary = N_("write GPUs, disks, the CPU and threads to CSV files"),
    .synopsis = N_("[all|gpu|disk|proc|sys] [OPTION]..."),
    .description =
        N_("Records GPUs, their processes, disks, the CPU and a program's threads to CSV,\n"
           "all on one clock. A value that was not measured is empty, never zero."),
    .examples = "gpuwhy record -d 300\n"
                "gpuwhy record -f pid:4242 -o game.csv\n"
                "gpuwhy record disk -D nvme0n1 -i 1000",
    .modes = modes,
    .variables = variables,
    .common_options = {"output", "filter", "duration", "interval", "gpu"},
    .declare = declare,
    .run = run_record,
};
