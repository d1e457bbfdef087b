/* A recording in the Chrome trace format, which Perfetto opens. It is written as the ticks come. */
#pragma once

#include "analysis/samples/reducer.h"
#include "analysis/totals/activity.h"
#include "views/words.h"

struct exported_thread {
    struct task who;
    enum activity activity;
    int64_t since_ns, until_ns;
    double run_s;
};

struct driver_job_slice {
    int track_pid, tid, pid;
    int64_t from_ns, until_ns;
};

/* The frames of a thread that have begun, and not ended. */
struct trace_stack {
    int pid, tid;
    int64_t until_ns;
    size_t depth;
    uint64_t hashes[STACK_DEPTH_LIMIT];
};

/* Zeroed. */
struct exporter {
    struct reducer reducer;
    struct sample sample;
    int64_t start_ns;
    bool has_begun, has_late_frames;
    ARRAY(struct exported_thread) threads;
    struct idmap thread_by_tid;
    ARRAY(struct trace_stack) stacks;
    struct idmap last_values; /* a counter is written only when it changes */
    struct idmap named_tracks, ring_tracks;
    struct driver_job_slice jobs[128]; /* the latest, which may have held up those to come */
    uint64_t job_count, last_id;
    struct buffer name;
};

/* `out` may be emptied between calls. */
void exporter_add(struct exporter *exporter, struct buffer *out, const struct run_info *info,
                  const struct tick *tick);
void exporter_finish(struct exporter *exporter, struct buffer *out,
                     const struct explained *explained);
void exporter_free(struct exporter *exporter);
