/*
 * An imported trace: what its devices ran and where its threads were, as its reader has found it.
 */
#pragma once

#include "model/device.h"
#include "model/file_format.h"
#include "model/traces/span_store.h"
#include "model/traces/trace_names.h"

enum {
    TRACE_THREAD_LIMIT = 4096,
    TRACE_PROCESS_LIMIT = 1024,
    STEP_LIMIT = 10000,
    NO_THREAD = UINT16_MAX,
    NO_PROCESS = UINT16_MAX,
};

struct trace_device {
    char name[GPU_NAME_SIZE];
    uint64_t activities, kernels;
    int64_t first_ns, last_ns;
};

struct trace_thread {
    int pid, tid;
    uint16_t process; /* NO_PROCESS until it has made a call */
    uint16_t main;    /* the position of the main thread of its pid, once all are read */
    char name[32];
    uint64_t spans, steps;
};

struct trace_step {
    char name[32];
    int64_t start_ns, end_ns;
    uint16_t thread;
};

#define EARLIEST_TRACE_NS INT64_C(-1000000000000000)

/* For a send or a receive, which is no meeting of all the ranks of its group. */
#define PAIRWISE_GROUP UINT64_C(1)

/* One event, as a reader gives it. */
struct trace_event {
    enum span_kind kind;
    const char *name;
    size_t name_length;
    int64_t start_ns, end_ns;
    int64_t correlation; /* 0 for none */
    size_t row;          /* its device, or what trace_thread() gave */
    int pid;             /* of an activity, where the file has several processes; else 0 */
    uint64_t bytes;
    uint64_t group; /* of a collective: a hash of what tells its ranks from others, or 0 */
};

/* Is told of the share of the work that is done, often. */
struct progress_sink {
    void (*tell)(void *context, double share);
    void *context;
};

/* Zeroed is empty. */
struct trace {
    struct progress_sink progress;

    enum format format;
    int64_t base_ns;                /* added to its times, it gives time since the epoch */
    int64_t earliest_ns, latest_ns; /* at which any span starts */
    char host[80];
    bool has_rank;
    int rank, world_size;
    bool is_cut_short;
    bool is_foreign; /* it could not be read, since it is of some other tool */
    uint64_t damaged_events;

    struct {
        bool has_spans;
        int64_t first_ns, last_ns;
    } loading; /* in a DataLoader */
    struct trace_device devices[GPU_LIMIT];
    ARRAY(struct trace_thread) threads;
    ARRAY(struct trace_step) steps; /* the first so many in the file */
    ARRAY(uint64_t) groups;
    struct trace_names names;
    struct span_store activities, host_spans;
    uint64_t kind_counts[SPAN_KIND_COUNT];
    uint64_t events_past_limits;

    struct idmap thread_by_id, process_by_pid, group_by_hash;
    size_t last_launcher; /* the process of the latest call in the file */
    bool lacks_memory;
};

/* Finds or adds. IDMAP_NONE past the limit. */
size_t trace_thread(struct trace *trace, int pid, int tid);

/* One whose times cannot be is counted as damaged. */
void trace_add(struct trace *trace, const struct trace_event *event);

/* After the last event. */
void trace_finish(struct trace *trace);

static inline uint16_t trace_main_thread(const struct trace *trace, uint16_t thread)
{
    return thread < trace->threads.count ? trace->threads.items[thread].main : NO_THREAD;
}

/* False for one that did far less than the busiest, as a stray context does. */
bool trace_is_main_device(const struct trace *trace, int index);

/* `share` is of the part from `from` to `to`. */
static inline void trace_tell_progress(const struct trace *trace, double from, double to,
                                       double share)
{
    if (trace->progress.tell)
        trace->progress.tell(trace->progress.context, from + (to - from) * share);
}

/* Of the whole work on a trace, reading it takes about this share. */
#define READING_SHARE 0.8

/* For the first or the second pass over a store of its spans, after each. */
static inline void trace_tell_pass(const struct trace *trace, const struct span_store *store,
                                   int pass)
{
    if (store->given % 65536 == 0)
        trace_tell_progress(trace, READING_SHARE, 1,
                            (pass + (double)store->given / (double)store->count) / 2);
}

/* False if events were lost for want of memory or of room. */
bool trace_check(const struct trace *trace, struct error *error);
void trace_free(struct trace *trace);
