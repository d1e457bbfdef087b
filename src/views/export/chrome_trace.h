/* A recording in the Chrome trace format, which Perfetto opens. It is written as the ticks come. */
#pragma once

#include "analysis/samples/reducer.h"
#include "analysis/totals/activity.h"
#include "views/export/driver_job_tracks.h"
#include "views/export/stack_tracks.h"
#include "views/words.h"

/* Near the start of each. */
#define CHROME_TRACE_MARK "\"args\":{\"name\":\"Stalls\"}"

struct exported_thread {
    struct task who;
    enum activity activity;
    int64_t since_ns, until_ns;
    double run_s;
};

/* Zeroed. */
struct exporter {
    struct reducer reducer;
    struct sample sample;
    struct trace_writer writer;
    bool has_begun, has_late_frames;
    ARRAY(struct exported_thread) threads;
    struct idmap last_values; /* a counter is written only when it changes */
    struct stack_tracks stacks;
    struct driver_job_tracks driver_jobs;
};

/* `out` may be emptied between calls. */
void exporter_add(struct exporter *exporter, struct buffer *out, const struct run_info *info,
                  const struct tick *tick);
void exporter_finish(struct exporter *exporter, struct buffer *out,
                     const struct explained *explained);
void exporter_free(struct exporter *exporter);
