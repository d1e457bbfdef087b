/*
 * Input is another tool's trace or log. Its first byte chooses a start for it; or has the rest
 * choose events, which are written for two ranks as JSON, or as an export of Nsight Systems and
 * then damaged.
 */
#include <sqlite3.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analysis/engine.h"
#include "analysis/joining.h"
#include "analysis/traces/arrivals.h"
#include "analysis/traces/trace_totals.h"
#include "recording/foreign/recognition.h"
#include "recording/logs/mangohud_log.h"
#include "recording/logs/smi_log.h"
#include "recording/traces/trace_files.h"
#include "views/json/explain_json.h"
#include "views/report/report_html.h"
#include "views/text/explain_text.h"
#include "views/text/stack_times_text.h"
#include "views_check.h"

enum {
    EVENT_BYTES = 4,
    TICK_LIMIT = 200,
};

static const char *const starts[] = {
    "",
    "{\"traceEvents\":[",
    "{\"schemaVersion\":1,\"traceEvents\":[{\"ph\":\"X\",\"cat\":\"kernel\",\"dur\":2,\"ts\":",
    "{\"traceEvents\":[{\"ph\":\"X\",\"cat\":\"Operator\",\"ts\":1,\"dur\":9,\"args\":{\"Call "
    "stack\":\"",
    "timestamp, utilization.gpu [%], clocks_event_reasons.active\n2027/01/15 08:00:00.000, 90 %, "
    "0x0\n2027/01/15 08:00:0",
    "#Time gpu sm rxpci tviol\n08:00:00 0 90 1 0\n",
    "fps,frametime,gpu_load,elapsed\n60,16.6,50,16000000\n",
    "os,cpu,gpu,ram,kernel,driver\n",
};

static const char *const events[][2] = {
    {"kernel", "gemm"},
    {"kernel", "ncclKernel"},
    {"gpu_memcpy", "Memcpy DtoH (Device -> Pageable)"},
    {"cuda_runtime", "cudaLaunchKernel"},
    {"cuda_runtime", "cudaStreamSynchronize"},
    {"python_function", "a.py(1): f"},
    {"user_annotation", "ProfilerStep#1"},
    {"user_annotation", "DataLoader"},
};

static char path[32];

static void write_input(const char *bytes, size_t length)
{
    static int fd;
    if (!fd)
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd = memfd_create("input", 0));
    if (ftruncate(fd, 0) != 0 || pwrite(fd, bytes, length, 0) != (ssize_t)length)
        abort();
}

static void show(struct explained *explained, const struct timeline *timeline)
{
    struct buffer out = {0};
    explain_text(&out, explained, 3);
    explain_json(&out, explained, NULL, 0);
    check_text(&out);
    if (timeline)
        report_html(&out, explained, explained, timeline,
                    &(struct flames){.lost = &(struct stack_times){0}});
    buffer_free(&out);
    explained_free(explained);
}

struct job_of_traces {
    struct sites *sites;
    struct arrivals arrivals;
    struct joining joining;
    int count;
};

/* Every nanosecond of a device has one use. */
static void check_account(const struct trace *trace, const struct explanation *explanation)
{
    ARRAY_EACH (gpu, &explanation->gpus) {
        double seconds =
            (double)(trace->devices[gpu->index].last_ns - trace->devices[gpu->index].first_ns) /
            NS_PER_S;
        if (fabs(uses_total_s(gpu->uses) - seconds) > 1e-7 + 1e-9 * seconds)
            abort();
    }
}

static void explain_trace(struct job_of_traces *job, enum format format, bool wants_report)
{
    struct trace trace = {0};
    struct trace_account account = {{UINT64_MAX, .collective_limit = 64},
                                    {.walk = {.keeps_times = true, .until_ns = INT64_MAX}}};
    struct signals signals;
    struct explained explained = {"", .info = &(struct run_info){.signals = &signals}};
    struct timeline timeline = {0};
    struct stack_times times = {0};
    struct buffer out = {0};
    struct error error;
    signals_init(&signals);
    if (trace_file_read(&(struct trace_file){path, format, .size = 1}, &trace, &error) &&
        trace_explain(&trace, &account, job->sites, 8, &explained.explanation, &error)) {
        check_account(&trace, &explained.explanation);
        arrivals_add(&job->arrivals, &trace, &account.swept, job->count++);
        joining_add(&job->joining, &explained.explanation);
        trace_add_signals(&trace, &account, &signals);
        trace_add_stack_times(&trace, &account, &times);
        if (wants_report)
            trace_add_charts(&trace, &account, &timeline);
        explained_list_kernels(&explained);
        stack_times_folded(&out, &times, true);
    }
    check_text(&out);
    show(&explained, wants_report ? &timeline : NULL);
    stack_times_free(&times);
    timeline_free(&timeline);
    signals_free(&signals);
    trace_account_free(&account);
    trace_free(&trace);
}

static void explain_log(struct feed *feed)
{
    struct engine *engine = feed ? engine_new((struct explain_options){0}) : NULL;
    const struct tick *tick;
    for (int count = 0; engine && count < TICK_LIMIT && (tick = feed->next(feed)); count++)
        engine_add(engine, feed->info, tick);
    show(&(struct explained){.explanation = engine_explain(engine)}, NULL);
    engine_free(engine);
    if (feed)
        feed->close(feed);
}

static void write_events(const uint8_t *data, const uint8_t *end)
{
    struct buffer text = {0};
    buffer_text(&text, "{\"traceEvents\":[");
    for (; end - data >= EVENT_BYTES; data += EVENT_BYTES)
        buffer_format(&text,
                      "{\"ph\":\"X\",\"cat\":\"%s\",\"name\":\"%s\",\"pid\":1,\"tid\":%d,\"ts\":%d,"
                      "\"dur\":%d,"
                      "\"args\":{\"device\":%d,\"correlation\":%d}},",
                      events[data[0] & 7][0], events[data[0] & 7][1], data[0] >> 3 & 1,
                      data[1] << (data[0] >> 5), data[2] << (data[0] >> 5), data[0] >> 4 & 1,
                      data[3] & 7);
    buffer_text(&text, "{}]}");
    write_input(buffer_string(&text), text.length);
    buffer_free(&text);
}

/* The last two bytes damage one of the file's. */
static void write_export(const uint8_t *data, const uint8_t *end)
{
    static const char *const tables_of_export[] = {"CUPTI_ACTIVITY_KIND_KERNEL",
                                                   "CUPTI_ACTIVITY_KIND_MEMCPY",
                                                   "CUPTI_ACTIVITY_KIND_RUNTIME", "NVTX_EVENTS"};
    static const char *const oddities[] = {
        "NULL", "'x, seq = 1'", "9223372036854775807", "-9223372036854775807", "1e300", "x'00ff'"};
    struct buffer script = {0};
    sqlite3 *database;
    sqlite3_int64 size;
    buffer_text(&script, "PRAGMA page_size = 512; CREATE TABLE StringIds (id, value); INSERT INTO "
                         "StringIds VALUES (1, 'nccl'), (2, 'cuMalloc_v2');");
    for (size_t i = 0; i < COUNT_OF(tables_of_export); i++)
        buffer_format(&script, "CREATE TABLE %s (start, end, %s);", tables_of_export[i],
                      (const char *[]){"demangledName, deviceId", "copyKind, deviceId",
                                       "nameId, globalTid", "text, globalTid"}[i]);
    for (int rows = 0; end - data > EVENT_BYTES + 2 && rows < 16; data += EVENT_BYTES + 1, rows++) {
        buffer_format(&script, "INSERT INTO %s VALUES (", tables_of_export[*data & 3]);
        for (int i = 1; i <= EVENT_BYTES; i++)
            data[i] >= 250 ? buffer_format(&script, "%s%c", oddities[data[i] - 250],
                                           i < EVENT_BYTES ? ',' : ')')
                           : buffer_format(&script, "%d%c", i > 2 ? data[i] & 3 : data[i],
                                           i < EVENT_BYTES ? ',' : ')');
        buffer_char(&script, ';');
    }
    sqlite3_open(":memory:", &database);
    sqlite3_exec(database, buffer_string(&script), NULL, NULL, NULL);
    unsigned char *bytes = sqlite3_serialize(database, "main", &size, 0);
    if (end - data >= 2)
        bytes[(end[-1] * 256 + end[-2]) % size] ^= *data;
    write_input((const char *)bytes, (size_t)size);
    sqlite3_free(bytes);
    sqlite3_close(database);
    buffer_free(&script);
}

static void explain_text_input(struct job_of_traces *job, const char *start, const uint8_t *data,
                               size_t size)
{
    struct buffer text = {0};
    struct error error;
    buffer_text(&text, start);
    buffer_bytes(&text, (const char *)data, size);
    write_input(buffer_string(&text), text.length);
    buffer_free(&text);
    enum format format = recognise(path).format;
    if (format_is_trace(format))
        explain_trace(job, format, false);
    else if (format_is_log(format))
        explain_log(format == FORMAT_MANGOHUD ? mangohud_log_open(path, &error)
                                              : smi_log_open(path, format, &error));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct job_of_traces job = {.sites = sites_new()};
    size_t choice = size ? *data++ : 0;
    size -= size > 0;
    if (choice < 192) {
        explain_text_input(&job, starts[choice % COUNT_OF(starts)], data, size);
    } else if (choice < 248) {
        for (size_t half = 0; half < 2; half++) {
            write_events(data + half * size / 2, data + (half + 1) * size / 2);
            explain_trace(&job, FORMAT_PYTORCH, choice == 192);
        }
    } else {
        write_export(data, data + size);
        explain_trace(&job, FORMAT_NSIGHT, false);
    }
    struct explained whole = {.explanation = joining_finish(&job.joining)};
    arrivals_judge(&job.arrivals, job.count > 1 ? (const int[]){0, 1} : NULL, &whole.explanation);
    show(&whole, NULL);
    arrivals_free(&job.arrivals);
    sites_release(job.sites);
    return 0;
}
