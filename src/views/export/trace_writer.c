#include "views/export/trace_writer.h"

#include "base/clock.h"
#include "base/json.h"

enum {
    NAMED_TRACK_LIMIT = 65536,
};

bool trace_is_new_track(struct trace_writer *writer, int pid, int tid)
{
    uint64_t key = (uint64_t)pid << 32 | (uint64_t)tid;
    if (idmap_has(&writer->named_tracks, key))
        return false;
    if (writer->named_tracks.count == NAMED_TRACK_LIMIT)
        idmap_clear(&writer->named_tracks);
    idmap_put(&writer->named_tracks, key, 0);
    return true;
}

void trace_begin_untimed(struct buffer *out, const char *phase, const char *category,
                         const char *name, int pid, int tid)
{
    buffer_text(out, ",\n");
    json_begin_object(out, NULL);
    json_string(out, "ph", phase);
    json_string(out, "cat", category);
    json_string(out, "name", name);
    json_integer(out, "pid", pid);
    json_integer(out, "tid", tid);
}

void trace_begin_event(struct buffer *out, const char *phase, const char *category,
                       const char *name, int pid, int tid, int64_t since_start_ns)
{
    trace_begin_untimed(out, phase, category, name, pid, tid);
    json_integer(out, "ts", MAX(since_start_ns, 0) / NS_PER_US);
}

void trace_name(struct buffer *out, const char *kind, int pid, int tid, const char *name)
{
    trace_begin_event(out, "M", "__metadata", kind, pid, tid, 0);
    json_begin_object(out, "args");
    json_string(out, "name", name);
    buffer_text(out, "}}");
}

void trace_writer_free(struct trace_writer *writer)
{
    idmap_free(&writer->named_tracks);
    idmap_free(&writer->thread_by_tid);
    buffer_free(&writer->name);
}
