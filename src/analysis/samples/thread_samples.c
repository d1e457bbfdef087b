#include "analysis/samples/thread_samples.h"

#include "analysis/ramp.h"
#include "base/text.h"
#include "procfs/task_files.h"

enum {
    REMEMBERED_LIMIT = 65536
};

static void remember(struct idmap *map, uint64_t id, size_t answer)
{
    if (map->count >= REMEMBERED_LIMIT)
        idmap_clear(map);
    idmap_put(map, id, answer);
}

enum thread_role thread_role_of(const char *name)
{
    /* Of libcuda, NCCL, PyTorch's distributed package, gloo, ZeroMQ, jemalloc and our own. */
    static const char *const helpers[] = {
        "cuda-EvtHandlr", "cuda0",         "NCCL ",  "pt_nccl_",    "pt_tcpstore",
        "pt_gloo_",       "gloo_tcp_loop", "ZMQbg/", "jemalloc_bg", "gpuwhy",
    };
    for (size_t i = 0; i < COUNT_OF(helpers); i++)
        if (text_starts_with(name, helpers[i]))
            return THREAD_HELPER;
    return text_starts_with(name, "pt_autograd") ? THREAD_BACKWARD : THREAD_ORDINARY;
}

static uint8_t role_of(struct thread_sampler *sampler, const struct task *who)
{
    uint64_t key = text_hash(TEXT_HASH_SEED, who->name);
    size_t role = idmap_get(&sampler->role_by_name, key);
    if (role == IDMAP_NONE) {
        role = thread_role_of(who->name);
        remember(&sampler->role_by_name, key, role);
    }
    return who->tid == who->pid ? THREAD_ORDINARY : (uint8_t)role;
}

void thread_sample_take_looks(struct thread_sample *thread, const char *waits)
{
    struct thread_wait wait;
    for (const char *at = waits; thread->look_count < LOOK_LIMIT && wait_scan(&at, &wait);) {
        thread->looks[thread->look_count++] = (uint8_t)wait.kind;
        for (int i = 0; i < wait.peer_count && thread->peer_count < WAIT_PEER_LIMIT; i++) {
            thread->peer_kinds[thread->peer_count] = (uint8_t)wait.kind;
            thread->peers[thread->peer_count++] = wait.peers[i];
        }
    }
}

static float within(double number, double highest)
{
    return (float)CLAMP(number, 0, highest);
}

static struct thread_sample *add_thread(struct thread_sampler *sampler, struct sample *sample,
                                        struct task who, const char *name, struct value cpu_pct,
                                        struct value runq_wait_ms)
{
    struct thread_sample *thread =
        sample->threads.count < SAMPLE_THREAD_LIMIT ? ARRAY_PUSH(&sample->threads) : NULL;
    if (!thread)
        return NULL;
    idmap_put(&sampler->position_by_tid, (uint64_t)who.tid, sample->threads.count - 1);
    thread->who = who;
    TEXT_COPY(thread->who.name, name);
    thread->role = role_of(sampler, &thread->who);
    thread->usage[USAGE_SECONDS] = (float)sample->seconds;
    thread->usage[USAGE_RUN_S] = within(cpu_pct.number / 100, 1) * (float)sample->seconds;
    thread->usage[USAGE_QUEUED_S] = within(runq_wait_ms.number / 1000, 1e6);
    return thread;
}

static void set_wakes(struct thread_sample *thread, struct value wakes)
{
    if (!is_present(wakes))
        return;
    thread->usage[USAGE_WAKES] = within(wakes.number, 1e12);
    thread->usage[USAGE_WAKES_KNOWN_S] = thread->usage[USAGE_SECONDS];
    thread->wake_rate = (float)ratio(thread->usage[USAGE_WAKES], thread->usage[USAGE_SECONDS]);
}

static void take_waits(struct thread_sampler *sampler, struct sample *sample,
                       const struct wait_row *row)
{
    struct thread_sample *thread =
        add_thread(sampler, sample, (struct task){row->pid, row->tid, row->ppid, ""}, row->name,
                   row->cpu_pct, row->runq_wait_ms);
    if (!thread)
        return;
    set_wakes(thread, row->slices);
    thread_sample_take_looks(thread, row->waits);
}

static enum wait_kind kind_of_row(struct thread_sampler *sampler, const struct thread_row *row)
{
    if (!row->wchan || row->state[0] == 'R')
        return wait_kind_of_state(row->state, NULL);
    uint64_t key = text_hash(TEXT_HASH_SEED + (unsigned char)row->state[0], row->wchan);
    size_t kind = idmap_get(&sampler->kind_by_wchan, key);
    if (kind == IDMAP_NONE) {
        kind = wait_kind_of_state(row->state, row->wchan);
        remember(&sampler->kind_by_wchan, key, kind);
    }
    return (enum wait_kind)kind;
}

static void take_thread(struct thread_sampler *sampler, struct sample *sample,
                        const struct thread_row *row)
{
    size_t position = idmap_get(&sampler->position_by_tid, (uint64_t)row->tid);
    struct thread_sample *thread =
        position != IDMAP_NONE
            ? &sample->threads.items[position]
            : add_thread(sampler, sample, (struct task){row->pid, row->tid, row->ppid, ""},
                         row->name, row->cpu_pct, row->runq_wait_ms);
    if (!thread)
        return;
    /* Another user's threads tell their state, but not their wait. */
    if (thread->look_count == 0 || thread->looks[0] == WAIT_OTHER)
        thread->looks[0] = (uint8_t)kind_of_row(sampler, row);
    thread->look_count = MAX(thread->look_count, 1);
    /* Slices count preemptions too, so these are the better measure of its rhythm. */
    set_wakes(thread, row->voluntary_switches);
    thread->usage[USAGE_SYSTEM_S] = within(row->sys_pct.number / 100, 1) * (float)sample->seconds;
    thread->usage[USAGE_READ_BYTES] = within(row->read_bytes.number, 1e15);
    thread->usage[USAGE_WRITTEN_BYTES] = within(row->write_bytes.number, 1e15);
    thread->usage[USAGE_MAJOR_FAULTS] = within(row->major_faults.number, 1e12);
    thread->usage[USAGE_WRITE_CALLS] = within(row->write_calls.number, 1e12);
    if (is_present(row->last_cpu))
        thread->cores = UINT64_C(1) << (unsigned)within(row->last_cpu.number, 1e6) % 64;
    if (row->affinity)
        thread->allowed_cpus = (uint16_t)cpu_list_count(row->affinity);
}

static bool is_idle(const struct thread_row *row)
{
    return row->cpu_pct.number < 1 && row->state[0] == 'S';
}

void thread_samples_take(struct thread_sampler *sampler, struct sample *sample,
                         struct program *program, const struct tick *tick)
{
    struct idmap emptied = sampler->previous_tids;
    idmap_clear(&emptied);
    sampler->previous_tids = sampler->position_by_tid;
    sampler->position_by_tid = emptied;
    ARRAY_EACH (row, &tick->waits)
        take_waits(sampler, sample, row);
    /* Where there are too many, it is the idle ones that are left out. */
    bool is_crowded = tick->waits.count + tick->threads.count > SAMPLE_THREAD_LIMIT;
    ARRAY_EACH (row, &tick->threads)
        if (!is_crowded || !is_idle(row) || row->tid == row->pid)
            take_thread(sampler, sample, row);

    int last_pid = 0;
    ARRAY_EACH (thread, &sample->threads) {
        if (thread->who.pid != last_pid)
            program_note_thread(program, &thread->who, sample->end_ns);
        last_pid = thread->who.pid;
        /* One that was born in this interval was not asleep for the part before. */
        float *usage = thread->usage;
        if (sampler->previous_tids.count && thread->looks[0] == WAIT_RUNNING &&
            thread->look_count == 1 &&
            !idmap_has(&sampler->previous_tids, (uint64_t)thread->who.tid))
            usage[USAGE_SECONDS] =
                MIN(usage[USAGE_SECONDS], usage[USAGE_RUN_S] + usage[USAGE_QUEUED_S]);
    }
}

void thread_sampler_free(struct thread_sampler *sampler)
{
    idmap_free(&sampler->position_by_tid);
    idmap_free(&sampler->previous_tids);
    idmap_free(&sampler->kind_by_wchan);
    idmap_free(&sampler->role_by_name);
}
