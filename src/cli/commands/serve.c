/* gpuwhy serve */

#include "base/clock.h"
#include "base/timed_io.h"
#include "base/translate.h"
#include "cli/record/endpoint.h"
#include "cli/record/recorder.h"
#include "cli/system/console.h"
#include "cli/system/stop_signals.h"
#include "model/signals/tick_signals.h"

struct serve {
    struct record_settings record;
    struct endpoint endpoint;
    struct recorder recorder;
    struct live_state live;
    bool has_more_gpus;
};

static void publish(struct serve *serve, const struct run_info *info, const struct tick *tick)
{
    pthread_mutex_lock(&info->signals->lock);
    const struct recorder *recorder = &serve->recorder;
    serve->live.is_recording_paused = recorder->rolling  ? rolling_is_paused(recorder->rolling)
                                      : recorder->writer ? writer_is_paused(recorder->writer)
                                                         : serve->record.output != NULL;
    live_state_add(&serve->live, info, tick);
    live_state_judge(&serve->live);
    tick_signals_update(info->signals, info, tick);
    live_update_signals(&serve->live, info->signals, clock_own_cpu());
    pthread_mutex_unlock(&info->signals->lock);
}

static bool watch(struct serve *serve, struct error *error)
{
    struct recorder *recorder = &serve->recorder;
    struct feed *feed = recorder->feed;
    recorder_show_notices(recorder);
    if (serve->record.output && !recorder_open_files(recorder, false, error))
        return false;
    /* A disk that hangs pauses the recording, as a full one does. */
    if (serve->record.output)
        timed_io_set_limit(NS_PER_S);
    if (recorder->prefix[0] && !serve->record.is_quiet) {
        error_set(error, "recording to %s", recorder->prefix);
        console_notice(error);
    }
    /* No scrape finds the server without a first tick. */
    for (const struct tick *tick; !serve->has_more_gpus && (tick = feed->next(feed));) {
        publish(serve, feed->info, tick);
        if (tick->starts_run &&
            !endpoint_start(&serve->endpoint,
                            (struct website){feed->info, serve->live.engine, &serve->live},
                            serve->record.is_quiet, error))
            return false;
        /* A full disk must not cost the fleet its metrics. */
        if (!recorder_write(recorder, tick, error))
            console_notice(error);
        serve->has_more_gpus = live_finds_more_gpus(feed, &serve->record.live);
    }
    return recorder_close_files(recorder, error);
}

static bool serve_one_run(struct serve *serve, struct error *error)
{
    serve->has_more_gpus = false;
    serve->live = (struct live_state){.is_public = true};
    serve->recorder = (struct recorder){.settings = &serve->record};
    if (!(serve->recorder.feed = live_open(&serve->record.live, error)))
        return false;
    bool succeeded = watch(serve, error);
    struct error ignored;
    recorder_close_files(&serve->recorder, &ignored);
    endpoint_stop(&serve->endpoint);
    live_state_free(&serve->live);
    serve->recorder.feed->close(serve->recorder.feed);
    return succeeded;
}

/* A run has the same cards from start to end, so new cards begin a new run. */
static bool serve_machine(struct serve *serve, struct error *error)
{
    serve->record.live.gpu.request.steps_aside = true;
    serve->record.live.stop_fd = stop_signals_catch(error);
    bool succeeded = serve->record.live.stop_fd >= 0 && serve_one_run(serve, error);
    while (serve->has_more_gpus)
        succeeded = serve_one_run(serve, error);
    return succeeded;
}

static struct serve state;

static void declare(struct option_list *options)
{
    record_settings_init(&state.record);
    state.record.live.follows_gpus = true;
    state.record.live.stacks = STACKS_FOR_SERVING;
    endpoint_options(options, &state.endpoint);
    record_options(options, &state.record);
    record_driver_job_options(options, &state.record);
}

static bool run_serve(struct invocation *invocation, struct error *error)
{
    bool succeeded =
        record_settings_resolve(&state.record, invocation, error) &&
        record_resolve_driver_jobs(&state.record, invocation, error) &&
        endpoint_resolve(&state.endpoint, error) &&
        (state.endpoint.port_number >= 0 ||
         error_usage(error, "with --listen-port off there is nothing to serve; use record")) &&
        serve_machine(&state, error);
    record_settings_free(&state.record);
    return succeeded;
}

const struct command serve_command = {
    .name = "serve",
    .summary = N_("serve a dashboard and Prometheus metrics"),
    .synopsis = N_("[OPTION]..."),
    .description =
        N_("Watches the whole machine, and serves a dashboard at /, Prometheus metrics at\n"
           "/metrics, /explain, /signals and /health. It records only if --output is given."),
    .examples = "gpuwhy serve\n"
                "gpuwhy serve --listen-host 0.0.0.0 -o /var/lib/gpuwhy --max-size 1G",
    .variables = endpoint_variables,
    .common_options = {"listen-host", "listen-port", "listen-token-file", "output", "max-size"},
    .declare = declare,
    .run = run_serve,
};
