/* A stream of ticks. Whatever consumes one cannot tell where the ticks come from. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/error.h"
#include "model/device.h"
#include "model/file_format.h"
#include "model/filter.h"
#include "model/metric.h"
#include "model/rank_id.h"
#include "model/signals/signals.h"
#include "model/tick.h"

/* What the user should know, although the run goes on. --quiet hides all but their own mistakes. */
typedef ARRAY(struct error) notice_list;

struct disk_name {
    char text[DISK_NAME_SIZE];
};

/* What is known before the first tick. */
struct run_info {
    enum format format;
    struct log_limits log_limits;
    int64_t start_ns; /* monotonic */
    int64_t anchor_ns;
    int64_t interval_ns;
    int64_t duration_ns;       /* 0 for no limit */
    struct value utc_offset_s; /* of a recording, where it says */
    char host[80];
    char kernel[80];
    int cpu_count;
    bool has_table[TABLE_COUNT];
    bool has_stacks; /* its ticks may have some */
    bool compute_only;
    bool is_continued; /* an earlier part of a rolling recording has the start of this run */
    const struct filter *filter;
    ARRAY(int) targets;       /* followed with their descendants */
    bool watches_machine;     /* then they are only the busiest process of each GPU */
    const char *command_line; /* of `run`, redacted; else NULL */
    struct rank_id rank;      /* of gpuwhy itself */
    const char *progress;     /* the series that --progress names, or NULL */
    struct signals *signals;  /* for other threads to lock and read; NULL without targets */
    ARRAY(struct device) devices;
    ARRAY(struct disk_name) disks;
    notice_list notices;
};

/* Whether a recording has all of its run. Of several that hold, the last is told. */
enum wholeness {
    RUN_WHOLE,
    RUN_ENDED_EARLY, /* as was asked for, while its command went on */
    RUN_GROWING,
    RUN_LIMITED, /* and lacks some detail */
    RUN_GAPPED,  /* by a limit that cost it samples too */
    RUN_CUT_SHORT,
};

struct feed {
    const struct run_info *info;

    /* Waits for the next tick, which stays valid until the next call. NULL at the end. */
    const struct tick *(*next)(struct feed *feed);
    void (*close)(struct feed *feed);

    /*
     * NULL unless it can: has the next ticks start at that time since the epoch, or some way
     * before.
     */
    bool (*seek)(struct feed *feed, int64_t epoch_ns, struct error *error);

    /* May be NULL: leaves out the scopes that are well before that time, where they are many. */
    void (*skip_scopes)(struct feed *feed, int64_t epoch_ns);

    /* Only a feed from files has these. The first gives the bytes read so far, and all of them. */
    void (*position)(const struct feed *feed, int64_t *done, int64_t *total);

    /*
     * After the last tick: false if the feed ended on an error. Else the run's notices say which
     * lines were skipped, and this counts them; and they say in full why the run is not whole, if
     * it is not.
     */
    bool (*finish)(struct feed *feed, uint64_t *skipped_lines, enum wholeness *wholeness,
                   struct error *error);
};

static inline void notice_add(notice_list *notices, const struct error *notice)
{
    struct error *slot = ARRAY_PUSH(notices);
    if (slot)
        *slot = *notice;
}
