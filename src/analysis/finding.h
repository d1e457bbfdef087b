/* Some lost time and its cause: plain data, for the views to put into words. */
#pragma once

#include "analysis/cause.h"
#include "analysis/code/code_profile.h"
#include "analysis/samples/program.h"
#include "analysis/samples/window.h"

/* How an episode showed itself. */
enum symptom {
    SYMPTOM_GPU_IDLE,
    SYMPTOM_GPU_SLOW,
    SYMPTOM_NO_PROGRESS,
    SYMPTOM_LATE_FRAME,
    SYMPTOM_FREEZE,
    SYMPTOM_COUNT,
};

/* What a cause rests on. */
enum basis {
    BASIS_SAMPLED,  /* counters, sensors and looks at threads */
    BASIS_INFERRED, /* the same, but a link or a reason was not seen */
    BASIS_TRACED,   /* a device's, a driver's or the kernel's own record */
};

/* What sets the words and the advice apart, within one cause. */
enum detail {
    DETAIL_NONE,
    DETAIL_SPARE_GPU, /* these six say why a cause is unknown */
    DETAIL_SHORT_GAPS,
    DETAIL_NO_THREADS,
    DETAIL_WAITS_FOR_GPU,
    DETAIL_UNREADABLE_WAIT,
    DETAIL_UNSEEN_FRAME,
    DETAIL_DEADLOCK,
    DETAIL_QUOTA,
    DETAIL_NEW_WORKERS,
    DETAIL_WRITING,
    DETAIL_HEAT, /* these five, why a clock was low */
    DETAIL_BRAKE,
    DETAIL_POWER_LIMIT,
    DETAIL_CLOCK_SET,
    DETAIL_NO_REASON,
    DETAIL_XID,
    DETAIL_SLOWER_GPU, /* than the other ranks', for no reason that shows */
    DETAIL_PIPELINE,
    DETAIL_HOST_CODE, /* from here to DETAIL_TO_PEER, only imported traces show them */
    DETAIL_UNTRACED_CODE,
    DETAIL_QUEUED,
    DETAIL_LOADER,
    DETAIL_LOADER_WORKERS,
    DETAIL_ALLOCATION,
    DETAIL_IN_RUNTIME,
    DETAIL_SYSTEM_CALL,
    DETAIL_PROFILER,
    DETAIL_HOST_COLLECTIVE,
    DETAIL_TO_DEVICE,
    DETAIL_TO_DEVICE_PAGEABLE,
    DETAIL_TO_HOST,
    DETAIL_TO_HOST_PAGEABLE,
    DETAIL_WITHIN_DEVICE,
    DETAIL_TO_PEER,
    DETAIL_CROWDED,  /* by other programs */
    DETAIL_AFFINITY, /* these two are often known for only a part of a loss */
    DETAIL_OVERSUBSCRIBED,
    DETAIL_COUNT,
};

/* What one thread, or a group of like ones, was doing. */
struct link {
    struct task who; /* of a group, its busiest member */
    int members;
    bool is_observed; /* else only its name is known */
    enum cause cause;
    enum wait_kind kind;
    float share, cpu_share; /* of its time */
};

/* What can be cited: any gauge, and these. */
enum figure {
    FIGURE_FEEDER_RUNNING = GAUGE_COUNT,
    FIGURE_FEEDER_QUEUED,
    FIGURE_FEEDER_BLOCKED,
    FIGURE_LAST_LINK_RUNNING,
    FIGURE_READ,
    FIGURE_WRITTEN,
    FIGURE_MAJOR_FAULTS,
    FIGURE_NEIGHBOUR_RUNNING,
    FIGURE_ALLOWED_CPUS,
    FIGURE_SHARED,
    FIGURE_CULPRIT_VRAM,
    FIGURE_FRAME_RATE,
    FIGURE_COPY_RATE,
    FIGURE_GPU_LOST,
    FIGURE_XID,
    FIGURE_SIGNAL,
    FIGURE_EXIT_STATUS,
    FIGURE_CLOCK_SKEW,
    FIGURE_CLOCK_STEP,
    FIGURE_CLOCKSOURCE_CHANGES,
    FIGURE_COUNT,
};

struct evidence {
    int figure;
    float number;
    float usual; /* NaN without a reference */
};

enum {
    CHAIN_LIMIT = 6,
    EVIDENCE_LIMIT = 16,
};

struct finding {
    int64_t start_ns, end_ns;
    double seconds, lost_s;
    enum symptom symptom;
    int gpu; /* or STAND_IN */
    enum use use;
    enum phase phase;

    enum cause cause, root_cause;
    enum detail detail;
    enum basis basis;
    struct link chain[CHAIN_LIMIT];
    int chain_length;
    struct task culprit;         /* with pid 0 if there is none */
    struct wait_target target;   /* of the last link; without a name if that is not known */
    char scope[SCOPE_NAME_SIZE]; /* in which it fell, or "" */
    char operation[64];          /* the operator or the call, in an imported trace; or "" */
    struct code_profile code;    /* of the last link */
    struct evidence evidence[EVIDENCE_LIMIT];
    int evidence_count;
    const struct freeze *freeze; /* the explanation's, or NULL */

    int recording;     /* among those of a job */
    int rank_plus_one; /* of an episode */
};

typedef ARRAY(struct finding) finding_list;

/* A number that is absent, or was cited already, is left out. */
void finding_cite(struct finding *finding, int figure, struct value number, struct value usual);
void finding_cite_number(struct finding *finding, int figure, double number);

/* `reference` may be NULL. */
void finding_cite_gauges(struct finding *finding, const struct window *window,
                         const struct window *reference, enum gauge first, enum gauge last);
struct value finding_figure(const struct finding *finding, int figure);

/* The cause is the card's or the machine's, and no thread is to blame. */
void finding_blame_machine(struct finding *finding, enum cause cause, enum basis basis);

/* That process is the culprit, and how it ended is cited. */
void finding_blame_death(struct finding *finding, const struct member *dead);

/* Its time stays, and all that explains it is the other's. */
void finding_take_cause(struct finding *finding, const struct finding *other);

/* The chain stays, and its last link gets this cause. */
void finding_end_with(struct finding *finding, enum cause cause);

/* For those who may not know which code, files and addresses a program uses. */
void finding_forget_targets(struct finding *finding);

/* NULL without a chain. */
static inline const struct link *finding_last_link(const struct finding *finding)
{
    return finding->chain_length ? &finding->chain[finding->chain_length - 1] : NULL;
}

/* An inference engine had requests to work on. */
static inline bool finding_holds_requests(const struct finding *finding)
{
    return finding_figure(finding, GAUGE_REQUESTS).number > 0;
}

/* A key for one GPU, or the stand-in, of one recording. */
static inline uint64_t gpu_seat(int recording, int gpu)
{
    return (uint64_t)recording << 8 | (uint64_t)(gpu + 1);
}

/* Whether the two belong on one row of the ledger. */
bool findings_are_alike(const struct finding *a, const struct finding *b);

/* Whether the names differ only in a number, as those of a pool's workers do. */
bool names_are_alike(const char *a, const char *b);

/* From 0 to 1. It follows from the basis, and is no probability. */
double finding_confidence(const struct finding *finding);
