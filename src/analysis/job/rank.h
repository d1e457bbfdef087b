/* What one recording shows of one rank: plain data, to be held against the other ranks'. */
#pragma once

#include "analysis/finding.h"
#include "analysis/job/place.h"
#include "analysis/job/rank_buckets.h"
#include "analysis/samples/program.h"
#include "model/rank_id.h"

/* What there is to say that it works in step with others. */
enum bond {
    BOND_NONE,
    BOND_FAMILY, /* they were started together, as the runs of a sweep are too */
    BOND_SEEN,   /* by its launcher, its threads or its stacks; or the user says so */
};

/* A place with the time that the rank spent there. */
struct haunt {
    struct place place;
    double seconds;
};

/* A time for which it was at one place, and showed no sign of work. */
struct stay {
    struct place place;
    int64_t start_ns, end_ns;
    double seconds, busy_s;
    double wakes; /* of its thread, after the first tick */
};

/* Its GPU's clock while that was busy. */
struct busy_clock {
    double seconds, mhz;
    enum detail reason; /* the last that the driver gave for holding it down, if any */
};

struct rank {
    struct rank_id id;   /* without a launcher, it is numbered with its job */
    int recording, host; /* the second is the first recording of its host */
    struct task who;
    int parent; /* the id of what started it, past any shell */
    enum bond bond;
    int gpu;          /* or STAND_IN */
    bool has_own_gpu; /* whose load is known, and which no other rank works on */
    bool has_nccl;
    bool has_siblings_seen; /* so that one which is missing from its host is gone */
    bool is_serving;        /* it has waited for requests */

    int64_t born_ns; /* when its process was first followed, which may be before first_ns */
    int64_t first_ns, last_ns;
    int64_t offset_ns; /* added to its times, it gives the job's */
    double watched_s;
    double sample_s; /* for which one look at its thread stands */
    struct rank_buckets buckets;
    ARRAY(struct haunt) haunts;
    struct busy_clock clock;
    double awaited_s; /* in which nearly all the others were seen to wait for it in a collective */

    struct stay stay;      /* in which it ended, with no seconds if there is none */
    double longest_stay_s; /* of those that it went on from */
    bool is_astir;         /* at the end, its GPU or its disk was at work */
    struct place last_place;
    struct finding hang; /* of its GPU, as that account has it */

    int64_t end_ns; /* 0 unless it has ended */
    bool is_end_exact;
    bool is_recent; /* it was there until near the end of its recording */
    struct ending ending;
    int xid;
    bool has_lost_gpu;
    int64_t fault_ns; /* of either */

    /* The job's findings. */
    double own_loss_s;   /* of its GPU, for a cause that is no other rank */
    double vague_loss_s; /* in waits that may be either */
    enum standing {
        STANDING_CLEAR,
        STANDING_VICTIM,
        STANDING_CULPRIT
    } standing;
    double lag_s;    /* by which it came late */
    double caused_s; /* its part of what the latest held the job up */
    double waited_s; /* for those that did */
};

typedef ARRAY(struct rank) rank_list;

struct rank rank_copy(const struct rank *rank);
void rank_free(struct rank *rank);
void ranks_free(rank_list *ranks);

/* Its time at places of that stance, or with that key. */
double rank_stance_s(const struct rank *rank, enum stance stance);
double rank_place_s(const struct rank *rank, uint64_t key);
