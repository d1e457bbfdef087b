/* All that was found in a recording. */
#pragma once

#include "analysis/finding.h"

/* Something wrong with the clock, whether or not it stalled anything. */
struct clock_fault {
    enum event_type type;
    int64_t time_ns;
    int64_t size_ns;
    int cpu, other_cpu;
    char from[32], to[32];
};

struct gpu_use {
    int index;
    bool is_in_play;
    double sums[GAUGE_GPU_COUNT], known_s[GAUGE_GPU_COUNT];
};

enum {
    EPISODE_LIMIT = 10000,
    CLOCK_FAULT_LIMIT = 16,
    FREEZE_LIMIT = 200,
};

/* Less work than this has no steady finding. */
#define SHORTEST_STEADY_S 1.5

struct explanation {
    int64_t start_ns, end_ns;
    double duration_s; /* without gaps */
    int runs;
    enum wholeness wholeness; /* of the recording, which whoever read it fills in */
    double interval_s, shortest_stall_s;
    struct origin window; /* of the GPU's figure; without a source if that is not known */
    bool has_gpu, has_progress;
    bool lacks_named_progress, lacks_named_thread;
    struct value exit_status; /* of the last run's command, as a shell has it */
    int exit_signal;          /* or 0 */

    double idle_s;     /* lost in the episodes and the steady findings */
    double gpu_idle_s; /* the part of that in which the GPU was idle */
    double seconds_by_cause[CAUSE_COUNT], seconds_by_root_cause[CAUSE_COUNT];
    ARRAY(struct finding) episodes; /* in time order; past the limit, the shortest are left out */
    uint64_t episode_count;
    struct finding steady; /* of several runs, the largest; with no seconds if there is none */
    struct finding start_up, shut_down; /* the same */
    double start_up_s, shut_down_s;
    double healthy_util_sum, healthy_util_s; /* of the GPU that did worst */

    struct frame_rate frames;
    uint64_t late_frame_count;
    double longest_frame_s; /* of the late ones */

    ARRAY(struct freeze *) freezes; /* the longest, in time order */
    uint64_t freeze_count;

    ARRAY(struct clock_fault) clock_faults;
    ARRAY(struct gpu_use) gpus;
};

/* Adds its lost time to the totals; an episode is also listed. */
void explanation_count_loss(struct explanation *explanation, const struct finding *finding);
void explanation_add_episode(struct explanation *explanation, const struct finding *finding);

/* Puts the episodes in time order, once all runs have ended. */
void explanation_sort(struct explanation *explanation);

/* The finding that stands for most of that cause's time, or NULL. */
const struct finding *explanation_example(const struct explanation *explanation, enum cause cause);

/* The episodes that lost most time, in time order, for the caller to free. */
typedef ARRAY(const struct finding *) episode_picks;
episode_picks explanation_longest(const struct explanation *explanation, size_t count);

/* Over the GPUs in play. */
struct value explanation_gpu_mean(const struct explanation *explanation, enum gauge gauge);

void explanation_free(struct explanation *explanation);
