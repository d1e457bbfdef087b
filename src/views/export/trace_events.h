/* What the parts of the trace export share. */
#pragma once

#include "base/text.h"
#include "views/export/trace_json.h"

/* What is not a process gets an id that no process can have. */
enum {
    FINDINGS_PID = PID_LIMIT + 1,
    MACHINE_PID,
    PROBES_PID,
    STEADY_TID,
    LATE_FRAMES_TID,
    RINGS_PID,
};

/* Leaves the object open. */
void trace_begin_untimed(struct buffer *out, const char *phase, const char *category,
                         const char *name, int pid, int tid);
void trace_name(struct buffer *out, const char *kind, int pid, int tid, const char *name);

/* True only once, so that it is named once. */
bool trace_is_new_track(struct exporter *exporter, int pid, int tid);

/* trace_jobs.c */
void trace_add_jobs(struct exporter *exporter, struct buffer *out, const struct tick *tick);

/* trace_scopes.c. A command is under way a little before the first tick. */
int64_t trace_start_of(const struct tick *first);

/* Those that are still open when a run's lines end are unfinished too. */
void trace_add_scopes(struct exporter *exporter, struct buffer *out, const struct tick *tick);
void trace_add_open_scopes(struct exporter *exporter, struct buffer *out);

/* trace_stacks.c. The second ends the frames of threads that were last seen before that moment. */
void trace_add_stacks(struct exporter *exporter, struct buffer *out, const struct tick *tick);
void trace_end_stacks(struct exporter *exporter, struct buffer *out, int64_t before_ns);
