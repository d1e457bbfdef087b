/* The account of a recording, closed: plain data, for the views to put into words. */
#pragma once

#include "analysis/account/heat_row.h"
#include "analysis/account/ledger.h"
#include "analysis/job/job.h"
#include "analysis/samples/device_use.h"
#include "analysis/traces/trace_summary.h"

/* From the best to the worst. */
enum status {
    STATUS_HEALTHY,
    STATUS_UNKNOWN,
    STATUS_LOSING_TIME,
    STATUS_FAILED,
    STATUS_HUNG,
};

/* Why a status is unknown. */
enum doubt {
    DOUBT_NONE,
    DOUBT_TOO_SHORT,
    DOUBT_NOTHING_MEASURED,
    DOUBT_NO_GPU_USED,
    DOUBT_ONLY_FULL_LOAD,
    DOUBT_COUNT_STANDS_STILL,
    DOUBT_HELD_DOWN,
    DOUBT_KILLED,
    DOUBT_XID,
    DOUBT_INCOMPLETE,
    DOUBT_NOTHING_PENDING, /* in any flight-recorder dump */
    DOUBT_NO_ACTIVITY,     /* in a trace */
    DOUBT_OUTSIDE_SPAN,    /* of its activities, much of a step went by */
    DOUBT_CUSTOM_COLLECTIVES,
};

/* Something wrong with the clock, whether or not it stalled anything. */
struct clock_fault {
    enum event_type type;
    int64_t time_ns;
    int64_t size_ns;
    int cpu, other_cpu;
    char from[32], to[32];
};

/* The first process that something kept us from, and how many there were. */
struct withheld_stacks {
    int count;
    struct task who;
    char version[24]; /* of its Python */
};

struct gpu_total {
    int index;       /* or STAND_IN */
    bool is_in_play; /* the program held it */
    double uses[USE_COUNT];
    int recording;
    struct heat_row heat;
};

/* Over which the driver averages a GPU's load. */
struct load_window {
    char source[80]; /* "" if that is not known */
    int shortest_ms, longest_ms;
};

/* One of the recordings that an explanation is of. */
struct recorded {
    char host[80];
    int64_t start_ns; /* by that host's clock */
};

enum {
    EPISODE_LIMIT = 10000,
    CLOCK_FAULT_LIMIT = 16,
    FREEZE_LIMIT = 200,
};

/* From this share of the running phase on, a program is losing time. */
#define LOSING_SHARE 0.1

struct explanation {
    int64_t start_ns, end_ns;
    double duration_s; /* without gaps */
    int runs;
    enum format format;
    struct log_limits log_limits;
    enum wholeness wholeness; /* of the recording */
    double interval_s, shortest_stall_s;
    struct load_window window;
    uint64_t recorded_gpus; /* a bit for each index */
    bool has_gpu, has_progress;
    bool gpus_are_chosen;
    bool lacks_named_progress, lacks_named_thread;
    struct ending ending; /* of the last run's program, unless only an earlier one failed */

    enum status status;
    enum doubt doubt;
    bool never_used_gpu, start_was_seen;
    struct finding hang;   /* with no seconds if there is none */
    finding_list warnings; /* faults of a card whose cost is not known */

    ARRAY(struct gpu_total) gpus;
    int gpus_in_play;
    double uses_in_play[USE_COUNT];
    double running_s;         /* the part of those that was held, in the running phase */
    struct gauge_sums gauges; /* of those, while they were held */
    loss_list losses;         /* largest first */
    finding_list episodes;    /* in time order; past the limit, the shortest are left out */
    uint64_t episode_count;

    /* These go by the clock, as the mean of the GPUs in play. */
    double idle_s; /* the losses of the running phase */
    double seconds_by_cause[CAUSE_COUNT], seconds_by_root_cause[CAUSE_COUNT];
    double phase_s[PHASE_COUNT]; /* of start-up and shut-down */
    struct finding steady;       /* the largest loss outside the episodes, where those are many */

    struct frame_rate frames;
    uint64_t late_frame_count;
    double longest_frame_s; /* of the late ones */

    ARRAY(struct freeze *) freezes; /* the longest, in time order */
    uint64_t freeze_count;

    ARRAY(struct clock_fault) clock_faults;
    struct trace_summary trace;

    ARRAY(struct recorded) recordings;
    rank_list ranks;       /* until they are put into jobs */
    job_list jobs;         /* the worst first */
    int unseen_ranks;      /* that a launcher counted; the most of any job */
    number_list row_ranks; /* those that the losses name */

    struct sites *sites; /* shared; its findings' code is there */
    uint64_t stack_reads, torn_stacks;
    struct withheld_stacks withheld[OBSTACLE_COUNT];
};

const char *status_name(enum status status);

/* NULL where that is not known. */
const char *explanation_host(const struct explanation *explanation, int recording);

/* The job whose trouble is the news, or NULL. */
const struct job *explanation_troubled_job(const struct explanation *explanation);

/* That of the rank that held its job up most, or -1. */
int explanation_culprits_recording(const struct explanation *explanation);

/* A recording that lacks its end cannot show that all was well. */
void explanation_set_wholeness(struct explanation *explanation, enum wholeness wholeness);

/* Of the time of the GPUs in play. */
double explanation_share(const struct explanation *explanation, double gpu_seconds);

/* The most by which the program could be faster without that loss. */
double explanation_speedup(const struct explanation *explanation, const struct loss *loss);

/* The episodes that lost most time, in time order, for the caller to free. */
typedef ARRAY(const struct finding *) episode_picks;
episode_picks explanation_longest(const struct explanation *explanation, size_t count);

/* For those who may not know which code, files and addresses the programs use. */
void explanation_forget_targets(struct explanation *explanation);

void explanation_free(struct explanation *explanation);

/* Where nothing at all was done, no more is claimed. */
#define HIGHEST_SPEEDUP 100
