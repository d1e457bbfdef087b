#include "analysis/samples/program.h"

#include "base/clock.h"
#include "base/text.h"

enum {
    MEMBER_LIMIT = 8192,
    PEER_LIMIT = 256,
    WAIT_TARGET_LIMIT = 256,
};

/* A process that is this young when recording begins was started for it. */
static const int64_t newborn_ms = 2000;

/* A program that went on for longer after a signal had taken it for something else. */
static const int64_t longest_grace_ms = 120000;

static const int64_t day_us = 86400 * INT64_C(1000000);

static int compare_newest_first(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return !a->end_ns != !b->end_ns ? COMPARE(a->end_ns, b->end_ns)
                                    : COMPARE(b->seen_ns, a->seen_ns);
}

static void forget_older_half(struct program *program)
{
    ARRAY_SORT(&program->members, compare_newest_first);
    program->members.count /= 2;
    idmap_clear(&program->member_by_pid);
    for (size_t i = 0; i < program->members.count; i++)
        idmap_put(&program->member_by_pid, (uint64_t)program->members.items[i].who.pid, i);
}

const struct member *program_member(const struct program *program, int pid)
{
    size_t position = idmap_get(&program->member_by_pid, (uint64_t)pid);
    return position == IDMAP_NONE ? NULL : &program->members.items[position];
}

static struct member *find_or_add(struct program *program, int pid, int64_t now_ns)
{
    struct member *member = (struct member *)program_member(program, pid);
    if (!member && program->members.count == MEMBER_LIMIT)
        forget_older_half(program);
    if (!member && (member = ARRAY_PUSH(&program->members)))
        idmap_put(&program->member_by_pid, (uint64_t)pid, program->members.count - 1);
    if (member) {
        member->who.pid = member->who.tid = pid;
        member->seen_ns = now_ns;
    }
    return member;
}

void program_note_thread(struct program *program, const struct task *who, int64_t now_ns)
{
    struct member *member = find_or_add(program, who->pid, now_ns);
    if (member && who->tid == who->pid)
        member->who = *who;
}

static struct member *member_of_event(struct program *program, const struct tick_event *event,
                                      int64_t now_ns)
{
    int pid = (int)event_get(event, "pid").number;
    const char *role = event_get(event, "role").text;
    struct member *member = find_or_add(program, pid, now_ns);
    if (member) {
        member->who = task_of_process(pid, event_get(event, "name").text);
        member->who.ppid = (int)event_get(event, "ppid").number;
        member->is_target = role && strcmp(role, "target") == 0;
    }
    return member;
}

static void take_start(struct program *program, const struct tick_event *event, int64_t now_ns)
{
    struct member *member = member_of_event(program, event, now_ns);
    if (!member)
        return;
    bool is_new = event_has(event, "age_ms") ? event_get(event, "age_ms").number < newborn_ms
                                             : now_ns > program->first_ns;
    *member = (struct member){member->who, member->is_target, is_new ? now_ns : 0, now_ns,
                              .followed_ns = now_ns};
    program->start_was_seen |= member->is_target && is_new && program->is_named;
}

static struct ending ending_of(const struct tick_event *event)
{
    const char *killer = event_get(event, "oom").text;
    enum oom oom = !killer ? OOM_NONE : strcmp(killer, "cgroup") == 0 ? OOM_CGROUP : OOM_KERNEL;
    if (!event_has(event, "exit_status"))
        return (struct ending){.oom = oom};
    return (struct ending){measured((double)(event_get(event, "exit_status").number & 0xff)),
                           (int)(event_get(event, "signal").number & 0x7f), .oom = oom};
}

static void take_exit(struct program *program, const struct tick_event *event, int64_t now_ns)
{
    struct member *member = member_of_event(program, event, now_ns);
    if (!member)
        return;
    member->end_ns = now_ns;
    member->ending = ending_of(event);
    if (event_has(event, "ended_us_ago"))
        member->exact_end_ns =
            now_ns - CLAMP(event_get(event, "ended_us_ago").number, -day_us, day_us) * NS_PER_US;
    size_t kept = 0;
    ARRAY_EACH (pid, &program->ranked)
        if (*pid != member->who.pid)
            program->ranked.items[kept++] = *pid;
    program->ranked.count = kept;
    if (!member->is_target || !program->is_named)
        return;
    program->has_ended = true;
    ARRAY_EACH (pid, &program->targets) {
        const struct member *target = program_member(program, *pid);
        program->has_ended &= !target || target->end_ns;
    }
    if (program->has_ended)
        program->ending = member->ending;
}

static void take_rank(struct program *program, int pid, struct rank_id rank, int64_t now_ns)
{
    struct member *member = find_or_add(program, pid, now_ns);
    if (!member)
        return;
    if (!member->rank.launcher && program->ranked.count < PEER_LIMIT)
        (void)ARRAY_ADD(&program->ranked, pid);
    member->rank = rank;
}

static void take_peer(struct program *program, const struct tick_event *event)
{
    if (program->peers.count == PEER_LIMIT)
        program->peers.count = 0;
    (void)ARRAY_ADD(&program->peers, task_of_process((int)event_get(event, "pid").number,
                                                     event_get(event, "name").text));
}

static const char *text_of(const struct tick_event *event, const char *key)
{
    const char *text = event_get(event, key).text;
    return text ? text : "";
}

const struct wait_target *program_wait_target(const struct program *program, int tid,
                                              enum wait_kind kind)
{
    ARRAY_EACH (told, &program->wait_targets)
        if (told->tid == tid && told->target.kind == kind)
            return &told->target;
    return NULL;
}

static void take_wait_target(struct program *program, const struct tick_event *event)
{
    struct thread_wait wait;
    const char *word = text_of(event, "waits");
    if (!wait_scan(&word, &wait))
        return;
    struct told_target told = {
        (int)event_get(event, "tid").number,
        {wait.kind, strcmp(text_of(event, "access"), "write") == 0, "", "", ""}};
    TEXT_COPY(told.target.name, text_of(event, "name"));
    TEXT_COPY(told.target.mount, text_of(event, "mount"));
    TEXT_COPY(told.target.file_system, text_of(event, "file_system"));

    /* The newest go last, and the oldest makes room. */
    size_t kept = 0;
    bool is_full = program->wait_targets.count == WAIT_TARGET_LIMIT;
    for (size_t i = is_full; i < program->wait_targets.count; i++) {
        const struct told_target *old = &program->wait_targets.items[i];
        if (old->tid != told.tid || old->target.kind != wait.kind)
            memmove(&program->wait_targets.items[kept++], old, sizeof *old);
    }
    program->wait_targets.count = kept;
    (void)ARRAY_ADD(&program->wait_targets, told);
}

static void take_event(struct program *program, const struct tick_event *event, int64_t now_ns)
{
    program->has_new_members |= event->type == EVENT_PROCESS_START || event->type == EVENT_RANK;
    if (event->type == EVENT_PROCESS_START) {
        take_start(program, event, now_ns);
    } else if (event->type == EVENT_RANK) {
        take_rank(program, (int)event_get(event, "pid").number, rank_id_of_event(event), now_ns);
    } else if (event->type == EVENT_PROCESS_EXIT) {
        take_exit(program, event, now_ns);
    } else if (event->type == EVENT_COMMAND_EXIT) {
        program->has_ended = true;
        program->ending = ending_of(event);
        program->ending.was_asked = event_has(event, "asked_ms_ago") &&
                                    event_get(event, "asked_ms_ago").number < longest_grace_ms;
    } else if (event->type == EVENT_PEER) {
        take_peer(program, event);
    } else if (event->type == EVENT_WAIT_TARGET) {
        take_wait_target(program, event);
    } else if (event->type == EVENT_CLOCK_SKEW &&
               llabs(event_get(event, "skew_ns").number) > llabs(program->clock_skew_ns)) {
        program->clock_skew_ns = event_get(event, "skew_ns").number;
    }
}

void program_take(struct program *program, const struct run_info *info, const struct tick *tick)
{
    int64_t now_ns = tick_epoch_ns(tick);
    program->first_ns = program->first_ns ? program->first_ns : now_ns;
    program->cpu_count = info->cpu_count;
    program->has_new_members = false;
    program->start_was_seen |= info->command_line != NULL;
    program->is_named |= !info->watches_machine && (info->targets.count || tick->threads.count);
    program->targets.count = 0;
    ARRAY_EACH (pid, &info->targets) {
        (void)ARRAY_ADD(&program->targets, *pid);
        find_or_add(program, *pid, now_ns);
    }
    ARRAY_EACH (event, &tick->events)
        take_event(program, event, now_ns);
    /* Without events, the end of the program is that of its threads. */
    ARRAY_EACH (row, &tick->system) {
        bool has_threads = row->proc_threads.number >= 1 || tick->threads.count > 0;
        if (program->is_named && program->has_had_threads && !info->host[0])
            program->has_ended = !has_threads;
        program->has_had_threads |= has_threads;
    }
}

struct sighted_thread *program_sighted(const struct program *program, int tid)
{
    size_t position = idmap_get(&program->sighted_by_tid, (uint64_t)tid);
    return position == IDMAP_NONE ? NULL : &program->sighted.items[position];
}

struct sighted_thread *program_sight(struct program *program, int tid)
{
    struct sighted_thread *known = program_sighted(program, tid);
    if (known)
        return known;
    if (program->sighted.count == (size_t)16 * SAMPLE_THREAD_LIMIT) {
        program->sighted.count = 0;
        idmap_clear(&program->sighted_by_tid);
    }
    if (!ARRAY_PUSH(&program->sighted))
        return NULL;
    idmap_put(&program->sighted_by_tid, (uint64_t)tid, program->sighted.count - 1);
    return &program->sighted.items[program->sighted.count - 1];
}

void program_free(struct program *program)
{
    ARRAY_FREE(&program->sighted);
    idmap_free(&program->sighted_by_tid);
    ARRAY_FREE(&program->targets);
    ARRAY_FREE(&program->members);
    idmap_free(&program->member_by_pid);
    ARRAY_FREE(&program->peers);
    ARRAY_FREE(&program->ranked);
    ARRAY_FREE(&program->wait_targets);
    *program = (struct program){0};
}
