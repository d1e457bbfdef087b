#include "analysis/job/roster.h"

#include <limits.h>

#include "analysis/ramp.h"
#include "base/clock.h"
#include "base/text.h"

enum {
    TRACK_LIMIT = 256,
    ANCESTOR_LIMIT = 16,
    EAGER_TICKS = 32, /* after which new ranks are looked for only now and then */
    SEARCH_TICKS = 4,
};

/* A thread has a look at its waits about this often, and one at its stack no less often. */
static const double look_s = 0.125, longest_sample_s = 0.06;

static const int64_t missed_within_ns = 10 * NS_PER_S;

static struct track *find(const struct roster *roster, int pid)
{
    size_t position = idmap_get(&roster->track_by_pid, (uint64_t)pid);
    return position == IDMAP_NONE ? NULL : &roster->tracks.items[position];
}

/* False if all are still there. */
static bool forget_oldest(struct roster *roster, int64_t now_ns)
{
    struct track *oldest = roster->tracks.items;
    ARRAY_EACH (track, &roster->tracks)
        oldest = track->rank.last_ns < oldest->rank.last_ns ? track : oldest;
    if (!oldest ||
        (!oldest->rank.end_ns && (!oldest->rank.last_ns || track_is_recent(oldest, now_ns))))
        return false;
    track_free(oldest);
    memmove(oldest, &roster->tracks.items[--roster->tracks.count], sizeof *oldest);
    idmap_clear(&roster->track_by_pid);
    for (size_t i = 0; i < roster->tracks.count; i++)
        idmap_put(&roster->track_by_pid, (uint64_t)roster->tracks.items[i].rank.who.pid, i);
    return true;
}

static struct track *enlist(struct roster *roster, const struct task *who, int64_t now_ns)
{
    struct track *track = find(roster, who->pid);
    if (track || (roster->tracks.count == TRACK_LIMIT && !forget_oldest(roster, now_ns)) ||
        !(track = ARRAY_PUSH(&roster->tracks)))
        return track;
    *track = (struct track){{.who = *who, .gpu = STAND_IN}, .tid = who->pid};
    track->rank.who.tid = who->pid;
    idmap_put(&roster->track_by_pid, (uint64_t)who->pid, roster->tracks.count - 1);
    return track;
}

/* The process whose variables it has, which may be itself; or NULL. */
static const struct member *root_of(const struct program *program, int pid, int *depth)
{
    *depth = 0;
    const struct member *member = program_member(program, pid);
    for (int steps = 0; member && !member->rank.launcher && steps < ANCESTOR_LIMIT; steps++) {
        member = program_member(program, member->who.ppid);
        *depth += member && !program_is_wrapper(member->who.name);
    }
    return member && member->rank.launcher ? member : NULL;
}

static bool is_sibling_of_rank(const struct roster *roster, const struct task *who)
{
    ARRAY_EACH (track, &roster->tracks)
        if (who->ppid && track->rank.who.ppid == who->ppid && !track->rank.end_ns &&
            (track->has_met || track->has_peer_threads) &&
            strcmp(track->rank.who.name, who->name) == 0)
            return true;
    return false;
}

static void search_threads(struct roster *roster, const struct program *program,
                           const struct sample *sample)
{
    ARRAY_EACH (thread, &sample->threads) {
        const struct task *who = &thread->who;
        int depth;
        bool is_nccls = thread->role == THREAD_HELPER &&
                        (text_starts_with(who->name, "NCCL") || strstr(who->name, "_nccl_"));
        bool is_for_peers =
            is_nccls || (thread->role == THREAD_HELPER && strstr(who->name, "gloo"));
        bool is_new_rank =
            who->tid == who->pid && !find(roster, who->pid) && !program_is_wrapper(who->name) &&
            ((root_of(program, who->pid, &depth) && depth == 0) || is_sibling_of_rank(roster, who));
        struct track *track =
            is_for_peers || is_new_rank ? enlist(roster, who, sample->end_ns) : NULL;
        if (track) {
            track->has_peer_threads |= is_for_peers;
            track->rank.has_nccl |= is_nccls;
        }
    }
}

static void search_stacks(struct roster *roster, const struct program *program,
                          const struct tick *tick)
{
    ARRAY_EACH (row, &tick->stacks.rows) {
        struct track *track = find(roster, row->pid);
        const struct member *member =
            track && track->has_met ? NULL : program_member(program, row->pid);
        if (!member ||
            place_of_row(&roster->places, program->sites, row, true).stance != STANCE_COLLECTIVE ||
            !(track = enlist(roster, &member->who, tick_epoch_ns(tick))))
            continue;
        /* The main thread may only have started the one that trains. */
        if (row->tid != row->pid && track->stay.seconds > 0)
            track->tid = row->tid;
    }
}

/* The others may first be seen to meet when they wait for one that has died. */
static void search_the_dead(struct roster *roster, const struct program *program, int64_t now_ns)
{
    ARRAY_EACH (member, &program->members) {
        if (!member->end_ns || now_ns - member->end_ns > missed_within_ns ||
            !ending_is_bad(member->ending) || find(roster, member->who.pid) ||
            !is_sibling_of_rank(roster, &member->who))
            continue;
        struct track *track = enlist(roster, &member->who, now_ns);
        if (track)
            track->is_in_own_code = true;
    }
}

static void give_gpu(struct track *track, const struct gpu_sample *gpu, double mib)
{
    if (!track ||
        (track->rank.gpu != gpu->index && track->rank.gpu != STAND_IN && mib <= track->gpu_mib))
        return;
    track->rank.gpu = gpu->index;
    track->gpu_mib = mib;
}

/* Ranks often leave a context on the first card, so each has the one on which it holds most. */
static void search_gpus(struct roster *roster, const struct program *program,
                        const struct sample *sample)
{
    ARRAY_EACH (process, &sample->processes) {
        const struct gpu_sample *gpu = process->role == PROCESS_OWN_ON_GPU && !process->only_draws
                                           ? sample_gpu(sample, process->gpu)
                                           : NULL;
        const struct member *member = gpu ? program_member(program, process->who.pid) : NULL;
        if (member && !member->end_ns && gpu->holding != HELD_BY_NOBODY)
            give_gpu(enlist(roster, &member->who, sample->end_ns), gpu, process->amount);
    }
    ARRAY_EACH (gpu, &sample->gpus)
        if (gpu->holding == HELD_PRESUMABLY && gpu->holders.count == 1)
            give_gpu(find(roster, gpu->holders.pids[0]), gpu, 0);
}

static void find_own_gpus(struct roster *roster, const struct sample *sample)
{
    int users[GPU_LIMIT] = {0};
    ARRAY_EACH (track, &roster->tracks)
        if (track->rank.gpu != STAND_IN && !track->rank.end_ns && !track->is_whole)
            users[track->rank.gpu]++;
    ARRAY_EACH (track, &roster->tracks) {
        const struct gpu_sample *gpu =
            track->rank.gpu == STAND_IN ? NULL : sample_gpu(sample, track->rank.gpu);
        if (gpu && is_present(gpu->load) && !track->rank.end_ns && gpu->holding != HELD_BY_NOBODY)
            track->rank.has_own_gpu = track->is_whole || users[gpu->index] == 1;
    }
}

/* Its GPU is the busiest that the program holds, once any works. */
static void enlist_whole(struct roster *roster, const struct program *program,
                         const struct sample *sample)
{
    const struct member *member =
        program->targets.count ? program_member(program, program->targets.items[0]) : NULL;
    struct task who = member                  ? member->who
                      : sample->threads.count ? sample->threads.items->who
                                              : (struct task){0};
    struct track *track =
        roster->tracks.count ? roster->tracks.items : enlist(roster, &who, sample->end_ns);
    if (!track || (roster->tick_count > 0 && !track->is_whole))
        return;
    track->is_whole = true;
    ARRAY_EACH (gpu, &sample->gpus)
        if (gpu->holding != HELD_BY_NOBODY && track->gpu_mib <= 0 && !track->has_begun)
            give_gpu(track, gpu, gpu->load.number / 1e6);
}

static void glimpse(struct roster *roster, const struct sample *sample, const struct tick *tick)
{
    ARRAY_EACH (track, &roster->tracks) {
        const struct gpu_sample *gpu =
            track->rank.gpu == STAND_IN ? NULL : sample_gpu(sample, track->rank.gpu);
        bool is_held = gpu && gpu->holding != HELD_BY_NOBODY &&
                       (gpu->holders.count == 0 || track->is_whole ||
                        holders_have(&gpu->holders, track->rank.who.pid));
        track->glimpse = (struct glimpse){.gpu = is_held ? gpu : NULL};
    }
    ARRAY_EACH (thread, &sample->threads) {
        struct track *track = thread->role == THREAD_HELPER ? NULL : find(roster, thread->who.pid);
        if (track && thread->who.tid == thread->who.pid)
            track->rank.who = thread->who;
        if (track && thread->who.tid == track->tid)
            track->glimpse.thread = thread;
        else if (track)
            track->glimpse.has_backward_thread |= thread->role == THREAD_BACKWARD;
    }
    ARRAY_EACH (row, &tick->stacks.rows) {
        struct track *track = find(roster, row->pid);
        struct glimpse *seen = track && row->tid == track->tid ? &track->glimpse : NULL;
        if (seen && !seen->rows)
            seen->rows = row;
        if (seen && row == seen->rows + seen->row_count)
            seen->row_count++;
    }
    roster->reads += tick->stacks.taken;
}

void roster_take(struct roster *roster, const struct program *program, const struct sample *sample,
                 const struct run_info *info, const struct tick *tick)
{
    if (roster->tick_count == 0 && info->rank.launch[0] && info->command_line) {
        roster->own_id = (struct rank_id){LAUNCHER_TORCH, info->rank.number, .local_number = -1};
        TEXT_COPY(roster->own_id.job, info->rank.launch);
    }
    if (roster->is_of_job)
        enlist_whole(roster, program, sample);
    if (roster->tick_count++ < EAGER_TICKS || roster->tick_count % SEARCH_TICKS == 0 ||
        program->has_new_members) {
        search_threads(roster, program, sample);
        search_stacks(roster, program, tick);
        search_the_dead(roster, program, sample->end_ns);
        search_gpus(roster, program, sample);
        find_own_gpus(roster, sample);
    }
    if (roster->tracks.count == 0)
        return;
    glimpse(roster, sample, tick);
    ARRAY_EACH (track, &roster->tracks)
        track_add(track, &roster->places, program, sample, info->interval_ns);
}

/* Several processes may have one rank's variables: a script, the program, and its workers. */
static int claim_of(const struct track *track)
{
    return track->is_whole && !track->has_met && !track->has_peer_threads
               ? 0
               : 2 * (track->rank.gpu != STAND_IN) +
                     2 * (track->has_peer_threads || track->has_met);
}

static bool descends(const struct program *program, int pid, int ancestor)
{
    const struct member *member = program_member(program, pid);
    for (int steps = 0; member && steps < ANCESTOR_LIMIT;
         steps++, member = program_member(program, member->who.ppid))
        if (member->who.ppid == ancestor)
            return true;
    return false;
}

/*
 * Its place among those that one rank's variables stand for, as under srun with a program that
 * spawns.
 */
struct brood {
    int place, count;
    bool is_outdone;
};

static struct brood brood_of(const struct roster *roster, const struct program *program,
                             const struct track *track, const struct member *root)
{
    struct brood brood = {0};
    int depth;
    ARRAY_EACH (other, &roster->tracks) {
        const struct member *its_root = root_of(program, other->rank.who.pid, &depth);
        if (other != track && claim_of(track) <= claim_of(other) &&
            (its_root != root || track->is_whole) &&
            ((track->is_whole && !claim_of(track)) ||
             (its_root && descends(program, other->rank.who.pid, track->rank.who.pid))))
            brood.is_outdone = true;
        if (!root || its_root != root)
            continue;
        bool is_peer =
            claim_of(other) >= 2 && claim_of(other) == claim_of(track) &&
            (other->rank.gpu != track->rank.gpu || other->has_peer_threads || other == track);
        brood.count += is_peer;
        brood.place += is_peer && other->rank.who.pid < track->rank.who.pid;
        brood.is_outdone |=
            claim_of(other) > claim_of(track) ||
            (!is_peer && claim_of(other) == claim_of(track) && other < track && !other->is_whole);
    }
    return brood;
}

static void identify(struct rank *rank, const struct program *program, const struct member *root,
                     struct brood brood)
{
    const struct member *top = root ? root : program_member(program, rank->who.pid);
    const struct member *parent = top ? program_member(program, top->who.ppid) : NULL;
    rank->parent = top && top->who.ppid ? top->who.ppid : rank->who.ppid;
    rank->born_ns = top ? top->followed_ns : rank->first_ns;
    rank->has_siblings_seen = parent || !program->is_named;
    if (!root) {
        rank->bond = MAX(rank->bond,
                         parent && !program_is_wrapper(parent->who.name) ? BOND_FAMILY : BOND_NONE);
        return;
    }
    rank->id = root->rank;
    rank->bond = MAX(rank->bond, root->rank.launcher == LAUNCHER_SLURM ? BOND_FAMILY : BOND_SEEN);
    if (brood.count > 1 && MAX(root->rank.number, root->rank.count) < INT_MAX / TRACK_LIMIT) {
        rank->id.number = root->rank.number * brood.count + brood.place;
        rank->id.count *= brood.count;
        rank->id.local_count = 0;
    }
}

rank_list roster_peek(const struct roster *roster, const struct program *program, int64_t end_ns,
                      bool only_lately)
{
    rank_list ranks = {0};
    ARRAY_EACH (track, &roster->tracks) {
        int depth;
        const struct member *root = root_of(program, track->rank.who.pid, &depth);
        struct brood brood = brood_of(roster, program, track, root);
        bool is_recent = track_is_recent(track, end_ns);
        if (brood.is_outdone || (only_lately && !is_recent) ||
            (!root && !claim_of(track) && !track->is_in_own_code && !track->is_whole) ||
            !ARRAY_RESERVE(&ranks, ranks.count + 1))
            continue;
        struct rank rank = track_peek(track, only_lately);
        rank.bond = track->has_peer_threads || track->has_met ? BOND_SEEN : BOND_NONE;
        rank.is_recent = is_recent;
        rank.sample_s =
            roster->reads > 0
                ? MIN(ratio(rank.watched_s * (double)roster->tracks.count, roster->reads),
                      longest_sample_s)
                : look_s;
        identify(&rank, program, root, brood);
        ranks.items[ranks.count++] = rank;
    }
    if (ranks.count == 1 && !ranks.items->id.launcher && roster->own_id.launcher) {
        ranks.items->id = roster->own_id;
        ranks.items->bond = BOND_SEEN;
    }
    return ranks;
}

void roster_free(struct roster *roster)
{
    ARRAY_EACH (track, &roster->tracks)
        track_free(track);
    ARRAY_FREE(&roster->tracks);
    idmap_free(&roster->track_by_pid);
    place_cache_free(&roster->places);
    *roster = (struct roster){.is_of_job = roster->is_of_job};
}
