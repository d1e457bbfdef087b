#include "sources/kernel/freeze/freeze_hooks.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/redact.h"
#include "base/text.h"

bool sampler_start(sampler *events, int program, int per_second, struct error *error)
{
    struct perf_event_attr clock = {PERF_TYPE_SOFTWARE, sizeof clock, PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = (uint64_t)(NS_PER_S / per_second),
                                    .exclude_idle = 1};
    int failure = ENODEV;
    long cpu_count = events->count ? 0 : sysconf(_SC_NPROCESSORS_CONF);
    for (int cpu = 0; cpu < cpu_count; cpu++) {
        int fd = (int)syscall(SYS_perf_event_open, &clock, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
        if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) == 0 && ARRAY_ADD(events, fd))
            continue;
        failure = errno;
        if (fd >= 0)
            close(fd);
    }
    return events->count > 0 ||
           error_system(error, failure, "stacks cannot be sampled, which may take root here");
}

void sampler_stop(sampler *events)
{
    ARRAY_EACH (fd, events)
        close(*fd);
    ARRAY_FREE(events);
}

enum {
    LOOK_SIZE = sizeof(struct record) + STACK_PAGES * STACK_PAGE
};

static int take_record(void *context, void *record, size_t size)
{
    struct freeze_hooks *hooks = context;
    (void)size;
    hooks->handle(hooks->context, record);
    return 0;
}

static int take_look(void *context, void *record, size_t size)
{
    memcpy(((struct freeze_hooks *)context)->look, record, MIN(size, LOOK_SIZE));
    return 0;
}

bool freeze_hooks_open(struct freeze_hooks *hooks, struct error *error)
{
    if (!loader_read(&hooks->loader, &freeze_image, error) || !loader_load(&hooks->loader, error))
        return false;
    hooks->shared = hooks->loader.shared;
    if (!registers_describe(hooks->shared))
        return error_set(error, "freezes can be watched only on x86-64 and arm64");
    hooks->look = malloc(LOOK_SIZE);
    hooks->records =
        ring_buffer__new(loader_map(&hooks->loader, "records"), take_record, hooks, NULL);
    hooks->looks = ring_buffer__new(loader_map(&hooks->loader, "looks"), take_look, hooks, NULL);
    return (hooks->look && hooks->records && hooks->looks) || error_out_of_memory(error);
}

static bool set_hook(const struct freeze_hooks *hooks, const char *name, struct bpf_link **link,
                     bool is_wanted, struct error *error)
{
    if (!is_wanted)
        loader_detach(link);
    return !is_wanted || loader_attach(&hooks->loader, name, link, error);
}

bool freeze_hooks_set(struct freeze_hooks *hooks, enum hook_level level, struct error *error)
{
    bool wants_calls = level >= (hooks->shared->watches_all_calls ? HOOKS_SCHEDULER : HOOKS_CALLS);
    bool is_set = set_hook(hooks, "on_switch", &hooks->on_switch, level >= HOOKS_SCHEDULER, error);
    is_set &= set_hook(hooks, "on_waking", &hooks->on_waking, wants_calls || level >= HOOKS_SAMPLES,
                       error);
    is_set &= set_hook(hooks, "on_return", &hooks->on_return, wants_calls, error);
    is_set &= set_hook(hooks, "on_call", &hooks->on_call, wants_calls, error);
    if (level >= HOOKS_SAMPLES)
        return sampler_start(&hooks->sampler, loader_program(&hooks->loader, "on_sample"),
                             FREEZE_SAMPLES_PER_S, error) &&
               is_set;
    sampler_stop(&hooks->sampler);
    return is_set;
}

int freeze_hooks_fd(const struct freeze_hooks *hooks)
{
    return ring_buffer__epoll_fd(hooks->records);
}

void freeze_hooks_read(struct freeze_hooks *hooks)
{
    ring_buffer__consume(hooks->records);
}

const struct record *freeze_hooks_look(struct freeze_hooks *hooks, int tid, uint64_t stack_end,
                                       uint64_t peek_address)
{
    hooks->shared->request.stack_end = stack_end;
    hooks->shared->request.peek_address = peek_address;
    loader_visit_thread(&hooks->loader, "look", tid);
    return ring_buffer__consume(hooks->looks) > 0 ? hooks->look : NULL;
}

bool freeze_hooks_adopt(struct freeze_hooks *hooks, size_t watch, int tid)
{
    hooks->shared->request.adopts_into = (uint32_t)watch + 1;
    bool is_there = freeze_hooks_look(hooks, tid, 0, 0) != NULL;
    hooks->shared->request.adopts_into = 0;
    return is_there;
}

void freeze_hooks_release(struct freeze_hooks *hooks, size_t watch)
{
    bpf_map_delete_elem(loader_map(&hooks->loader, "watch_by_pid"),
                        &hooks->shared->watches[watch].kernel_pid);
    hooks->shared->watches[watch].kernel_pid = 0;
}

void freeze_hooks_count_calls(const struct freeze_hooks *hooks, size_t watch, int pid,
                              bool is_32_bit, bool empties, struct stack_tally *calls)
{
    int map = loader_map(&hooks->loader, "calls");
    ARRAY(struct call_key) keys = {0};
    struct call_key next;
    for (int seen = 0;
         seen < COUNTED_CALL_LIMIT && bpf_map_get_next_key(map, seen ? &next : NULL, &next) == 0;
         seen++)
        if (next.watch == watch)
            (void)ARRAY_ADD(&keys, next);
    ARRAY_EACH (key, &keys) {
        struct call_count count;
        struct thread_id who = {pid, (int)key->tid, ""};
        char name[CALL_NAME_SIZE];
        if (bpf_map_lookup_elem(map, key, &count) != 0)
            continue;
        text_copy_span(who.name, sizeof who.name, count.name,
                       strnlen(count.name, sizeof count.name));
        redact_name(who.name);
        registers_name_call((int)key->call, is_32_bit, name);
        stack_tally_add(calls, &who, name, count.count);
        if (empties)
            bpf_map_delete_elem(map, key);
    }
    ARRAY_FREE(&keys);
}

void freeze_hooks_close(struct freeze_hooks *hooks)
{
    if (hooks->shared)
        freeze_hooks_set(hooks, HOOKS_NONE, &(struct error){0});
    ring_buffer__free(hooks->records);
    ring_buffer__free(hooks->looks);
    free(hooks->look);
    loader_close(&hooks->loader);
}
