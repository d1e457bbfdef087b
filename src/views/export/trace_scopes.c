/* Scopes have tracks beside their threads', since they do not nest with those threads' states. */
#include "analysis/demangle.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/scan.h"
#include "base/text.h"
#include "views/export/trace_events.h"

enum {
    SCOPE_TIDS = 2 * PID_LIMIT,
    KERNEL_TID = 4 * PID_LIMIT,
    STREAM_LIMIT = 1 << 16,
};

/* Traced kernels are tagged with theirs, and those of two may overlap. -1 if it has none. */
static int stream_of(const struct scribe_event *event)
{
    uint64_t stream;
    return text_starts_with(event->tag, "stream ") &&
                   parse_unsigned(event->tag + strlen("stream "), &stream)
               ? (int)(stream % STREAM_LIMIT)
               : -1;
}

static int gpu_of(const struct scribe_event *event)
{
    return (int)CLAMP(event->kernel->device.id, 0, GPU_LIMIT);
}

static void name_track(struct exporter *exporter, struct buffer *out,
                       const struct scribe_event *event, int tid)
{
    if (!trace_is_new_track(exporter, event->pid, tid))
        return;
    buffer_clear(&exporter->name);
    if (event->kernel)
        buffer_format(&exporter->name, "Kernels of GPU %d%s%s", gpu_of(event),
                      stream_of(event) < 0 ? "" : ", ", stream_of(event) < 0 ? "" : event->tag);
    else
        buffer_format(&exporter->name, "Scopes of %d", event->tid);
    trace_name(out, "thread_name", event->pid, tid, buffer_string(&exporter->name));
    if (*event->app && !idmap_has(&exporter->thread_by_tid, (uint64_t)event->pid))
        trace_name(out, "process_name", event->pid, event->pid, event->app);
}

static void append_kernel(struct exporter *exporter, struct buffer *out,
                          const gpuwhy_kernel *kernel)
{
    const uint32_t *const extents[] = {kernel->grid, kernel->block};
    for (size_t i = 0; i < COUNT_OF(extents); i++) {
        buffer_clear(&exporter->name);
        buffer_format(&exporter->name, "(%u,%u,%u)", extents[i][0], extents[i][1], extents[i][2]);
        json_string(out, i ? "block" : "grid",
                    extents[i][0] ? buffer_string(&exporter->name) : NULL);
    }
    if (kernel->num_regs >= 0)
        json_integer(out, "num_regs", kernel->num_regs);
    json_string(out, "error", kernel->error);
}

static void append_slice(struct exporter *exporter, struct buffer *out,
                         const struct scribe_event *event, int64_t anchor_ns)
{
    int tid = event->kernel ? KERNEL_TID + gpu_of(event) + (GPU_LIMIT + 1) * (stream_of(event) + 1)
                            : SCOPE_TIDS + event->tid;
    int64_t start_ns = MAX(event->start_ns + anchor_ns - exporter->start_ns, 0);
    int64_t end_ns = event->time_ns + anchor_ns - exporter->start_ns;
    /* The files may hold what the program logged on another day. */
    if (end_ns < 0)
        return;
    name_track(exporter, out, event, tid);
    buffer_clear(&exporter->name);
    (event->kernel ? demangle : buffer_text)(&exporter->name, event->name);
    trace_begin_untimed(out, "X", event->kernel ? "kernel" : "scope",
                        buffer_string(&exporter->name), event->pid, tid);
    json_fixed(out, "ts", (double)start_ns / 1000, -3);
    json_fixed(out, "dur", (double)(end_ns - start_ns) / 1000, -3);
    json_begin_object(out, "args");
    if (*event->tag)
        json_string(out, "tag", event->tag);
    if (event->kind == SCRIBE_UNFINISHED)
        json_boolean(out, "unfinished", true);
    if (event->kernel)
        append_kernel(exporter, out, event->kernel);
    buffer_text(out, "}}");
}

int64_t trace_start_of(const struct tick *first)
{
    int64_t start_ns = first->monotonic_ns;
    ARRAY_EACH (event, &first->scopes.list)
        if (event->start_ns > first->monotonic_ns - 5 * NS_PER_S)
            start_ns = MIN(start_ns, event->start_ns);
    return start_ns + first->anchor_ns;
}

void trace_add_scopes(struct exporter *exporter, struct buffer *out, const struct tick *tick)
{
    ARRAY_EACH (event, &tick->scopes.list)
        if (event->kind == SCRIBE_END || event->kind == SCRIBE_UNFINISHED || event->kernel)
            append_slice(exporter, out, event, tick->anchor_ns);
}

void trace_add_open_scopes(struct exporter *exporter, struct buffer *out)
{
    ARRAY_EACH (scope, &exporter->reducer.open_scopes)
        append_slice(
            exporter, out,
            &(struct scribe_event){SCRIBE_UNFINISHED, scope->who.pid, scope->who.tid,
                                   .start_ns = scope->start_ns,
                                   .time_ns = MAX(exporter->sample.end_ns, scope->start_ns),
                                   .app = "", .name = scope->who.name, .tag = ""},
            0);
}
