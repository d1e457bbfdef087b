#include "views/json/live_json.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/redact.h"
#include "base/text.h"
#include "base/translate.h"
#include "model/row_json.h"
#include "views/advice.h"
#include "views/process_words.h"
#include "views/report/account_html.h"
#include "views/why_words.h"

enum {
    DASHBOARD_TICKS = 240,
    DASHBOARD_PROCESS_LIMIT = 512,
};

static const char *const tone_names[] = {"plain", "absent", "good", "warning", "bad"};

/* Of the machine, if `gpu` is NULL. */
static void append_why(struct buffer *out, const struct live_state *live,
                       const struct live_gpu *gpu)
{
    static const struct finding fault = {.seconds = 1, .root_cause = CAUSE_GPU_LOST};
    const struct why *why = gpu ? &gpu->why : live_worst(live);
    const struct finding *finding = &why->finding,
                         *advised = finding->seconds > 0 ? finding : &why->last_stall;
    struct buffer text = {0};
    json_begin_object(out, "why");
    json_string(out, "state", why_state_name(why->state));
    json_real(out, "gpu_index", live_gpu_of(live, why) ? (double)why->gpu : NAN);
    json_string(out, "cause", finding->seconds > 0 ? cause_name(finding->cause) : NULL);
    json_string(out, "root_cause", finding->seconds > 0 ? cause_name(finding->root_cause) : NULL);
    enum tone tone = gpu ? why_words(&text, live, why) : why_of_machine(&text, live);
    json_string(out, "tone", tone_names[tone]);
    json_string(out, "text", buffer_string(&text));
    buffer_clear(&text);
    why_brief(&text, live, why);
    json_string(out, "brief", buffer_string(&text));
    if (advised->seconds <= 0 && live_gpu_worst_fault(live_gpu_of(live, why)) <= FAULT_ECC_RISING)
        advised = &fault;
    json_string(out, "advice",
                advised->seconds > 0 && tone >= TONE_WARNING ? advice_for(advised) : NULL);
    json_end_object(out);
    buffer_free(&text);
}

/* Also frees it. */
static void append_panel(struct buffer *out, const char *key, struct panel *panel)
{
    json_begin_object(out, key);
    json_string(out, "title", panel->title);
    json_begin_array(out, "readouts");
    ARRAY_EACH (readout, &panel->readouts) {
        json_begin_object(out, NULL);
        json_string(out, "label", readout->label);
        json_string(out, "text", readout->text);
        json_string(out, "tag", readout->tag);
        json_string(out, "source", readout->source);
        json_string(out, "tone", tone_names[readout->tone]);
        if (readout->share >= 0)
            json_fixed(out, "share", readout->share, -3);
        json_end_object(out);
    }
    json_end_array(out);
    json_end_object(out);
    ARRAY_FREE(&panel->readouts);
}

static int64_t ticks_shown(const struct live_state *live)
{
    return MIN(live->tick_count, DASHBOARD_TICKS);
}

static void append_chart(struct buffer *out, const struct live_state *live,
                         const struct point *history, enum trend trend, const char *title,
                         const char *unit, const struct origin *origin)
{
    struct buffer source = {0};
    words_origin(&source, origin);
    json_begin_object(out, NULL);
    json_string(out, "title", title);
    json_string(out, "unit", unit);
    json_string(out, "source", origin ? buffer_string(&source) : "n/a");
    json_begin_array(out, "values");
    for (int64_t age = ticks_shown(live) - 1; age >= 0; age--)
        json_fixed(out, NULL, history[live_slot(live, age)].values[trend], -1);
    json_end_array(out);
    json_end_object(out);
    buffer_free(&source);
}

static void append_stalls(struct buffer *out, const struct live_state *live, const struct why *why,
                          bool is_public)
{
    const struct finding *stalls[STALLS_RECALLED];
    struct buffer text = {0};
    char timestamp[TIMESTAMP_SIZE];
    json_begin_array(out, "stalls");
    for (size_t i = 0, count = why_recall_stalls(why, live->engine, stalls); i < count; i++) {
        struct finding stall = *stalls[i];
        code_profile_focus(&stall.code);
        if (is_public)
            finding_forget_targets(&stall);
        json_begin_object(out, NULL);
        json_fixed(out, "from", (double)(stall.start_ns - live_time_ns(live)) / NS_PER_S, -3);
        json_fixed(out, "to", (double)(stall.end_ns - live_time_ns(live)) / NS_PER_S, -3);
        json_string(out, "cause", cause_name(stall.root_cause));
        clock_format_local(stall.start_ns, timestamp);
        buffer_clear(&text);
        buffer_format(&text, _("%.8s, for "), timestamp + TIME_OF_DAY);
        words_seconds(&text, stall.seconds);
        json_string(out, "when", buffer_string(&text));
        buffer_clear(&text);
        why_finding(&text, live, &stall);
        json_string(out, "text", buffer_string(&text));
        json_end_object(out);
    }
    json_end_array(out);
    buffer_free(&text);
}

/* As markup, which the report has too. */
static void append_account(struct buffer *out, const struct live_state *live)
{
    struct buffer markup = {0}, length = {0};
    struct page page = {.out = &markup};
    struct explained explained = {.name = "", .explanation = live->recent.explanation};
    const struct why *why = live_worst(live);
    if (explained.explanation.gpus_in_play > 0) {
        words_seconds(&length, explained.explanation.duration_s);
        buffer_format(&page.words, _("Where the GPU time of the last %s went"),
                      buffer_string(&length));
        html_words(&page, "h2");
        html_account_bar(&page, &explained.explanation);
        html_losses(&page, &explained, why->finding.seconds > 0 ? advice_for(&why->finding) : NULL);
    }
    json_string(out, "account", buffer_string(&markup));
    buffer_free(&page.words);
    buffer_free(&markup);
    buffer_free(&length);
}

static void append_gpu_drawings(struct buffer *out, const struct live_state *live,
                                const struct live_gpu *gpu, bool is_public)
{
    const struct origin *const *origins = gpu->device.origins;
    struct panel panels[PANEL_HOST] = {0};
    panels_of_gpu(panels, live, gpu);
    json_begin_array(out, "panels");
    for (int id = 0; id < PANEL_HOST; id++)
        append_panel(out, NULL, &panels[id]);
    json_end_array(out);
    json_begin_array(out, "charts");
    append_chart(out, live, gpu->history, TREND_LOAD, _("GPU busy"), "%", origins[GPU_UTIL]);
    append_chart(out, live, gpu->history, TREND_MEMORY_ACTIVITY, _("memory bus"), "%",
                 origins[GPU_MEM_UTIL]);
    append_chart(out, live, gpu->history, TREND_VRAM, _("VRAM used"), "%",
                 origins[GPU_VRAM_USED_PCT]);
    append_chart(out, live, gpu->history, TREND_POWER, _("power"), "W", origins[GPU_POWER]);
    json_end_array(out);
    append_stalls(out, live, &gpu->why, is_public);
}

static void append_host_drawings(struct buffer *out, const struct live_state *live, bool is_public)
{
    struct panel panel = {0};
    panel_of_host(&panel, live);
    append_panel(out, "host_panel", &panel);
    panel_of_driver_jobs(&panel, live);
    append_panel(out, "job_panel", &panel);
    panel_of_probes(&panel, live);
    append_panel(out, "probe_panel", &panel);
    json_begin_array(out, "charts");
    append_chart(out, live, live->host_history, TREND_LOAD, _("CPU"), "%",
                 &(struct origin){"/proc/stat", KIND_INTERVAL, 0, 0});
    json_end_array(out);
    append_stalls(out, live, &live->progress, is_public);
    append_account(out, live);
    json_boolean(out, "is_public", is_public);
    json_begin_array(out, "seconds");
    for (int64_t age = ticks_shown(live) - 1; age >= 0; age--)
        json_fixed(out, NULL,
                   (double)(live->times_ns[live_slot(live, age)] - live_time_ns(live)) / NS_PER_S,
                   -3);
    json_end_array(out);
}

static void append_doing(struct buffer *out, const struct live_thread *thread)
{
    struct buffer words = {0};
    if (thread)
        words_waits(&words, thread);
    json_string(out, "doing", text_or_null(buffer_string(&words)));
    buffer_free(&words);
}

static void append_processes(struct buffer *out, const struct live_state *live, size_t limit)
{
    json_begin_array(out, "processes");
    ARRAY_EACH (row, &live->processes) {
        if ((size_t)(row - live->processes.items) == limit)
            break;
        json_begin_object(out, NULL);
        row_json_members(out, TABLE_PROCESSES, row);
        json_string(out, "title", process_name_of(live, row));
        json_string(out, "script", text_or_null(row->script));
        append_doing(out, live_thread(live, row->pid));
        json_end_object(out);
    }
    json_end_array(out);
    json_begin_array(out, "threads");
    ARRAY_EACH (thread, &live->threads) {
        json_begin_object(out, NULL);
        json_integer(out, "pid", thread->pid);
        json_integer(out, "tid", thread->tid);
        json_string(out, "thread_name", thread->name);
        json_string(out, "state", text_or_null((char[]){thread->state, '\0'}));
        value_json(out, "cpu_pct", thread->cpu_pct, -1);
        value_json(out, "queued_pct", thread->queued_pct, -1);
        json_string(out, "waits", text_or_null(thread->waits));
        append_doing(out, thread);
        json_string(out, "wchan", text_or_null(thread->wchan));
        json_end_object(out);
    }
    json_end_array(out);
}

static void append_host(struct buffer *out, const struct live_state *live)
{
    json_begin_object(out, "system");
    row_json_members(out, TABLE_SYSTEM, &live->system);
    json_end_object(out);
    json_begin_array(out, "disks");
    ARRAY_EACH (disk, &live->disks) {
        struct disk_row row = disk->row;
        row.device = disk->name;
        json_begin_object(out, NULL);
        row_json_members(out, TABLE_DISK, &row);
        json_end_object(out);
    }
    json_end_array(out);
}

static void append_probes(struct buffer *out, const struct live_state *live)
{
    const char *profile = NULL;
    json_begin_array(out, "probes");
    ARRAY_EACH (line, &live->probes.lines) {
        profile = line->is_frame ? profile : line->name;
        json_begin_object(out, NULL);
        json_string(out, "name", profile);
        json_string(out, "frame", line->is_frame ? line->name : NULL);
        json_string(out, "type", series_type_name(line->type));
        value_json(out, "pid", line->pid ? measured(line->pid) : absent(ABSENT_UNSUPPORTED), 0);
        value_json(out, "value", line->amount, -6);
        value_json(out, "per_second", line->rate, -3);
        value_json(out, "p50", line->p50, -6);
        value_json(out, "p99", line->p99, -6);
        json_end_object(out);
    }
    json_end_array(out);
}

static void append_jobs(struct buffer *out, const struct live_state *live)
{
    json_begin_array(out, "jobs");
    ARRAY_EACH (line, &live->driver_jobs.lines) {
        struct driver_job_row sum = line->sum;
        sum.state = line->is_of_calls ? DRIVER_JOB_ROW_CALL : DRIVER_JOB_ROW_DONE;
        json_begin_object(out, NULL);
        row_json_members(out, TABLE_JOBS, &sum);
        json_fixed(out, "open_ms", line->open_ms, -3);
        json_end_object(out);
    }
    json_end_array(out);
}

static void append_when_and_where(struct buffer *out, const struct live_state *live)
{
    static const char *const names[] = {"time_ns", "timestamp", "host", "interval_ms"};
    char timestamp[TIMESTAMP_SIZE];
    if (live->tick_count == 0) {
        for (size_t i = 0; i < COUNT_OF(names); i++)
            json_null(out, names[i]);
        return;
    }
    clock_format_local(live_clock_ns(live), timestamp);
    json_integer(out, "time_ns", live_clock_ns(live));
    json_string(out, "timestamp", timestamp);
    json_string(out, "host", text_or_null(live->host));
    json_integer(out, "interval_ms", live->interval_ns / NS_PER_MS);
}

static void append_state(struct buffer *out, const struct live_state *live, bool is_drawn,
                         bool is_public)
{
    json_begin_object(out, NULL);
    append_when_and_where(out, live);
    append_why(out, live, NULL);
    json_begin_array(out, "gpus");
    ARRAY_EACH (gpu, &live->gpus) {
        json_begin_object(out, NULL);
        gpu_json_members(out, &(*gpu)->row, is_drawn ? &(sensor_list){0} : &live->sensors);
        append_why(out, live, *gpu);
        if (is_drawn)
            append_gpu_drawings(out, live, *gpu, is_public);
        json_end_object(out);
    }
    json_end_array(out);
    append_processes(out, live, is_drawn ? DASHBOARD_PROCESS_LIMIT : SIZE_MAX);
    if (is_drawn) {
        append_host_drawings(out, live, is_public);
    } else {
        append_host(out, live);
        append_probes(out, live);
        if (live->driver_jobs.are_timed)
            append_jobs(out, live);
    }
    json_begin_array(out, "notices");
    ARRAY_EACH (notice, &live->notices)
        if (!is_public || !strchr(notice->english, '/'))
            json_string(out, NULL, is_drawn ? notice->message : notice->english);
    json_end_array(out);
    json_end_object(out);
    buffer_char(out, '\n');
}

void live_json(struct buffer *out, const struct live_state *live)
{
    append_state(out, live, false, false);
}

/* Other users get a copy without scripts, cgroups and paths, whose findings have no code. */
static void append_public_state(struct buffer *out, const struct live_state *live)
{
    struct live_state *copy = malloc(sizeof *copy);
    struct live_gpu *gpus = calloc(live->gpus.count + 1, sizeof *gpus), *pointers[GPU_LIMIT];
    out->failed |= !copy || !gpus;
    if (copy && gpus) {
        *copy = *live;
        memset(&copy->processes, 0, sizeof copy->processes);
        ARRAY_COPY(&copy->processes, &live->processes);
        ARRAY_EACH (row, &copy->processes)
            *row->script = *row->cgroup = '\0';
        copy->gpus.items = pointers;
        copy->gpus.count = MIN(live->gpus.count, GPU_LIMIT);
        for (size_t i = 0; i < copy->gpus.count; i++) {
            *(pointers[i] = &gpus[i]) = *live->gpus.items[i];
            why_forget_targets(&gpus[i].why);
        }
        why_forget_targets(&copy->progress);
        loss_list *losses = &copy->recent.explanation.losses;
        *losses = (loss_list){0};
        ARRAY_COPY(losses, &live->recent.explanation.losses);
        ARRAY_EACH (loss, losses)
            finding_forget_targets(&loss->finding);
        memset(&copy->probes.lines, 0, sizeof copy->probes.lines);
        ARRAY_COPY(&copy->probes.lines, &live->probes.lines);
        ARRAY_EACH (line, &copy->probes.lines)
            redact_path(line->name, sizeof line->name);
        memset(&copy->threads, 0, sizeof copy->threads);
        ARRAY_COPY(&copy->threads, &live->threads);
        ARRAY_EACH (thread, &copy->threads)
            redact_path(thread->name, sizeof thread->name);
        append_state(out, copy, true, true);
        ARRAY_FREE(&copy->threads);
        ARRAY_FREE(&copy->probes.lines);
        ARRAY_FREE(losses);
        ARRAY_FREE(&copy->processes);
    }
    free(gpus);
    free(copy);
}

void live_json_for_dashboard(struct buffer *out, const struct live_state *live, bool is_public)
{
    if (is_public)
        append_public_state(out, live);
    else
        append_state(out, live, true, false);
}
