#include "sources/kernel/freeze/freeze_case.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/redact.h"
#include "base/scan.h"
#include "base/text.h"
#include "sources/stacks/unwind.h"

enum {
    REPORTED_STACK_LIMIT = 256,
    SIBLING_LIMIT = 256,
};

static char *stack_of(struct address_space *space, const struct record *record)
{
    struct stack_copy copy = registers_stack(record);
    return unwind_to_text(space, &copy);
}

static struct thread_id thread_of(const struct record *record)
{
    struct thread_id who = {(int)record->pid, (int)record->tid, ""};
    text_copy_span(who.name, sizeof who.name, record->name,
                   strnlen(record->name, sizeof record->name));
    redact_name(who.name);
    return who;
}

static struct address_space *space_of(const struct freeze_case *c, const struct record *record)
{
    struct address_space *neighbour = &c->tools->neighbour;
    if ((int)record->pid == c->space->pid)
        return c->space;
    if (neighbour->pid != (int)record->pid) {
        address_space_close(neighbour);
        *neighbour = (struct address_space){
            .procfs = c->tools->procfs, .pid = (int)record->pid, .tid = (int)record->pid};
    }
    address_space_refresh(neighbour);
    return neighbour;
}

/* For where /proc does not say, or comes too late. */
static enum wait_kind wait_by_name(const struct freeze *freeze)
{
    static const enum wait_kind by_kind[FREEZE_KIND_COUNT] = {
        [FREEZE_FUTEX] = WAIT_FUTEX,     [FREEZE_EPOLL] = WAIT_POLL,
        [FREEZE_CALL] = WAIT_OTHER,      [FREEZE_PAGE_FAULT] = WAIT_MEMORY,
        [FREEZE_STOPPED] = WAIT_STOPPED, [FREEZE_RUNNING] = WAIT_RUNNING,
        [FREEZE_NO_CALL] = WAIT_RUNNING};
    if (text_starts_with(freeze->call, "wait"))
        return WAIT_CHILD;
    return strstr(freeze->call, "nanosleep") ? WAIT_SLEEP : by_kind[freeze->kind];
}

void freeze_case_begin(struct freeze_case *c, const struct record *record, uint64_t since_ns,
                       enum phase phase)
{
    struct freeze *freeze = &c->freeze;
    freeze_case_clear(c);
    *freeze = (struct freeze){thread_of(record), (int64_t)since_ns, .fd = -1,
                              .timeout_ns = TIMEOUT_UNKNOWN};
    c->call = registers_call(record);
    if (phase == PHASE_RUNNING)
        freeze->kind = c->tools->hooks.shared->watches_all_calls ? FREEZE_NO_CALL : FREEZE_RUNNING;
    else if (record->flags & RECORD_IS_HALTED)
        freeze->kind = FREEZE_STOPPED;
    else if (c->call.number < 0)
        freeze->kind = FREEZE_PAGE_FAULT;
    else
        call_describe(freeze, &c->call, c->tools->procfs);
    freeze->wait = wait_by_name(freeze);
}

/* The numbers of a 32-bit program's calls would be misread. */
static struct thread_wait wait_of(const struct freeze_case *c, int pid, int tid, bool is_32_bit)
{
    struct wait_subject subject = {pid, tid, .is_call_denied = is_32_bit};
    struct thread_wait wait;
    if (!wait_look(&c->tools->lens, &subject, &wait))
        wait = (struct thread_wait){.kind = WAIT_OTHER};
    wait_subject_close(&subject);
    return wait;
}

static void examine_sibling(const char *name, void *context)
{
    struct freeze_case *c = context;
    uint64_t tid;
    if (c->wait_by_tid.count < SIBLING_LIMIT && parse_unsigned(name, &tid))
        idmap_put(&c->wait_by_tid, tid,
                  wait_of(c, c->freeze.who.pid, (int)tid, c->call.is_32_bit).kind);
}

static void examine_holder(struct freeze_case *c, int tid)
{
    struct freeze_hooks *hooks = &c->tools->hooks;
    const struct record *look = freeze_hooks_look(hooks, tid, 0, 0);
    if (!look || tid == c->freeze.who.tid)
        return;
    struct address_space *space = space_of(c, look);
    c->freeze.holder = thread_of(look);
    c->freeze.holder_wait = wait_of(c, (int)look->pid, tid, registers_are_32_bit(look)).kind;
    look = freeze_hooks_look(hooks, tid, address_space_end_of(space, look->stack_address), 0);
    /* The saved registers of a thread that runs are out of date. */
    if (look && look->flags & RECORD_IS_BLOCKED)
        c->freeze.holder_stack = stack_of(space, look);
}

void freeze_case_examine(struct freeze_case *c, const struct record *look)
{
    struct freeze *freeze = &c->freeze;
    char folder[PATH_MAX];
    address_space_refresh(c->space);
    if (freeze_is_running(freeze))
        return;
    uint64_t timeout_address = freeze->call[0] ? call_timeout_address(&c->call) : 0;
    look = freeze_hooks_look(&c->tools->hooks, freeze->who.tid,
                             address_space_end_of(c->space, look->stack_address), timeout_address);
    if (!look)
        return;
    if (look->flags & RECORD_HAS_RESULT)
        call_take_timeout(freeze, &c->call, look->peeked);
    struct thread_wait wait = wait_of(c, freeze->who.pid, freeze->who.tid, c->call.is_32_bit);
    path_format(folder, "%s/%d/task/%d", c->tools->procfs, freeze->who.pid, freeze->who.tid);
    if (!file_read_line(folder, "wchan", freeze->wchan, sizeof freeze->wchan) ||
        freeze->wchan[0] == '0')
        freeze->wchan[0] = '\0';
    /* One look takes an event loop with a time limit to be asleep. Here its waker will tell. */
    if (wait.kind == WAIT_SLEEP && strstr(freeze->call, "poll"))
        wait.kind = WAIT_POLL;
    if (wait.kind != WAIT_OTHER && freeze->kind != FREEZE_STOPPED)
        freeze->wait = wait.kind;
    if (freeze->kind == FREEZE_EPOLL)
        call_list_polled(freeze, c->tools->procfs, &c->polled);
    freeze->stack = stack_of(c->space, look);
    c->peer = wait.peer_count == 1 ? wait.peers[0] : 0;
    /* It was woken before wakers were watched, and has not had a CPU since. */
    if (!(look->flags & RECORD_IS_BLOCKED) && !c->tools->hooks.shared->watches_all_calls)
        c->runnable_ns = (int64_t)look->time_ns;
}

void freeze_case_examine_others(struct freeze_case *c)
{
    char folder[PATH_MAX];
    if (c->peer)
        examine_holder(c, c->peer);
    if (!freeze_is_running(&c->freeze))
        file_list(path_format(folder, "%s/%d/task", c->tools->procfs, c->freeze.who.pid),
                  examine_sibling, c);
}

void freeze_case_doubt(struct freeze_case *c)
{
    struct freeze *freeze = &c->freeze;
    free(freeze->stack);
    freeze->stack = NULL;
    c->peer = 0;
    c->runnable_ns = 0;
    freeze->wchan[0] = '\0';
    freeze->wait = wait_by_name(freeze);
}

static void note_futex_call(struct freeze *freeze, const struct record *record)
{
    struct system_call call = registers_call(record);
    if (freeze->address && call_wakes_futex(&call, freeze->address) &&
        freeze->wake_count < FREEZE_LIST_LIMIT)
        freeze->wakes[freeze->wake_count++] =
            (struct futex_wake){thread_of(record), (int64_t)record->time_ns - freeze->start_ns};
}

static void take_waker(struct freeze_case *c, const struct record *record)
{
    struct freeze *freeze = &c->freeze;
    free(freeze->waker_stack);
    freeze->waker_stack = NULL;
    freeze->waker_call[0] = '\0';
    freeze->waker_kind = record->flags & RECORD_IN_INTERRUPT       ? WAKER_INTERRUPT
                         : record->flags & RECORD_OF_KERNEL_THREAD ? WAKER_KERNEL
                                                                   : WAKER_THREAD;
    freeze->waker =
        freeze->waker_kind == WAKER_INTERRUPT ? (struct thread_id){0} : thread_of(record);
    size_t wait = idmap_get(&c->wait_by_tid, record->tid);
    freeze->waker_wait = wait == IDMAP_NONE ? WAIT_OTHER : (enum wait_kind)wait;
    if (freeze->waker_kind != WAKER_THREAD)
        return;
    TEXT_COPY(freeze->waker_call, registers_call(record).name);
    freeze->waker_stack = record->pid ? stack_of(space_of(c, record), record) : NULL;
    /* The hook on calls has told of it already, if it was attached. */
    if (freeze->wake_count == 0 && freeze->waker.pid == freeze->who.pid)
        note_futex_call(freeze, record);
}

static void take_end(struct freeze_case *c, const struct record *record)
{
    struct freeze *freeze = &c->freeze;
    freeze->has_ended = true;
    freeze->length_ns = (int64_t)record->time_ns - freeze->start_ns;
    freeze->queued_ns = (int64_t)record->queued_ns;
    freeze->has_result = freeze->call[0] && record->flags & RECORD_HAS_RESULT;
    freeze->result = c->call.is_32_bit ? (int32_t)record->result : record->result;
    if (freeze->has_result && freeze->kind == FREEZE_EPOLL && freeze->hooked.from_ns)
        call_take_events(freeze, record->peeked, c->tools->procfs, &c->polled);
    /* The limit began a little before the thread fell asleep. */
    bool has_timed_out =
        (freeze->has_result && freeze->result == -ETIMEDOUT) ||
        (freeze->has_result && freeze->result == 0 &&
         strcmp(freeze->call, "restart_syscall") == 0) ||
        (freeze->timeout_ns >= 0 && freeze->length_ns + NS_PER_MS >= freeze->timeout_ns &&
         (!freeze->has_result || freeze->result == 0));
    if (has_timed_out && freeze->waker_kind != WAKER_THREAD)
        freeze->waker_kind = WAKER_TIMEOUT;
}

void freeze_case_take(struct freeze_case *c, const struct record *record)
{
    if (record->type == RECORD_SAMPLE) {
        struct thread_id who = thread_of(record);
        /* Many busy cores can sample faster than one unwinds. */
        bool is_behind = clock_now() - (int64_t)record->time_ns > NS_PER_S;
        char *stack = is_behind ? NULL : stack_of(c->space, record);
        stack_tally_add(&c->freeze.samples, &who, stack ? stack : STACK_GOES_ON, 1);
        free(stack);
    } else if (record->type == RECORD_WAKER) {
        take_waker(c, record);
    } else if (record->type == RECORD_FUTEX_CALL) {
        note_futex_call(&c->freeze, record);
    } else {
        take_end(c, record);
    }
}

struct freeze *freeze_case_report(const struct freeze_case *c)
{
    struct freeze *report = freeze_copy(&c->freeze, REPORTED_STACK_LIMIT);
    if (!report)
        return NULL;
    const char *hottest = freeze_hottest_stack(report, report->who.tid);
    if (freeze_is_running(report) && hottest)
        report->stack = strdup(hottest);
    if (c->runnable_ns)
        report->queued_ns = report->start_ns + report->length_ns - c->runnable_ns;
    if (c->runnable_ns || 3 * report->queued_ns > 2 * report->length_ns)
        report->wait = WAIT_QUEUED;
    return report;
}

void freeze_case_clear(struct freeze_case *c)
{
    freeze_clear(&c->freeze);
    ARRAY_FREE(&c->polled);
    idmap_free(&c->wait_by_tid);
    c->peer = 0;
    c->runnable_ns = 0;
}
