/* A job is the ranks that work in step, and what held them up: plain data, for the views. */
#pragma once

#include "analysis/job/rank.h"

/* From the mildest to the worst. */
enum trouble {
    TROUBLE_NONE,
    TROUBLE_STRAGGLERS,
    TROUBLE_DEATH,
    TROUBLE_HANG,
    TROUBLE_MISMATCH, /* a hang in which every rank waits, but not in the same collective */
};

/* What a group's ranks have in common. */
enum rank_state {
    RANK_STATE_AT_PLACE,
    RANK_STATE_LATE,
    RANK_STATE_ENDED,
    RANK_STATE_FAULTY_GPU,
    RANK_STATE_AT_WORK,
    RANK_STATE_GONE,    /* from a host that was looked at */
    RANK_STATE_UNSEEN,  /* in any recording */
    RANK_STATE_NO_DUMP, /* these three are by the flight recorder */
    RANK_STATE_NOT_ARRIVED,
    RANK_STATE_LEFT_BEHIND,
    RANK_STATE_COUNT,
};

typedef ARRAY(int) number_list;

/* Ranks of which the same is to be said. */
struct rank_group {
    enum rank_state state;
    bool is_culprit;
    number_list ranks; /* rising */
    int host;          /* a recording of the host that they are all on, or -1 */
    struct place place;
    struct ending ending;
    int xid;

    /* These are by the flight recorder. */
    char process_group[48], purpose[48];
    int64_t sequence;  /* of the collective, in that group */
    char operands[96]; /* where those are what differs */
};

/* Zeroed is empty. */
struct job {
    char name[RANK_ID_SIZE]; /* "" where only the process tree shows it */
    enum launcher launcher;
    int size;        /* as the launcher has it, or else as many as were seen */
    rank_list ranks; /* by rising number */
    enum bond bond;
    int host_count;
    bool is_pipeline, has_named_waits;

    enum trouble trouble;
    ARRAY(struct rank_group) groups; /* the culprits first, and then the larger */
    number_list culprits;
    int bad_host; /* a recording of the host whose ranks are the culprits, or -1 */
    double hang_s;
    double span_s;       /* for which its ranks were held against each other */
    double waited_share; /* of that, by the others for the stragglers */
    bool has_stalled;    /* for one of them, for a second or more */
    bool takes_turns;    /* they are not late all the time, nor together */
};

typedef ARRAY(struct job) job_list;

/* Finds or adds the group that is like that one, and adds the rank to it. */
void job_join_group(struct job *job, struct rank_group like, int number, int host);

/* Once all have joined: puts the groups in order, and lists the culprits. */
void job_settle_groups(struct job *job);

/* NULL if it was not seen. */
const struct rank *job_rank(const struct job *job, int number);

bool job_blames(const struct job *job, int number);
bool rank_group_has(const struct rank_group *rank_group, int number);

const char *trouble_name(enum trouble trouble);
const char *rank_state_name(enum rank_state state);

void job_free(struct job *job);
