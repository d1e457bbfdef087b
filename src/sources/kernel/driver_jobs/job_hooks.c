#include "sources/kernel/driver_jobs/job_hooks.h"

#include <bpf/libbpf.h>
#include <stdio.h>
#include <unistd.h>

#include "base/redact.h"
#include "base/text.h"
#include "base/translate.h"
#include "sources/kernel/bpf/jobs_abi.h"
#include "sources/kernel/driver_jobs/driver_calls.h"

static struct fence_id fence_of(struct fence_numbers numbers)
{
    return (struct fence_id){numbers.context, numbers.number, 0};
}

static struct thread_id thread_of(const struct submitter *submitter)
{
    struct thread_id who = {(int)submitter->pid, (int)submitter->tid, ""};
    memcpy(who.name, submitter->name, sizeof who.name - 1);
    redact_name(who.name);
    return who;
}

static void take_queued(const struct driver_job_sink *sink, const struct queued_record *record,
                        struct driver_job_event *event)
{
    event->step = DRIVER_JOB_QUEUED;
    event->ends_by_fence = record->head.flags & DRIVER_JOB_RECORD_ENDS_BY_FENCE;
    event->who = thread_of(&record->who);
    event->ring_address = record->ring_address;
    event->request_ns = (int64_t)record->request_ns;
    event->memory_ns = sink->times_memory ? (int64_t)record->memory_ns : -1;
    /* The kernel ends both, and leaves them empty if it cannot read them. */
    memcpy(event->ring.device, record->device, sizeof event->ring.device);
    memcpy(event->ring.name, record->ring, sizeof event->ring.name);
    if (!*record->ring)
        TEXT_COPY(event->ring.name, "?");
}

static void take_dependency(const struct driver_job_sink *sink,
                            const struct dependency_record *record, struct driver_job_event *event)
{
    event->step = DRIVER_JOB_BLOCKED;
    event->awaited = fence_of(record->awaited);
    if (record->head.time_ns)
        sink->take_event(&(struct driver_job_event){.step = DRIVER_JOB_FENCE_SIGNALLED,
                                                    .time_ns = (int64_t)record->head.time_ns,
                                                    .fence = event->awaited},
                         sink->context);
}

static void take_call(const struct driver_job_sink *sink, const struct call_record *record)
{
    struct driver_call call = {
        {thread_of(&record->who), driver_call_name(record->driver, record->command)},
        (int64_t)record->head.time_ns,
        (int64_t)record->length_ns};
    sink->take_call(&call, sink->context);
}

void driver_job_record_decode(const struct driver_job_sink *sink, const void *record)
{
    static const enum driver_job_step steps[] = {[DRIVER_JOB_RECORD_READY] = DRIVER_JOB_READY,
                                                 [DRIVER_JOB_RECORD_RUN] = DRIVER_JOB_RUN,
                                                 [DRIVER_JOB_RECORD_DONE] = DRIVER_JOB_DONE,
                                                 [DRIVER_JOB_RECORD_SIGNALLED] =
                                                     DRIVER_JOB_FENCE_SIGNALLED};
    const struct driver_job_record *head = record;
    struct driver_job_event event = {.step = steps[head->type],
                                     .has_failed = head->flags & DRIVER_JOB_RECORD_HAS_FAILED,
                                     .time_ns = (int64_t)head->time_ns,
                                     .fence = fence_of(head->fence)};
    if (head->type == DRIVER_JOB_RECORD_QUEUED)
        take_queued(sink, record, &event);
    if (head->type == DRIVER_JOB_RECORD_DEPENDENCY)
        take_dependency(sink, record, &event);
    if (head->type == DRIVER_JOB_RECORD_CALL)
        take_call(sink, record);
    else
        sink->take_event(&event, sink->context);
}

enum family {
    FAMILY_SCHEDULER,
    FAMILY_I915,
    FAMILY_FENCES, /* serves either of those */
    FAMILY_COUNT,
};

/*
 * A family is used only if each of its programs has a target. Linux 6.17 renamed the scheduler's
 * events, and added one for each dependency. An end is attached before its beginning.
 */
static const struct typed_hook {
    enum family family;
    const char *program, *targets[2];
} typed_hooks[] = {
    {FAMILY_FENCES, "on_signal", {"dma_fence_signaled"}},
    {FAMILY_SCHEDULER, "on_done", {"drm_sched_job_done", "drm_sched_process_job"}},
    {FAMILY_SCHEDULER, "on_run", {"drm_sched_job_run", "drm_run_job"}},
    {FAMILY_SCHEDULER, "on_blocked", {"drm_sched_job_unschedulable", "drm_sched_job_wait_dep"}},
    {FAMILY_SCHEDULER, "on_dependency", {"drm_sched_job_add_dep"}},
    {FAMILY_SCHEDULER, "on_queue", {"drm_sched_job_queue", "drm_sched_job"}},
    {FAMILY_I915, "on_i915_queue", {"i915_request_add"}},
};

/* Programs make many other ioctls. Only with none of these drivers is every one of them hooked. */
static const char *const request_functions[REQUEST_HOOK_LIMIT] = {
    "amdgpu_cs_ioctl",
    "amdgpu_gem_va_ioctl",
    "xe_exec_ioctl",
    "xe_vm_bind_ioctl",
    "nouveau_exec_ioctl_exec",
    "nouveau_uvmm_ioctl_vm_bind",
    "i915_gem_execbuffer2_ioctl",
};

/* These run only when a buffer is moved or mapped anew, so most jobs pay nothing for them. */
static const char *const memory_functions[] = {
    "amdgpu_bo_move", "amdgpu_vm_update_range", "xe_bo_move",
    "xe_vma_rebind",  "nouveau_bo_move",        "i915_vma_bind",
};

struct plan {
    const char *targets[COUNT_OF(typed_hooks)];
    const char *requests[REQUEST_HOOK_LIMIT];
    bool has[FAMILY_COUNT];
};

struct request_programs {
    char begin[16], end[16];
};

static struct request_programs request_programs(int number)
{
    struct request_programs names;
    snprintf(names.begin, sizeof names.begin, "on_request_%c", '0' + number);
    snprintf(names.end, sizeof names.end, "on_answer_%c", '0' + number);
    return names;
}

static void choose_requests(struct loader *loader, struct plan *plan, bool are_wanted)
{
    bool has_any = false;
    for (int i = REQUEST_HOOK_LIMIT - 1; i >= 0; i--) {
        struct request_programs programs = request_programs(i);
        const char *function = request_functions[i];
        if (i == 0 && !has_any && !loader_aim(loader, programs.begin, function))
            function = "drm_ioctl";
        if (are_wanted && loader_aim(loader, programs.begin, function) &&
            loader_aim(loader, programs.end, function)) {
            plan->requests[i] = function;
            has_any = true;
        } else {
            loader_leave_out(loader, programs.begin);
            loader_leave_out(loader, programs.end);
        }
    }
}

static void choose_programs(struct loader *loader, struct plan *plan)
{
    for (enum family family = 0; family < FAMILY_COUNT; family++)
        plan->has[family] = true;
    for (size_t i = 0; i < COUNT_OF(typed_hooks); i++) {
        const struct typed_hook *hook = &typed_hooks[i];
        for (size_t t = 0; t < COUNT_OF(hook->targets) && hook->targets[t] && !plan->targets[i];
             t++)
            if (loader_aim(loader, hook->program, hook->targets[t]))
                plan->targets[i] = hook->targets[t];
        plan->has[hook->family] &= plan->targets[i] || strcmp(hook->program, "on_dependency") == 0;
    }
    plan->has[FAMILY_I915] &= plan->has[FAMILY_FENCES];
    plan->has[FAMILY_FENCES] &= plan->has[FAMILY_SCHEDULER] || plan->has[FAMILY_I915];
    for (size_t i = 0; i < COUNT_OF(typed_hooks); i++) {
        plan->targets[i] = plan->has[typed_hooks[i].family] ? plan->targets[i] : NULL;
        if (!plan->targets[i])
            loader_leave_out(loader, typed_hooks[i].program);
    }
    if (!plan->has[FAMILY_I915]) {
        loader_leave_out(loader, "on_i915_ready");
        loader_leave_out(loader, "on_i915_run");
    }
}

static bool keep(struct driver_job_hooks *hooks, struct bpf_link *link, const char *target)
{
    if (!link || !ARRAY_ADD(&hooks->links, link)) {
        loader_detach(&link);
        return false;
    }
    size_t count = hooks->targets.count;
    if (count == 0 || strcmp(hooks->targets.items[count - 1], target) != 0)
        (void)ARRAY_ADD(&hooks->targets, target);
    return true;
}

static bool probe(struct driver_job_hooks *hooks, const char *program, const char *function,
                  uint64_t cookie)
{
    return keep(hooks, loader_probe(&hooks->loader, program, function, cookie), function);
}

static bool attach(struct driver_job_hooks *hooks, const char *program, const char *target,
                   struct error *error)
{
    struct bpf_link *link = NULL;
    return loader_attach(&hooks->loader, program, &link, error) &&
           (keep(hooks, link, target) || error_out_of_memory(error));
}

static bool attach_jobs(struct driver_job_hooks *hooks, struct plan *plan, struct error *error)
{
    if (plan->has[FAMILY_I915]) {
        plan->has[FAMILY_I915] = probe(hooks, "on_i915_run", "__i915_request_submit", 0);
        probe(hooks, "on_i915_ready", "submit_notify", 0);
    }
    for (size_t i = 0; i < COUNT_OF(typed_hooks); i++)
        if (plan->targets[i] && plan->has[typed_hooks[i].family] &&
            !attach(hooks, typed_hooks[i].program, plan->targets[i], error))
            return false;
    hooks->times_driver_jobs = plan->has[FAMILY_SCHEDULER] || plan->has[FAMILY_I915];
    return true;
}

/* A kernel that cannot hook functions has only driver_prep the less. */
static void attach_requests(struct driver_job_hooks *hooks, const struct plan *plan)
{
    struct error ignored;
    bool has_any = false;
    for (int i = 0; i < REQUEST_HOOK_LIMIT; i++)
        has_any |= plan->requests[i] &&
                   attach(hooks, request_programs(i).end, plan->requests[i], &ignored) &&
                   attach(hooks, request_programs(i).begin, plan->requests[i], &ignored);
    for (size_t i = 0; i < COUNT_OF(memory_functions) && has_any; i++)
        hooks->sink.times_memory |= probe(hooks, "on_memory_end", memory_functions[i], 0) &&
                                    probe(hooks, "on_memory", memory_functions[i], 0);
}

static void attach_calls(struct driver_job_hooks *hooks)
{
    for (unsigned driver = 0; driver < CALLED_DRIVER_COUNT; driver++) {
        const char *function = driver_call_function(driver);
        hooks->times_calls |=
            probe(hooks, "on_call_end", function, driver) && probe(hooks, "on_call", function, 0);
    }
}

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

/* Gives false if a driver is there whose jobs cannot be seen. */
static bool check_modules(const struct plan *plan, struct error *error)
{
    bool is_missed = !plan->has[FAMILY_SCHEDULER] && exists("/sys/module/gpu_sched");
    if (!is_missed && (plan->has[FAMILY_I915] || !exists("/sys/module/i915/initstate")))
        return true;
    const char *module = is_missed ? "gpu_sched" : "i915";
    if (!exists(is_missed ? "/sys/kernel/btf/gpu_sched" : "/sys/kernel/btf/i915"))
        return error_set(
            error,
            "the module %s has no BTF, as on Linux 5.10 or without "
            "CONFIG_DEBUG_INFO_BTF_MODULES; record a trace, and use gpuwhy jobs --from",
            module);
    if (!loader_can_read_modules())
        return error_set(error, "the types of the module %s can be read only with CAP_SYS_ADMIN",
                         module);
    return error_set(error, "the module %s lacks the events that are known to this gpuwhy", module);
}

static bool refuse(struct error *error)
{
    if (exists("/sys/module/nvidia"))
        return error_set(error, "NVIDIA's driver has no jobs in the kernel, and this kernel will "
                                "not put a kprobe on its ioctls");
    return error_set(error, "there is no GPU scheduler in this kernel: no driver is loaded that "
                            "uses gpu_sched, nor i915, nor NVIDIA's");
}

static bool load(struct loader *loader, struct plan *plan, struct error *error)
{
    for (int wants_requests = 1; wants_requests >= 0; wants_requests--) {
        loader_close(loader);
        *plan = (struct plan){0};
        if (!loader_read(loader, &jobs_image, error))
            return false;
        choose_programs(loader, plan);
        bool has_jobs = plan->has[FAMILY_SCHEDULER] || plan->has[FAMILY_I915];
        if (!has_jobs && !check_modules(plan, error))
            return false;
        choose_requests(loader, plan, has_jobs && wants_requests);
        if (loader_load(loader, error))
            return loader_run(loader, "introduce", error);
    }
    error_prefix(error, N_("only gpuwhy jobs --from works here"), ": ");
    return false;
}

bool driver_job_hooks_open(struct driver_job_hooks *hooks, struct error *error)
{
    struct plan plan;
    if (!load(&hooks->loader, &plan, error) || !driver_job_hooks_listen(hooks, error) ||
        !attach_jobs(hooks, &plan, error))
        return false;
    attach_requests(hooks, &plan);
    hooks->has_ring_per_queue =
        exists("/sys/module/xe") || exists("/sys/module/nouveau") || exists("/sys/module/panthor");
    attach_calls(hooks);
    return hooks->times_driver_jobs || hooks->times_calls || refuse(error);
}

static int take_record(void *sink, void *record, size_t size)
{
    (void)size;
    driver_job_record_decode(sink, record);
    return 0;
}

bool driver_job_hooks_listen(struct driver_job_hooks *hooks, struct error *error)
{
    hooks->records =
        ring_buffer__new(loader_map(&hooks->loader, "records"), take_record, &hooks->sink, NULL);
    return hooks->records || error_out_of_memory(error);
}

int driver_job_hooks_fd(const struct driver_job_hooks *hooks)
{
    return loader_map(&hooks->loader, "records");
}

void driver_job_hooks_read(struct driver_job_hooks *hooks)
{
    ring_buffer__consume(hooks->records);
}

uint64_t driver_job_hooks_lost(const struct driver_job_hooks *hooks)
{
    struct jobs_shared *shared = hooks->loader.shared;
    return __atomic_load_n(&shared->lost, __ATOMIC_RELAXED);
}

void driver_job_hooks_close(struct driver_job_hooks *hooks)
{
    ARRAY_EACH (link, &hooks->links)
        loader_detach(link);
    ARRAY_FREE(&hooks->links);
    ARRAY_FREE(&hooks->targets);
    ring_buffer__free(hooks->records);
    hooks->records = NULL;
    loader_close(&hooks->loader);
}
