#include "analysis/job/flight.h"

#include "base/idmap.h"
#include "base/text.h"

/* A process group, from all the dumps. */
struct group {
    const struct flight_group *listed; /* with its ranks, or NULL where no dump has them */
    bool is_default;
    int64_t least_reached, most_finished; /* among the members that say */
    size_t known;                         /* how many those are */
    const struct flight_entry *head;      /* the latest at which some rank stands */
    const struct flight_dump *head_dump;
};

/* One collective of one group, among the entries that were kept. */
struct collective {
    uint64_t signature; /* of the first rank's call */
    bool differs;
    size_t left_behind, heads;
};

struct inquiry {
    const flight_dump_list *dumps;
    struct job job;
    ARRAY(struct group) groups;
    ARRAY(struct collective) collectives;
    struct idmap group_by_name, collective_by_key;
    struct idmap awaited; /* for each rank that is waited for, the position of a waiter's dump */
    ARRAY(const struct flight_entry *) heads; /* of each dump, or NULL */
};

static uint64_t name_key(const struct flight_group *group)
{
    return text_hash(TEXT_HASH_SEED, group->name);
}

static struct group *group_of(const struct inquiry *inquiry, const struct flight_dump *dump,
                              const struct flight_entry *entry)
{
    return &inquiry->groups.items[idmap_get(&inquiry->group_by_name,
                                            name_key(&dump->groups.items[entry->group]))];
}

static uint64_t collective_key(const struct flight_dump *dump, const struct flight_entry *entry)
{
    return name_key(&dump->groups.items[entry->group]) + 2 * (uint64_t)entry->sequence +
           entry->is_pairwise;
}

static struct collective *collective_of(const struct inquiry *inquiry,
                                        const struct flight_dump *dump,
                                        const struct flight_entry *entry)
{
    return &inquiry->collectives
                .items[idmap_get(&inquiry->collective_by_key, collective_key(dump, entry))];
}

static bool take_group(struct inquiry *inquiry, const struct flight_group *own)
{
    if (!idmap_has(&inquiry->group_by_name, name_key(own)) &&
        !(ARRAY_ADD(&inquiry->groups,
                    (struct group){.least_reached = INT64_MAX, .most_finished = -1}) &&
          idmap_put(&inquiry->group_by_name, name_key(own), inquiry->groups.count - 1)))
        return false;
    struct group *group = &inquiry->groups.items[idmap_get(&inquiry->group_by_name, name_key(own))];
    group->listed = own->ranks.count > 0 ? own : group->listed;
    group->is_default |= strcmp(own->description, "default_pg") == 0;
    group->most_finished = MAX(group->most_finished, own->finished);
    group->least_reached =
        own->reached >= 0 ? MIN(group->least_reached, own->reached) : group->least_reached;
    group->known += own->reached >= 0;
    return true;
}

static bool take_entry(struct inquiry *inquiry, const struct flight_dump *dump,
                       const struct flight_entry *entry)
{
    uint64_t signature = text_hash(text_hash(TEXT_HASH_SEED, entry->operation), entry->operands);
    if (!idmap_has(&inquiry->collective_by_key, collective_key(dump, entry)) &&
        !(ARRAY_ADD(&inquiry->collectives, (struct collective){.signature = signature}) &&
          idmap_put(&inquiry->collective_by_key, collective_key(dump, entry),
                    inquiry->collectives.count - 1)))
        return false;
    struct collective *collective = collective_of(inquiry, dump, entry);
    collective->differs |= !entry->is_pairwise && collective->signature != signature;
    return true;
}

static bool gather(struct inquiry *inquiry)
{
    bool has_room = ARRAY_RESERVE(&inquiry->heads, inquiry->dumps->count);
    ARRAY_EACH (dump, inquiry->dumps) {
        inquiry->job.size = MAX(inquiry->job.size, MAX(dump->least_size, dump->rank + 1));
        ARRAY_EACH (group, &dump->groups)
            has_room = has_room && take_group(inquiry, group);
        ARRAY_EACH (entry, &dump->entries)
            has_room = has_room && take_entry(inquiry, dump, entry);
    }
    return has_room;
}

/* Gloo lists no ranks, so a group then has those that used it, and no group has only one. */
static size_t size_of(const struct inquiry *inquiry, const struct group *group)
{
    return group->listed       ? group->listed->ranks.count
           : group->is_default ? (size_t)inquiry->job.size
                               : MAX(group->known, 2);
}

/*
 * A collective that failed is retired like any other, but not all of its ranks have the like of it.
 */
static bool is_unmatched(const struct inquiry *inquiry, const struct flight_dump *dump,
                         const struct flight_entry *entry)
{
    const struct group *group = group_of(inquiry, dump, entry);
    bool is_last = entry == &dump->entries.items[dump->entries.count - 1];
    return !entry->is_pairwise && entry->sequence > group->most_finished &&
           (collective_of(inquiry, dump, entry)->differs ||
            entry->sequence == group->least_reached + 1 ||
            (is_last && group->known < size_of(inquiry, group)));
}

static const struct flight_entry *head_of(const struct inquiry *inquiry,
                                          const struct flight_dump *dump)
{
    ARRAY_EACH (entry, &dump->entries)
        if (entry->state == FLIGHT_OPEN ||
            (entry->state == FLIGHT_RETIRED && is_unmatched(inquiry, dump, entry)))
            return entry;
    return NULL;
}

static int compare_to_dump(const void *rank, const void *dump)
{
    return COMPARE(*(const int *)rank, ((const struct flight_dump *)dump)->rank);
}

static const struct flight_dump *dump_of(const struct inquiry *inquiry, int rank)
{
    return bsearch(&rank, inquiry->dumps->items, inquiry->dumps->count,
                   sizeof *inquiry->dumps->items, compare_to_dump);
}

enum turnout {
    NOT_ARRIVED,
    ARRIVED,
    PAST_IT,
};

/* Without an entry of the group, a rank's counts say how far it got, though not in which group. */
static enum turnout arrival_of(const struct flight_dump *dump, const struct flight_group *like,
                               int64_t sequence)
{
    bool is_just_short = sequence <= 1, is_past = false;
    ARRAY_EACH (group, &dump->groups)
        if (group->reached >= 0 && strcmp(group->name, like->name) == 0)
            return group->reached < sequence ? NOT_ARRIVED : ARRIVED;
    ARRAY_EACH (count, &dump->loose_counts) {
        is_just_short |= *count == sequence - 1;
        is_past |= *count == sequence;
    }
    return is_past && !is_just_short ? PAST_IT : NOT_ARRIVED;
}

static bool uses_group(const struct flight_dump *dump, const struct flight_group *like)
{
    ARRAY_EACH (group, &dump->groups)
        if (strcmp(group->name, like->name) == 0)
            return true;
    return false;
}

static void await(struct inquiry *inquiry, int rank, const struct flight_dump *waiter)
{
    size_t known = idmap_get(&inquiry->awaited, (uint64_t)rank),
           position = (size_t)(waiter - inquiry->dumps->items);
    /* The wait that most ranks are in tells most. */
    if (known == IDMAP_NONE ||
        collective_of(inquiry, waiter, inquiry->heads.items[position])->heads >
            collective_of(inquiry, &inquiry->dumps->items[known], inquiry->heads.items[known])
                ->heads)
        idmap_put(&inquiry->awaited, (uint64_t)rank, position);
}

/* Gives whether all its members have arrived. */
static bool find_absentees(struct inquiry *inquiry, struct group *group)
{
    const struct flight_group *own = &group->head_dump->groups.items[group->head->group];
    size_t count = group->listed ? group->listed->ranks.count : (size_t)inquiry->job.size,
           arrived = 0;
    for (size_t i = 0; i < count; i++) {
        int rank = group->listed ? group->listed->ranks.items[i] : (int)i;
        const struct flight_dump *dump = dump_of(inquiry, rank);
        bool may_be_member = group->listed || group->is_default || !dump || uses_group(dump, own) ||
                             group->known < 2 || group->head->sequence <= 1;
        enum turnout progress = dump ? arrival_of(dump, own, group->head->sequence) : NOT_ARRIVED;
        arrived += progress != NOT_ARRIVED;
        if (progress == PAST_IT && group->listed)
            group->most_finished = MAX(group->most_finished, group->head->sequence);
        if (progress == NOT_ARRIVED && may_be_member)
            await(inquiry, rank, group->head_dump);
    }
    return arrived >= size_of(inquiry, group);
}

/* Gives whether some collective stands although all its ranks are in it. */
static bool find_waits(struct inquiry *inquiry)
{
    bool is_any_complete = false;
    ARRAY_EACH (dump, inquiry->dumps) {
        const struct flight_entry *head = inquiry->heads.items[inquiry->heads.count++] =
            head_of(inquiry, dump);
        struct group *group = head ? group_of(inquiry, dump, head) : NULL;
        if (group && !head->is_pairwise) {
            collective_of(inquiry, dump, head)->heads++;
            group->head_dump =
                !group->head || head->sequence > group->head->sequence ? dump : group->head_dump;
            group->head = group->head_dump == dump ? head : group->head;
        }
    }
    ARRAY_EACH (dump, inquiry->dumps) {
        const struct flight_entry *head = inquiry->heads.items[dump - inquiry->dumps->items];
        const struct flight_group *listed = head ? group_of(inquiry, dump, head)->listed : NULL;
        if (head && head->peer >= 0 && (!listed || (size_t)head->peer < listed->ranks.count))
            await(inquiry, listed ? listed->ranks.items[head->peer] : head->peer, dump);
    }
    ARRAY_EACH (group, &inquiry->groups)
        if (group->head && find_absentees(inquiry, group))
            is_any_complete |= collective_of(inquiry, group->head_dump, group->head)->heads >=
                               size_of(inquiry, group);
    return is_any_complete;
}

/* A collective with a root may end on one rank before another has begun it. */
static bool is_left_behind(const struct inquiry *inquiry, const struct flight_dump *dump,
                           const struct flight_entry *entry)
{
    static const char *const mutual[] = {"all_",           "allreduce", "allgather",
                                         "reduce_scatter", "barrier",   NULL};
    return entry->state == FLIGHT_OPEN && !entry->is_pairwise &&
           text_has_any(entry->operation, mutual) &&
           entry->sequence == dump->groups.items[entry->group].finished + 1 &&
           entry->sequence <= group_of(inquiry, dump, entry)->most_finished;
}

/* Of those that its peers have finished, the one that most ranks share; or NULL. */
static const struct flight_entry *unfinished_of(const struct inquiry *inquiry,
                                                const struct flight_dump *dump)
{
    const struct flight_entry *best = NULL;
    ARRAY_EACH (entry, &dump->entries)
        if (is_left_behind(inquiry, dump, entry) &&
            (!best || collective_of(inquiry, dump, entry)->left_behind >
                          collective_of(inquiry, dump, best)->left_behind))
            best = entry;
    return best;
}

static struct rank_group group_at(const struct inquiry *inquiry, enum rank_state state,
                                  const struct flight_dump *dump, const struct flight_entry *entry)
{
    const struct flight_group *group = &dump->groups.items[entry->group];
    struct rank_group rank_group = {state, state != RANK_STATE_AT_PLACE,
                                    .sequence = entry->is_pairwise ? 0 : entry->sequence};
    if (state != RANK_STATE_NOT_ARRIVED && state != RANK_STATE_NO_DUMP)
        place_set_frame(&rank_group.place, entry->function, entry->file, entry->line);
    rank_group.place.stance = entry->is_pairwise ? STANCE_POINT_TO_POINT : STANCE_COLLECTIVE;
    rank_group.place.key = text_hash(TEXT_HASH_SEED, entry->operation);
    TEXT_COPY(rank_group.place.collective, entry->operation);
    bool is_described = *group->description && strcmp(group->description, "undefined") != 0;
    if (!entry->is_pairwise) {
        TEXT_COPY(rank_group.process_group, group->name);
        TEXT_COPY(rank_group.purpose, is_described ? group->description : "");
    }
    if (collective_of(inquiry, dump, entry)->differs)
        TEXT_COPY(rank_group.operands, entry->operands);
    return rank_group;
}

static void join_groups(struct inquiry *inquiry)
{
    const struct flight_dump *dumps = inquiry->dumps->items;
    ARRAY_EACH (dump, inquiry->dumps)
        ARRAY_EACH (entry, &dump->entries)
            collective_of(inquiry, dump, entry)->left_behind +=
                is_left_behind(inquiry, dump, entry);
    for (int rank = 0; rank < inquiry->job.size; rank++) {
        const struct flight_dump *dump = dump_of(inquiry, rank);
        const struct flight_entry *head = dump ? inquiry->heads.items[dump - dumps] : NULL;
        const struct flight_entry *unfinished = dump ? unfinished_of(inquiry, dump) : NULL;
        size_t waiter = idmap_get(&inquiry->awaited, (uint64_t)rank);
        struct rank_group rank_group = {.state = dump ? RANK_STATE_AT_WORK : RANK_STATE_NO_DUMP};
        if (unfinished || head)
            rank_group =
                group_at(inquiry, unfinished ? RANK_STATE_LEFT_BEHIND : RANK_STATE_AT_PLACE, dump,
                         unfinished ? unfinished : head);
        else if (waiter != IDMAP_NONE)
            rank_group = group_at(inquiry, dump ? RANK_STATE_NOT_ARRIVED : RANK_STATE_NO_DUMP,
                                  &dumps[waiter], inquiry->heads.items[waiter]);
        job_join_group(&inquiry->job, rank_group, rank, -1);
    }
}

/*
 * Where most dumps are missing and those that are there show a culprit, they were only not
 * collected.
 */
static void excuse_missing(struct inquiry *inquiry)
{
    bool has_other_culprit = false;
    ARRAY_EACH (rank_group, &inquiry->job.groups)
        has_other_culprit |= rank_group->is_culprit && rank_group->state != RANK_STATE_NO_DUMP;
    ARRAY_EACH (rank_group, &inquiry->job.groups)
        if (has_other_culprit && rank_group->state == RANK_STATE_NO_DUMP &&
            2 * inquiry->dumps->count <= (size_t)inquiry->job.size)
            rank_group->is_culprit = false;
}

static const struct flight_entry *head_of_group(const struct inquiry *inquiry,
                                                const struct rank_group *rank_group,
                                                const struct flight_dump **dump)
{
    *dump = rank_group->state == RANK_STATE_AT_PLACE && rank_group->ranks.count
                ? dump_of(inquiry, rank_group->ranks.items[0])
                : NULL;
    return *dump ? inquiry->heads.items[*dump - inquiry->dumps->items] : NULL;
}

/* The largest group is in the right; of equal ones, that whose call is not new. */
static bool find_mismatch(struct inquiry *inquiry, bool only_within_collectives)
{
    size_t best = 0, tied = 0, neighbours = 0;
    for (int pass = 0; pass < 2; pass++) {
        ARRAY_EACH (rank_group, &inquiry->job.groups) {
            const struct flight_dump *dump;
            const struct flight_entry *head = head_of_group(inquiry, rank_group, &dump);
            if (!head || (only_within_collectives && !collective_of(inquiry, dump, head)->differs))
                continue;
            size_t score = 2 * rank_group->ranks.count + head->is_usual;
            if (pass == 0) {
                tied = score > best ? 1 : tied + (score == best);
                best = MAX(best, score);
                neighbours++;
            } else if (neighbours > 1) {
                rank_group->is_culprit = score < best || tied > 1;
            }
        }
    }
    return neighbours > 1;
}

static void judge(struct inquiry *inquiry)
{
    struct job *job = &inquiry->job;
    bool is_any_complete = find_waits(inquiry), has_waiters = false;
    join_groups(inquiry);
    excuse_missing(inquiry);
    job_settle_groups(job);
    ARRAY_EACH (head, &inquiry->heads)
        has_waiters |= *head != NULL;
    bool is_mismatch =
        find_mismatch(inquiry, true) ||
        (job->culprits.count == 0 && !is_any_complete && find_mismatch(inquiry, false));
    job->trouble = is_mismatch ? TROUBLE_MISMATCH : has_waiters ? TROUBLE_HANG : TROUBLE_NONE;
    job_settle_groups(job);
}

struct explanation flight_explain(const flight_dump_list *dumps)
{
    struct inquiry inquiry = {
        dumps, .job = {.launcher = LAUNCHER_TORCH, .bond = BOND_SEEN, .bad_host = -1}};
    struct explanation explanation = {.status = STATUS_UNKNOWN, .doubt = DOUBT_NOTHING_PENDING};
    if (dumps->count > 0 && gather(&inquiry))
        judge(&inquiry);
    if (inquiry.job.trouble)
        explanation = (struct explanation){.status = STATUS_HUNG};
    if (!ARRAY_ADD(&explanation.jobs, inquiry.job))
        job_free(&inquiry.job);
    ARRAY_FREE(&inquiry.groups);
    ARRAY_FREE(&inquiry.collectives);
    ARRAY_FREE(&inquiry.heads);
    idmap_free(&inquiry.group_by_name);
    idmap_free(&inquiry.collective_by_key);
    idmap_free(&inquiry.awaited);
    return explanation;
}
