#include "analysis/joining.h"

#include "analysis/job/jobs.h"
#include "analysis/status.h"
#include "analysis/totalling.h"
#include "base/text.h"

enum {
    WARNING_LIMIT = 64
};

/* What is no sum is the first's. */
static void begin(struct explanation *whole, const struct explanation *first)
{
    *whole = (struct explanation){first->start_ns,
                                  first->end_ns,
                                  .runs = first->runs,
                                  .format = first->format,
                                  .log_limits = first->log_limits,
                                  .window = first->window,
                                  .interval_s = first->interval_s,
                                  .status = first->status,
                                  .doubt = first->doubt,
                                  .ending = first->ending,
                                  .never_used_gpu = true,
                                  .frames = first->frames,
                                  .sites = sites_share(first->sites)};
}

static void join_facts(struct explanation *whole, const struct explanation *part)
{
    whole->duration_s = MAX(whole->duration_s, part->duration_s);
    whole->shortest_stall_s = MAX(whole->shortest_stall_s, part->shortest_stall_s);
    whole->wholeness = MAX(whole->wholeness, part->wholeness);
    whole->recorded_gpus |= part->recorded_gpus;
    whole->has_gpu |= part->has_gpu;
    whole->has_progress |= part->has_progress;
    whole->start_was_seen |= part->start_was_seen;
    whole->never_used_gpu &= part->never_used_gpu;
    whole->ending = ending_is_bad(whole->ending) || ending_is_clean(part->ending) ? whole->ending
                                                                                  : part->ending;
    whole->doubt = part->status > whole->status ? part->doubt : whole->doubt;
    whole->status = MAX(whole->status, part->status);
    whole->stack_reads += part->stack_reads;
    whole->torn_stacks += part->torn_stacks;
    whole->late_frame_count += part->late_frame_count;
    whole->longest_frame_s = MAX(whole->longest_frame_s, part->longest_frame_s);
    whole->episode_count += part->episode_count;
    whole->freeze_count += part->freeze_count;
    gauge_sums_merge(&whole->gauges, &part->gauges);
    trace_summary_merge(&whole->trace, &part->trace);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        whole->phase_s[phase] += part->phase_s[phase] * part->gpus_in_play;
    for (enum stack_obstacle obstacle = 1; obstacle < OBSTACLE_COUNT; obstacle++) {
        int count = (int)MIN(
            (int64_t)whole->withheld[obstacle].count + part->withheld[obstacle].count, INT32_MAX);
        if (whole->withheld[obstacle].count == 0)
            whole->withheld[obstacle] = part->withheld[obstacle];
        whole->withheld[obstacle].count = count;
    }
    ARRAY_EACH (fault, &part->clock_faults)
        if (whole->clock_faults.count < CLOCK_FAULT_LIMIT)
            (void)ARRAY_ADD(&whole->clock_faults, *fault);
}

static void add_findings(finding_list *findings, const finding_list *more, int recording,
                         size_t limit)
{
    ARRAY_EACH (finding, more)
        if (findings->count < limit && ARRAY_ADD(findings, *finding))
            findings->items[findings->count - 1].recording = recording;
}

/*
 * Each rank's recording may have all of its host's GPUs, and those that it does not hold count
 * once.
 */
static void join_gpus(struct joining *joining, const struct explanation *part, int recording,
                      int host)
{
    struct explanation *whole = &joining->whole;
    ARRAY_EACH (gpu, &part->gpus) {
        size_t known = gpu->index == STAND_IN
                           ? IDMAP_NONE
                           : idmap_get(&joining->total_by_gpu, gpu_seat(host, gpu->index));
        bool replaces = known != IDMAP_NONE && !whole->gpus.items[known].is_in_play;
        if (known != IDMAP_NONE && !gpu->is_in_play)
            continue;
        struct gpu_total *total = replaces ? &whole->gpus.items[known] : ARRAY_PUSH(&whole->gpus);
        if (!total)
            continue;
        *total = *gpu;
        total->recording = recording;
        idmap_put(&joining->total_by_gpu, gpu_seat(host, gpu->index),
                  (size_t)(total - whole->gpus.items));
    }
}

/* Every task of srun may have looked at the same host. */
static bool is_repeat(struct joining *joining, const struct explanation *part, int host)
{
    bool has_news = part->ranks.count == 0;
    ARRAY_EACH (rank, &part->ranks) {
        uint64_t key = text_hash(gpu_seat(host, 0) << 24 ^ (uint64_t)rank->who.pid, rank->id.job) +
                       (uint64_t)rank->id.number;
        has_news |= !rank->id.launcher || !idmap_has(&joining->seen_ranks, key);
        idmap_put(&joining->seen_ranks, key, 0);
    }
    return !has_news;
}

void joining_add(struct joining *joining, struct explanation *part)
{
    struct explanation *whole = &joining->whole;
    int recording = (int)whole->recordings.count;
    struct recorded recorded =
        part->recordings.count ? part->recordings.items[0] : (struct recorded){0};
    uint64_t name = text_hash(TEXT_HASH_SEED, recorded.host);
    if (recording == 0)
        begin(whole, part);
    if (!idmap_has(&joining->first_by_host, name))
        idmap_put(&joining->first_by_host, name, (size_t)recording);
    int host = (int)MIN(idmap_get(&joining->first_by_host, name), (size_t)recording);
    if (!ARRAY_ADD(&whole->recordings, recorded) || is_repeat(joining, part, host)) {
        ranks_free(&part->ranks);
        return;
    }
    join_facts(whole, part);
    join_gpus(joining, part, recording, host);
    add_findings(&whole->episodes, &part->episodes, recording, SIZE_MAX);
    add_findings(&whole->warnings, &part->warnings, recording, WARNING_LIMIT);
    if (weight_of_hang(&part->hang) > weight_of_hang(&whole->hang)) {
        whole->hang = part->hang;
        whole->hang.recording = recording;
    }
    ARRAY_EACH (loss, &part->losses)
        if (ARRAY_ADD(&whole->losses, *loss))
            whole->losses.items[whole->losses.count - 1].finding.recording = recording;
    ARRAY_EACH (rank, &part->ranks) {
        rank->recording = recording;
        rank->host = host;
        rank->bond = part->ranks.count == 1 && !rank->id.launcher ? BOND_SEEN : rank->bond;
        if (!ARRAY_ADD(&whole->ranks, *rank))
            rank_free(rank);
    }
    ARRAY_FREE(&part->ranks);
}

struct explanation joining_finish(struct joining *joining)
{
    struct explanation *whole = &joining->whole;
    explanation_total(whole);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        whole->phase_s[phase] /= MAX(whole->gpus_in_play, 1);
    jobs_judge(whole);
    idmap_free(&joining->first_by_host);
    idmap_free(&joining->total_by_gpu);
    idmap_free(&joining->seen_ranks);
    return *whole;
}
