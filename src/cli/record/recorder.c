#include "cli/record/recorder.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/translate.h"
#include "cli/record/destination.h"
#include "cli/system/console.h"
#include "cli/system/owner.h"
#include "recording/paths.h"
#include "views/driver_job_views.h"
#include "views/terminal.h"
#include "views/text/explain_text.h"
#include "views/text/signals_text.h"
#include "views/text/summary_text.h"

bool recorder_open_files(struct recorder *recorder, bool as_monitor, struct error *error)
{
    const struct record_settings *settings = recorder->settings;
    const struct run_info *info = recorder->feed->info;
    struct destination destination = {settings->output, as_monitor,
                                      info->command_line || settings->makes_folder,
                                      settings->limits};
    if (settings->max_size) {
        char folder[PATH_MAX];
        owner_act_as(true);
        recorder->rolling = rolling_open(destination_rolling_folder(&destination, info, folder),
                                         settings->max_size, settings->limits, info, error);
        owner_act_as(false);
        TEXT_COPY(recorder->prefix, recorder->rolling ? rolling_prefix(recorder->rolling) : "");
        return recorder->rolling != NULL;
    }
    recorder->writer = destination_open(&destination, info, recorder->prefix, error);
    if (!recorder->writer)
        recorder->prefix[0] = '\0';
    if (recorder->writer && writer_appends(recorder->writer) && !settings->is_quiet) {
        error_set(error, "%s exists, so this run is added to it", recorder->prefix);
        console_notice(error);
    }
    if (!recorder->writer || !settings->wants_perf ||
        perf_start(&recorder->perf, recorder->prefix, recorder->feed->info, error))
        return recorder->writer != NULL;
    recorder_close_files(recorder, &(struct error){0});
    return false;
}

void recorder_show_notices(const struct recorder *recorder)
{
    ARRAY_EACH (notice, &recorder->feed->info->notices)
        if (!recorder->settings->is_quiet || notice->is_usage)
            console_notice(notice);
}

bool recorder_close_files(struct recorder *recorder, struct error *error)
{
    struct writer *writer = recorder->writer;
    struct rolling *rolling = recorder->rolling;
    recorder->writer = NULL;
    recorder->rolling = NULL;
    if (!perf_stop(&recorder->perf, error))
        console_notice(error);
    if (rolling)
        TEXT_COPY(recorder->prefix, rolling_prefix(rolling));
    owner_act_as(true);
    bool is_closed =
        rolling ? rolling_close(rolling, error) : !writer || writer_close(writer, error);
    owner_act_as(false);
    return is_closed;
}

static void tell_news(struct recorder *recorder)
{
    notice_list news = {0};
    if (recorder->rolling) {
        rolling_take_news(recorder->rolling, &news);
    } else if (recorder->writer) {
        writer_take_news(recorder->writer, &news);
        recorder->has_gaps = writer_has_gaps(recorder->writer);
    }
    ARRAY_EACH (notice, &news) {
        uint64_t hash = text_hash(TEXT_HASH_SEED, notice->english);
        if (hash != recorder->last_news)
            console_notice(notice);
        recorder->last_news = hash;
    }
    ARRAY_FREE(&news);
}

/* Its samples are detail, and often the largest file. */
static void hold_perf_to_limits(struct recorder *recorder)
{
    struct stat data;
    struct error notice;
    if (!recorder->perf.pid || !recorder->writer)
        return;
    if (stat(recorder->perf.data, &data) == 0 && data.st_size > recorder->perf_bytes) {
        writer_count_bytes(recorder->writer, (uint64_t)(data.st_size - recorder->perf_bytes));
        recorder->perf_bytes = data.st_size;
    }
    if (!writer_keeps_detail(recorder->writer) && perf_ask_to_stop(&recorder->perf)) {
        error_set(&notice, "perf is stopped for the rest of the run");
        console_notice(&notice);
    }
}

bool recorder_write(struct recorder *recorder, const struct tick *tick, struct error *error)
{
    hold_perf_to_limits(recorder);
    owner_act_as(true);
    bool is_written = recorder->rolling
                          ? rolling_add(recorder->rolling, tick, error)
                          : !recorder->writer || writer_add(recorder->writer, tick, error);
    owner_act_as(false);
    tell_news(recorder);
    if (is_written || recorder->rolling)
        return is_written;
    struct error ignored;
    recorder_close_files(recorder, &ignored);
    return false;
}

void recorder_keep_account(struct recorder *recorder)
{
    if (!recorder->engine)
        recorder->engine = engine_new((struct explain_options){0});
}

bool recorder_add(struct recorder *recorder, const struct tick *tick, struct error *error)
{
    const struct run_info *info = recorder->feed->info;
    bool can_judge = info->has_table[TABLE_GPU] || info->targets.count > 0;
    if (can_judge && !recorder->settings->is_quiet)
        recorder_keep_account(recorder);
    if (info->signals)
        pthread_mutex_lock(&info->signals->lock);
    engine_add(recorder->engine, info, tick);
    if (info->signals)
        pthread_mutex_unlock(&info->signals->lock);
    summary_add(&recorder->summary, tick);
    return recorder_write(recorder, tick, error);
}

static void append_files(struct buffer *text, const struct recorder *recorder)
{
    buffer_format(text, "\n%s\n", _("files:"));
    for (int file = 0; file < FILE_COUNT; file++) {
        char path[PATH_MAX];
        recording_path(recorder->prefix, file, path);
        if (file < TABLE_COUNT ? !recorder->feed->info->has_table[file] : access(path, F_OK) != 0)
            continue;
        buffer_text(text, "  ");
        terminal_text(text, path);
        buffer_char(text, '\n');
    }
    if (recorder->perf.data[0]) {
        buffer_text(text, "  ");
        terminal_text(text, recorder->perf.data);
        buffer_char(text, '\n');
    }
}

static void append_verdict(struct buffer *text, const struct recorder *recorder)
{
    struct explanation explanation = engine_explain(recorder->engine);
    if (explanation.lacks_named_progress) {
        struct error notice;
        error_usage(&notice, "--progress: there was no probe named '%s'",
                    recorder->feed->info->progress);
        console_notice(&notice);
    }
    buffer_format(text, "\n%s", _("verdict"));
    if (recorder->prefix[0] && !recorder->is_outlived) {
        buffer_format(text, " (%s gpuwhy explain ", _("in full:"));
        terminal_text(text, recorder->prefix);
        buffer_char(text, ')');
    }
    buffer_text(text, ":\n");
    explain_text_verdict(text, &explanation);
    explanation_free(&explanation);
}

struct driver_job_summary {
    struct buffer *text;
    struct driver_jobs_layout layout;
};

static void append_jobs(const struct driver_job_tally *tally, void *context)
{
    const struct driver_job_summary *summary = context;
    if (tally->times_driver_jobs || tally->times_calls)
        buffer_char(summary->text, '\n');
    driver_jobs_table(summary->text, tally, summary->layout);
}

void recorder_finish(struct recorder *recorder, int fd, bool wants_summary)
{
    const struct record_settings *settings = recorder->settings;
    const struct run_info *info = recorder->feed->info;

    struct buffer text = {0};
    summary_finish(&recorder->summary);
    if (wants_summary) {
        summary_text(&text, &recorder->summary, settings->top, clock_own_cpu());
        if (info->signals)
            signals_text(&text, info->signals, settings->top);
    }
    if (!settings->is_quiet) {
        live_end_driver_jobs(recorder->feed);
        live_show_driver_jobs(
            recorder->feed, append_jobs,
            &(struct driver_job_summary){&text, {settings->top, console_columns(fd)}});
    }
    if (wants_summary && recorder->prefix[0])
        append_files(&text, recorder);
    console_write(fd, &text);
    if (info->signals)
        signals_text_warnings(&text, info->signals);
    summary_text_unmatched(&text, &recorder->summary, info);
    console_write(STDERR_FILENO, &text);
    if (recorder->engine && !settings->is_quiet)
        append_verdict(&text, recorder);
    console_write(fd, &text);
    buffer_free(&text);
}

void recorder_free(struct recorder *recorder)
{
    summary_free(&recorder->summary);
    engine_free(recorder->engine);
}
