/* Input is cut at each form feed into the files of a recording, which is explained and shown. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analysis/engine.h"
#include "base/file.h"
#include "cli/input/steady_time.h"
#include "recording/replay/replay.h"
#include "views/export/chrome_trace.h"
#include "views/json/explain_json.h"
#include "views/json/live_json.h"
#include "views/report/report_html.h"
#include "views/text/explain_text.h"
#include "views/text/live_text.h"
#include "views_check.h"

static const char one_stall[] =
    "time_ns,gpu_index,gpu_util_pct,sm_clock_mhz,throttle_bits\n"
    "1800000000000000001,0,90,,\n1800000001000000001,0,91,,\n1800000002000000001,0,92,,\n"
    "1800000003000000001,0,0,,\n1800000004000000001,0,1,,\n1800000005000000001,0,93,,\n";

/* Random bytes would rarely find a header, or a run that has begun. */
static const char *const starts[FILE_COUNT] = {
    [TABLE_GPU] = one_stall,
    [TABLE_PROCESSES] = "timestamp,gpu_index,pid,process_name,used_vram_mib\n",
    [TABLE_DISK] = "time_ns,device,read_mb_s,util_pct\n",
    [TABLE_SYSTEM] = "timestamp;cpu_util_pct;psi_mem_pct;proc_threads\n",
    [TABLE_THREADS] =
        "time_ns,pid,tid,state,cpu_pct,wchan,last_cpu,read_bytes\n1800000003000000001,1,",
    [TABLE_WAITS] = "time_ns,pid,tid,cpu_pct,waits,thread_name\n1800000003000000001,1,1,",
    [TABLE_SENSORS] = "time_ns,gpu_index,sensor,label,value,kind\n1800000003000000001,0,fan,",
    [TABLE_JOBS] = ("time_ns,pid,state,count,ended_ms_ago,whole_ms,fence_wait_ms,idle_fence_ms,"
                    "holder_pid,ring\n1800000004000000001,1,done,"),
    [FILE_EVENTS] = "{\"time_ns\":1800000000000000001,\"type\":",
    [FILE_SIGNALS] = "{\"time_ns\":1800000001000000001,\"name\":\"frames\",\"type\":",
    [FILE_STACKS] = ("{\"time_ns\":1800000003000000001,\"anew\":true,\"threads\":[[1,1,\"a\"]],"
                     "\"frames\":[[1,\"f\",\"a.py\",3],[2,\"<listcomp>\",\"a.py\",4],"
                     "[3,\"g\",\"a.c\",5,\"native\"],[4,\"...\",\"\",0]],"
                     "\"stacks\":[[1,0,1],[2,1,2]],\"samples\":[[1,[2,\"run\",900]]]}\n"
                     "{\"time_ns\":1800000004000000001,"),
    [FILE_SCOPE_LOG] = ("{\"ts_ns\":1800000002000000001,\"type\":\"scope_begin\"}\n"
                        "{\"ts_end_ns\":1800000004000000001,\"type\":\"scope_end\""),
    [FILE_KERNEL_LOG] = "{\"ts_end_ns\":1800000004000000001,\"type\":\"kernel\",\"grid\":",
};

/* What `top` and `report` make of it. */
struct pictures {
    struct steady_time steady;
    struct live_state live;
    struct timeline timeline;
};

static void pictures_add(struct pictures *pictures, const struct run_info *info,
                         const struct tick *tick)
{
    tick = steady_tick(&pictures->steady, info, tick);
    live_state_add(&pictures->live, info, tick);
    timeline_add(&pictures->timeline, info, tick);
}

static void pictures_finish(struct pictures *pictures, const struct explained *explained)
{
    struct buffer out = {0};
    if (pictures->live.tick_count > 0) {
        live_state_judge(&pictures->live);
        live_json(&out, &pictures->live);
        live_text(&out, &pictures->live);
    }
    check_text(&out);
    report_html(&out, explained, explained, &pictures->timeline,
                &(struct flames){.lost = &(struct stack_times){0}});
    buffer_free(&out);
    live_state_free(&pictures->live);
    timeline_free(&pictures->timeline);
}

static void explain(const struct recording_files *files, struct pictures *pictures)
{
    struct error error;
    struct replay_options options = {.is_for_viewing = true,
                                     .run = pictures ? LATEST_RUN : EVERY_RUN};
    struct feed *feed = replay_open(files, options, &error);
    if (!feed)
        return;
    struct engine *engine = engine_new((struct explain_options){0});
    struct exporter trace = {0};
    struct buffer out = {0};
    for (const struct tick *tick; (tick = feed->next(feed));) {
        engine_add(engine, feed->info, tick);
        exporter_add(&trace, &out, feed->info, tick);
        if (pictures)
            pictures_add(pictures, feed->info, tick);
    }
    struct explained explained = {
        .name = "x", .info = feed->info, .explanation = engine_explain(engine)};
    engine_free(engine);
    feed->finish(feed, &explained.skipped_lines, &explained.explanation.wholeness, &error);
    exporter_finish(&trace, &out, &explained);
    explain_json(&out, &explained, NULL, 0);
    explain_text(&out, &explained, 10);
    check_text(&out);
    if (pictures)
        pictures_finish(pictures, &explained);
    explanation_free(&explained.explanation);
    exporter_free(&trace);
    feed->close(feed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct recording_files files;
    bool has_pictures = size % 4 == 0; /* they are slow */
    int fds[FILE_COUNT];
    for (int file = 0; file < FILE_COUNT; file++) {
        const uint8_t *end = size ? memchr(data, '\f', size) : NULL;
        size_t length = end ? (size_t)(end - data) : size;
        fds[file] = memfd_create("file", MFD_CLOEXEC);
        path_format(files.paths[file], "/proc/self/fd/%d", fds[file]);
        if (dprintf(fds[file], "%s", starts[file] ? starts[file] : "") < 0 ||
            write(fds[file], data, length) < 0)
            abort();
        data += length + (end != NULL);
        size -= length + (end != NULL);
    }
    explain(&files, has_pictures ? &(struct pictures){0} : NULL);
    for (int file = 0; file < FILE_COUNT; file++)
        close(fds[file]);
    return 0;
}
