/*
 * Tells of each stop of each GPU job. The loader joins them, so nothing here is kept for a job,
 * and nothing is left behind by one that is never done. It points the programs at their targets.
 */
#include "sources/kernel/bpf/drm_types.h"
#include "sources/kernel/bpf/jobs_abi.h"

char licence[] SEC("license") = "Dual MIT/GPL";

struct jobs_shared shared;

enum {
    LINK_LIMIT = 4,
    MEMBER_LIMIT = 8,
};

/* Times are 0 outside what they time. */
struct thread_state {
    __u64 request_ns, memory_ns, memory_since_ns, call_since_ns;
    __u32 memory_depth, command;
};

/* For each thread that has called a GPU driver, until it ends. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct thread_state);
} threads SEC(".maps");

/* By address: the fences whose signal no other event will tell of. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, __u64);
    __type(value, __u8);
} awaited SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, DRIVER_JOB_RING_BYTES);
} records SEC(".maps");

static __always_inline struct thread_state *own_state(void)
{
    return bpf_task_storage_get(&threads, bpf_get_current_task_btf(), NULL, 0);
}

static __always_inline struct thread_state *fresh_state(void)
{
    struct thread_state *state = bpf_task_storage_get(&threads, bpf_get_current_task_btf(), NULL,
                                                      BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!state)
        return NULL;
    /* The kernel has room to watch for only so many returns at once. */
    if (state->call_since_ns)
        __sync_fetch_and_add(&shared.lost, 1);
    *state = (struct thread_state){0};
    return state;
}

static __always_inline void *begin_record(__u64 size, __u32 type, struct fence_numbers fence)
{
    struct driver_job_record *record = bpf_ringbuf_reserve(&records, size, 0);
    if (record)
        *record = (struct driver_job_record){
            type, 0, type == DRIVER_JOB_RECORD_DEPENDENCY ? 0 : bpf_ktime_get_ns(), fence};
    else
        __sync_fetch_and_add(&shared.lost, 1);
    return record;
}

/* Waking the reader costs more than all the rest, and it comes by at each tick anyway. */
static __always_inline void submit(void *record)
{
    bool is_filling = bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) > DRIVER_JOB_RING_BYTES / 2;
    bpf_ringbuf_submit(record, is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline int tell(__u32 type, __u32 flags, struct fence_numbers fence)
{
    struct driver_job_record *record = begin_record(sizeof *record, type, fence);
    if (record) {
        record->flags = flags;
        submit(record);
    }
    return 0;
}

static __always_inline struct fence_numbers numbers_of(struct dma_fence *fence)
{
    return (struct fence_numbers){fence->context, fence->seqno};
}

static __always_inline void note_submitter(struct submitter *who)
{
    struct task_struct *task = bpf_get_current_task_btf(), *leader = task->group_leader;
    who->pid =
        shared.our_level ? id_in(leader, shared.our_level, shared.our_namespace) : task->tgid;
    who->tid = shared.our_level ? id_in(task, shared.our_level, shared.our_namespace) : task->pid;
    bpf_probe_read_kernel(who->name, sizeof who->name, leader->comm);
}

static __always_inline int tell_queued(struct dma_fence *fence, __u32 flags,
                                       const void *ring_address, const char *device,
                                       const char *ring)
{
    struct queued_record *record =
        begin_record(sizeof *record, DRIVER_JOB_RECORD_QUEUED, numbers_of(fence));
    if (!record)
        return 0;
    struct thread_state *state = own_state();
    record->head.flags = flags;
    record->ring_address = (__u64)ring_address;
    record->request_ns = state ? state->request_ns : 0;
    record->memory_ns = state ? state->memory_ns : 0;
    /* Moving a buffer takes jobs of its own. */
    if (state && state->memory_depth)
        record->memory_ns += record->head.time_ns - state->memory_since_ns;
    note_submitter(&record->who);
    bpf_probe_read_kernel_str(record->device, sizeof record->device, device);
    bpf_probe_read_kernel_str(record->ring, sizeof record->ring, ring);
    submit(record);
    return 0;
}

static __always_inline void await(struct dma_fence *fence)
{
    if (bpf_map_update_elem(&awaited, &(__u64){(__u64)fence}, &(__u8){1}, BPF_NOEXIST) == 0)
        __sync_fetch_and_add(&shared.awaited_count, 1);
}

static __always_inline bool stop_awaiting(struct dma_fence *fence)
{
    __u64 address = (__u64)fence;
    if (!shared.awaited_count || !bpf_map_lookup_elem(&awaited, &address) ||
        bpf_map_delete_elem(&awaited, &address) != 0)
        return false;
    __sync_fetch_and_add(&shared.awaited_count, -1);
    return true;
}

/* A fence inside another is a mere address to the verifier, so it has to be copied. */
#define COPY(field)                                            \
    ({                                                         \
        __typeof__(field) copy_ = 0;                           \
        bpf_probe_read_kernel(&copy_, sizeof copy_, &(field)); \
        copy_;                                                 \
    })

static __always_inline bool has_time(unsigned long flags)
{
    return flags >> bpf_core_enum_value(enum dma_fence_flag_bits, DMA_FENCE_FLAG_TIMESTAMP_BIT) & 1;
}

static __always_inline __u64 signal_time_of(struct dma_fence *fence)
{
    return has_time(COPY(fence->flags)) ? COPY(fence->timestamp) : 0;
}

/* A job, and one of the fences that it waits for. */
struct wait {
    struct fence_numbers own, other;
    const void *job_ops, *other_ops;
    __u64 came_ns;
};

/*
 * Before 6.17 this comes only when the scheduler gets round to the job, which may be long after the
 * fence did. So it is the fence's own time that counts.
 */
static __noinline int tell_wait(struct wait *wait, struct dma_fence *fence)
{
    /* Every stub has the numbers 0 and 0, and was signalled when it was made. */
    if (wait->other.context == wait->own.context || (!wait->other.context && !wait->other.number))
        return 0;
    /* Another job's end has its event. This fence may come just as it is entered. */
    if (wait->other_ops != wait->job_ops && !wait->came_ns) {
        await(fence);
        if ((wait->came_ns = signal_time_of(fence)))
            stop_awaiting(fence);
    }
    struct dependency_record *record =
        begin_record(sizeof *record, DRIVER_JOB_RECORD_DEPENDENCY, wait->own);
    if (!record)
        return 0;
    record->awaited = wait->other;
    record->head.time_ns = wait->came_ns;
    submit(record);
    return 0;
}

static __noinline int tell_inner(struct wait *wait, struct dma_fence *fence)
{
    wait->other = (struct fence_numbers){COPY(fence->context), COPY(fence->seqno)};
    wait->other_ops = COPY(fence->ops);
    wait->came_ns = signal_time_of(fence);
    return tell_wait(wait, fence);
}

static __always_inline bool is_released_by(const void *release, const void *function)
{
    return release && release == function;
}

static __always_inline const void *release_of(struct dma_fence *fence)
{
    return BPF_CORE_READ(fence, ops, release);
}

static __noinline int tell_members(struct wait *wait, struct dma_fence *fence)
{
    if (!is_released_by(release_of(fence), &dma_fence_array_release))
        return tell_inner(wait, fence);
    struct dma_fence_array *array = (void *)fence;
    struct dma_fence **members = COPY(array->fences);
    unsigned count = COPY(array->num_fences);
    for (unsigned i = 0; i < MEMBER_LIMIT && i < count; i++)
        tell_inner(wait, COPY(members[i]));
    return 0;
}

/* A point on a timeline also waits for those before it, which come in order. Gives the next. */
static __noinline struct dma_fence *tell_link(struct wait *wait, struct dma_fence *fence)
{
    if (!fence)
        return 0;
    struct dma_fence_chain *chain = (void *)fence;
    bool is_chain = is_released_by(release_of(fence), &dma_fence_chain_release);
    tell_members(wait, is_chain ? COPY(chain->fence) : fence);
    return is_chain && !wait->came_ns ? COPY(chain->prev) : 0;
}

/* A container is signalled only once someone looks, and does not say whose work it stands for. */
static __always_inline int tell_dependency(struct drm_sched_job *job, struct dma_fence *fence)
{
    struct dma_fence *own = &job->s_fence->finished;
    struct wait wait = {numbers_of(own), numbers_of(fence), own->ops, fence->ops, 0};
    const void *release = fence->ops->release;
    if (!is_released_by(release, &dma_fence_chain_release) &&
        !is_released_by(release, &dma_fence_array_release)) {
        wait.came_ns = has_time(fence->flags) ? fence->timestamp : 0;
        return tell_wait(&wait, fence);
    }
#pragma unroll /* Linux 6.1 refuses the loop that clang would make */
    for (int link = 0; link < LINK_LIMIT; link++)
        fence = tell_link(&wait, fence);
    return 0;
}

/* The loader runs this once itself, to learn which PID namespace is its own. */
SEC("raw_tp")
int introduce(void *context)
{
    struct task_struct *loader = bpf_get_current_task_btf();
    shared.our_level = BPF_CORE_READ(loader, thread_pid, level);
    shared.our_namespace = upid_of(loader, shared.our_level).namespace;
    return 0;
}

static __always_inline int begin_request(void)
{
    struct thread_state *state = fresh_state();
    if (state)
        state->request_ns = bpf_ktime_get_ns();
    return 0;
}

/* Jobs are also queued from page faults and from close(), which are no part of the last call. */
static __always_inline int end_request(void)
{
    struct thread_state *state = own_state();
    if (state)
        state->request_ns = 0;
    return 0;
}

/* A program of this kind serves one function, so there is a pair for each of REQUEST_HOOK_LIMIT. */
#define REQUEST_HOOKS(number)                            \
    SEC("fentry") int on_request_##number(void *context) \
    {                                                    \
        return begin_request();                          \
    }                                                    \
    SEC("fexit") int on_answer_##number(void *context)   \
    {                                                    \
        return end_request();                            \
    }

REQUEST_HOOKS(0)
REQUEST_HOOKS(1)
REQUEST_HOOKS(2)
REQUEST_HOOKS(3)
REQUEST_HOOKS(4)
REQUEST_HOOKS(5)
REQUEST_HOOKS(6)

SEC("kprobe")
int on_memory(void *context)
{
    struct thread_state *state = own_state();
    if (state && state->memory_depth++ == 0)
        state->memory_since_ns = bpf_ktime_get_ns();
    return 0;
}

SEC("kretprobe")
int on_memory_end(void *context)
{
    struct thread_state *state = own_state();
    if (state && state->memory_depth && --state->memory_depth == 0)
        state->memory_ns += bpf_ktime_get_ns() - state->memory_since_ns;
    return 0;
}

/* Some verifiers take any argument of a tracepoint to be perhaps NULL. */
SEC("tp_btf")
int BPF_PROG(on_queue, struct drm_sched_job *job)
{
    if (!job)
        return 0;
    struct drm_gpu_scheduler *scheduler = job->sched;
    return tell_queued(&job->s_fence->finished, 0, scheduler, scheduler->dev->kobj.name,
                       scheduler->name);
}

SEC("tp_btf")
int BPF_PROG(on_dependency, struct drm_sched_job *job, struct dma_fence *fence)
{
    return job && fence ? tell_dependency(job, fence) : 0;
}

SEC("tp_btf")
int BPF_PROG(on_blocked, struct drm_sched_job *job, struct dma_fence *fence)
{
    return job && fence ? tell_dependency(job, fence) : 0;
}

SEC("tp_btf")
int BPF_PROG(on_run, struct drm_sched_job *job)
{
    return job ? tell(DRIVER_JOB_RECORD_RUN, 0, numbers_of(&job->s_fence->finished)) : 0;
}

SEC("tp_btf")
int BPF_PROG(on_done, struct drm_sched_fence *fence)
{
    return fence ? tell(DRIVER_JOB_RECORD_DONE, 0, numbers_of(&fence->finished)) : 0;
}

SEC("tp_btf")
int BPF_PROG(on_signal, struct dma_fence *fence)
{
    if (!fence || (!stop_awaiting(fence) && !fence->error))
        return 0;
    return tell(DRIVER_JOB_RECORD_SIGNALLED, fence->error ? DRIVER_JOB_RECORD_HAS_FAILED : 0,
                numbers_of(fence));
}

SEC("tp_btf")
int BPF_PROG(on_i915_queue, struct i915_request *request)
{
    if (!request)
        return 0;
    struct intel_engine_cs *engine = request->engine;
    await(&request->fence);
    return tell_queued(&request->fence, DRIVER_JOB_RECORD_ENDS_BY_FENCE, engine,
                       engine->i915->drm.dev->kobj.name, engine->name);
}

static __always_inline int tell_of_request(__u32 type, __u64 address)
{
    struct i915_request *request = (void *)address;
    /* Heartbeats and the like are never seen to be queued. */
    if (!bpf_map_lookup_elem(&awaited, &(__u64){address + bpf_core_field_offset(request->fence)}))
        return 0;
    return tell(type, 0,
                (struct fence_numbers){BPF_CORE_READ(request, fence.context),
                                       BPF_CORE_READ(request, fence.seqno)});
}

/* Distributions compile i915's tracepoints for these two out. */
SEC("kprobe")
int on_i915_ready(void *registers)
{
    if ((__u32)argument_of(registers, 1) != I915_FENCE_COMPLETE)
        return 0;
    return tell_of_request(DRIVER_JOB_RECORD_READY,
                           argument_of(registers, 0) -
                               bpf_core_field_offset(struct i915_request, submit));
}

SEC("kprobe")
int on_i915_run(void *registers)
{
    return tell_of_request(DRIVER_JOB_RECORD_RUN, argument_of(registers, 0));
}

SEC("kprobe")
int on_call(void *registers)
{
    struct thread_state *state = fresh_state();
    if (!state)
        return 0;
    state->command = argument_of(registers, 1);
    state->call_since_ns = bpf_ktime_get_ns();
    return 0;
}

SEC("kretprobe")
int on_call_end(void *registers)
{
    struct thread_state *state = own_state();
    __u64 since_ns = state ? state->call_since_ns : 0;
    if (!state || !since_ns)
        return 0;
    state->call_since_ns = 0;
    struct call_record *record =
        begin_record(sizeof *record, DRIVER_JOB_RECORD_CALL, (struct fence_numbers){0, 0});
    if (!record)
        return 0;
    note_submitter(&record->who);
    record->length_ns = record->head.time_ns - since_ns;
    record->driver = bpf_get_attach_cookie(registers);
    record->command = state->command;
    submit(record);
    return 0;
}
