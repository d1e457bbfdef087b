/* A job is a slice where it was prepared and one on its ring, with its waits and a flow between. */
#pragma once

#include "model/tick.h"
#include "views/export/trace_writer.h"

struct driver_job_slice {
    int track_pid, tid, pid;
    int64_t from_ns, until_ns;
};

/* Zeroed, with the writer set. */
struct driver_job_tracks {
    struct trace_writer *writer;
    struct idmap rings;
    struct driver_job_slice jobs[128]; /* the latest, which may have held up those to come */
    uint64_t job_count, last_id;
};

void driver_job_tracks_add(struct driver_job_tracks *tracks, struct buffer *out,
                           const struct tick *tick);
