#include "sources/stacks/stack_look.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/redact.h"
#include "base/scan.h"
#include "base/text.h"
#include "model/stacks/stack.h"
#include "procfs/task_files.h"
#include "sources/stacks/obstacle.h"

/* A process may exec or load Python later, but ever less likely. */
static const int64_t first_search_delay_ns = 50 * NS_PER_MS, last_search_delay_ns = 60 * NS_PER_S;

/* How long threads, their names and the meanings of descriptors are taken to stay the same. */
static const int64_t threads_last_ns = 2 * NS_PER_S, names_last_ns = 10 * NS_PER_S;

/*
 * A thread that stays in one call is read only once, so what it waits in is looked at after this.
 */
static const int64_t long_wait_ns = 300 * NS_PER_MS;

enum {
    REMEMBERED_LIMIT = 4096,
    FIRST_NATIVE_HIT = 8, /* a line is looked beneath at this sample of it, and at each doubling */
};

void stack_lens_begin(struct stack_lens *lens, const char *procfs, double native_share)
{
    lens->waits.keeps_files = lens->waits.channels.wants_only_kinds = true;
    lens->waits.channels.procfs = lens->native.procfs = procfs;
    lens->native_share = native_share;
}

void stack_lens_close(struct stack_lens *lens)
{
    wait_lens_close(&lens->waits);
    native_stacks_close(&lens->native);
    idmap_free(&lens->kind_by_call);
    idmap_free(&lens->hits_by_frame);
}

void stack_subject_close(struct stack_subject *subject)
{
    wait_subject_close(&subject->wait);
    if (subject->schedstat_fd_plus_one)
        close(subject->schedstat_fd_plus_one - 1);
    if (subject->stat_fd_plus_one)
        close(subject->stat_fd_plus_one - 1);
}

void stack_process_reset(struct stack_lens *lens, struct stack_process *process)
{
    code_cache_free(&process->python.codes);
    native_stacks_forget(&lens->native, process->pid);
    ARRAY_EACH (subject, &process->subjects) {
        (*subject)->python = (struct python_thread){0};
        (*subject)->is_blocked = (*subject)->wait.is_call_denied = false;
    }
    *process = (struct stack_process){
        .pid = process->pid,
        .subjects = {process->subjects.items, process->subjects.count, process->subjects.capacity}};
}

static int inner_tid_of(const char *procfs, const struct wait_subject *subject)
{
    char folder[PATH_MAX], status[4096] = "";
    path_format(folder, "%s/%d/task/%d", procfs, subject->pid, subject->tid);
    file_read(folder, "status", status, sizeof status);
    return task_status_inner_id(status, subject->tid);
}

static bool take_thread(void *context, int tid, struct python_thread thread)
{
    const struct stack_process *process = context;
    ARRAY_EACH (subject, &process->subjects) {
        if ((*subject)->inner_tid != tid)
            continue;
        /* A thread has a state in each interpreter that it has entered. The newest comes first. */
        if ((*subject)->python.state)
            return true;
        (*subject)->python = thread;
        (*subject)->is_blocked = false; /* so that the stack which it has is replaced */
        return true;
    }
    return false;
}

static void list_python_threads(const char *procfs, struct stack_process *process, int64_t now_ns)
{
    bool lacks_any = false;
    ARRAY_EACH (subject, &process->subjects) {
        lacks_any |= !(*subject)->python.state;
        if (!(*subject)->inner_tid)
            (*subject)->inner_tid = inner_tid_of(procfs, &(*subject)->wait);
    }
    if (lacks_any)
        python_list_threads(&process->python, take_thread, process);
    process->listed_ns = now_ns;
}

/* It changes when a library is loaded. 0 where the kernel does not give the sizes. */
static uint64_t hash_of_code(const char *procfs, int pid)
{
    char folder[PATH_MAX], status[4096];
    uint64_t program_kib, libraries_kib;
    return file_read(path_format(folder, "%s/%d", procfs, pid), "status", status, sizeof status) >
                       0 &&
                   scan_keyed_unsigned(status, "VmExe:", &program_kib) &&
                   scan_keyed_unsigned(status, "VmLib:", &libraries_kib)
               ? program_kib << 32 ^ libraries_kib
               : 0;
}

static void search(const char *procfs, struct stack_process *process, int64_t now_ns)
{
    process->search_delay_ns =
        CLAMP(2 * process->search_delay_ns, first_search_delay_ns, last_search_delay_ns);
    process->search_ns = now_ns + process->search_delay_ns;
    process->obstacle = obstacle_to(procfs, process->pid);
    uint64_t code = process->obstacle ? 0 : hash_of_code(procfs, process->pid);
    /* The map of a process with thousands of threads takes milliseconds to read. */
    if (process->obstacle || (code && code == process->searched_code))
        return;
    process->runtime = python_runtime_find(procfs, process->pid);
    if (process->runtime.presence == PYTHON_UNKNOWN_VERSION)
        process->obstacle = OBSTACLE_PYTHON_VERSION;
    process->searched_code = process->runtime.is_ruled_out ? code : 0;
    process->python =
        (struct python_process){.heap = {process->pid, .layout = process->runtime.layout},
                                .runtime = process->runtime.address};
}

bool stack_process_prepare(struct stack_lens *lens, struct stack_process *process, int64_t now_ns)
{
    const char *procfs = lens->native.procfs;
    if (process->runtime.presence != PYTHON_FOUND && now_ns >= process->search_ns) {
        search(procfs, process, now_ns);
        if (process->runtime.presence == PYTHON_FOUND)
            native_stacks_forget(&lens->native, process->pid);
    }
    if (process->runtime.presence != PYTHON_FOUND)
        return lens->wants_native && !process->obstacle;
    if (!process->listed_ns || now_ns - process->listed_ns >= threads_last_ns)
        list_python_threads(procfs, process, now_ns);
    return true;
}

/* A sandbox may lack the file of calls, and then the thread's state has to do. */
static bool read_call(struct stack_lens *lens, struct stack_subject *subject,
                      char line[CALL_LINE_SIZE])
{
    char stat[256];
    if (wait_read_call(&lens->waits, &subject->wait, line))
        return true;
    bool has_state = wait_read_task_file(&lens->waits, &subject->wait, &subject->stat_fd_plus_one,
                                         "stat", stat, sizeof stat);
    text_copy(line, CALL_LINE_SIZE, has_state && task_stat_state(stat) == 'R' ? "running" : "");
    return has_state;
}

/* Telling what a call waits for is dear, and the same line makes the same call time and again. */
static enum wait_kind kind_of(struct stack_lens *lens, struct stack_subject *subject,
                              const char *line, const struct stack_look *look)
{
    char start[48];
    const char *second_word = line + strcspn(line, " ");
    text_copy_span(start, sizeof start, line,
                   (size_t)(second_word - line) + (*line ? 1 + strcspn(second_word + 1, " ") : 0));
    uint64_t key = text_hash(TEXT_HASH_SEED + (uint64_t)subject->wait.tid, start) ^
                   (look->depth ? code_frame_hash(look->frames) : 0);
    if (lens->kind_by_call.count >= REMEMBERED_LIMIT ||
        look->time_ns - lens->kinds_cleared_ns >= names_last_ns) {
        idmap_clear(&lens->kind_by_call);
        lens->kinds_cleared_ns = look->time_ns;
    }
    size_t known = idmap_get(&lens->kind_by_call, key);
    struct thread_wait wait;
    if (known != IDMAP_NONE)
        return (enum wait_kind)known;
    wait_describe(&lens->waits, &subject->wait, line, &wait);
    /* A thread that has gone on meanwhile leaves some of a call's arguments unreadable. */
    if (is_digit(*line) && wait.kind != WAIT_OTHER && wait.kind != WAIT_POLL)
        idmap_put(&lens->kind_by_call, key, wait.kind);
    return wait.kind;
}

/* The line of a blocked thread ends with its stack pointer and its program counter. */
static bool read_native(struct stack_lens *lens, const struct stack_process *process,
                        struct stack_subject *subject, const char *line, bool is_beneath_python)
{
    struct native_thread thread = {.pid = process->pid, .tid = subject->wait.tid};
    struct stack_copy copy;
    char again[CALL_LINE_SIZE];
    for (const char *word = line; (word = strchr(word, ' '));) {
        thread.stack_pointer = thread.instruction;
        thread.instruction = strtoull(++word, NULL, 16);
    }
    if (is_beneath_python) {
        thread.python_start = process->runtime.code_start;
        thread.python_end = process->runtime.code_end;
    }
    /* The thread must stay in its call while it is copied, but may leave during the unwinding. */
    return (*line == 'r' || thread.stack_pointer) &&
           native_stacks_copy(&lens->native, thread, &copy) &&
           (*line == 'r' || (read_call(lens, subject, again) && strcmp(again, line) == 0)) &&
           native_stacks_unwind(&lens->native, thread, &copy);
}

static bool is_worth_a_native_look(struct stack_lens *lens, int pid, const struct stack_look *look)
{
    uint64_t key = code_frame_hash(look->frames) + (uint64_t)pid;
    if (!lens->wants_native)
        return false;
    if (lens->hits_by_frame.count >= REMEMBERED_LIMIT)
        idmap_clear(&lens->hits_by_frame);
    size_t hits = idmap_get(&lens->hits_by_frame, key) + 2; /* IDMAP_NONE is -1 */
    bool is_due = hits >= FIRST_NATIVE_HIT && (hits & (hits - 1)) == 0;
    if (is_due && look->time_ns < lens->native_backoff_until_ns)
        return false;
    idmap_put(&lens->hits_by_frame, key, hits - 1);
    return is_due;
}

/* Frames of libc alone say no more than the call that the thread is in. */
static bool has_native_news(const struct native_stacks *native)
{
    for (size_t i = 0; i < native->depth; i++)
        if (author_of(&native->frames[i]) != AUTHOR_SYSTEM)
            return true;
    return false;
}

/*
 * The two are read one after the other, so they count together only if the line is still the same.
 */
static void look_beneath(struct stack_lens *lens, struct stack_process *process,
                         struct stack_subject *subject, const char *line, struct stack_look *look)
{
    struct python_stack *python = &lens->python;
    const struct native_stacks *native = &lens->native;
    uint64_t innermost = code_frame_hash(look->frames);
    int64_t before_ns = clock_thread_cpu();
    bool has_news = read_native(lens, process, subject, line, true) && has_native_news(native);
    lens->native_backoff_until_ns =
        clock_now() + (int64_t)((double)(clock_thread_cpu() - before_ns) / lens->native_share);
    if (!has_news)
        return;
    if (python_read_stack(&process->python, &subject->python, *line == 'r', look->time_ns,
                          python) != PYTHON_STACK_READ ||
        python->depth == 0 || code_frame_hash(python->frames) != innermost) {
        look->outcome = LOOK_FAILED;
        return;
    }
    memcpy(lens->frames, native->frames, native->depth * sizeof *lens->frames);
    memcpy(lens->frames + native->depth, python->frames, python->depth * sizeof *lens->frames);
    look->frames = lens->frames;
    look->depth = native->depth + python->depth;
}

static void look_at_python(struct stack_lens *lens, struct stack_process *process,
                           struct stack_subject *subject, const char *line, struct stack_look *look)
{
    bool is_main = subject->wait.tid == process->pid;
    enum python_outcome outcome = python_read_stack(&process->python, &subject->python,
                                                    *line == 'r', look->time_ns, &lens->python);
    if (outcome == PYTHON_THREAD_GONE && is_main)
        stack_process_reset(lens, process);
    if (outcome == PYTHON_THREAD_GONE)
        subject->python = (struct python_thread){0};
    look->outcome = outcome == PYTHON_STACK_READ   ? LOOK_TAKEN
                    : outcome == PYTHON_STACK_TORN ? LOOK_TORN
                                                   : LOOK_FAILED;
    if (look->outcome != LOOK_TAKEN)
        return;
    look->frames = lens->python.frames;
    look->depth = lens->python.depth;
    if (look->depth && (!subject->named_ns || look->time_ns - subject->named_ns >= names_last_ns)) {
        python_thread_name(&process->python, &lens->python, look->name, sizeof look->name);
        redact_name(look->name);
        subject->named_ns = look->time_ns;
    }
}

/*
 * Opening a process's files and symbols costs milliseconds. A script may start many that soon end,
 * so after a first allowance, opening has its share of a core.
 */
static bool read_native_within_share(struct stack_lens *lens, struct stack_process *process,
                                     struct stack_subject *subject, const char *line)
{
    const int64_t allowance_ns = 200 * NS_PER_MS, inverse_share = 300;
    if (native_stacks_are_open(&lens->native, process->pid))
        return read_native(lens, process, subject, line, false);
    int64_t now_ns = clock_now();
    if (lens->opening_backoff_until_ns > now_ns + inverse_share * allowance_ns) {
        subject->native_due_ns = now_ns + long_wait_ns;
        return false;
    }
    int64_t before_ns = clock_thread_cpu();
    bool is_read = read_native(lens, process, subject, line, false);
    lens->opening_backoff_until_ns = MAX(lens->opening_backoff_until_ns, now_ns) +
                                     inverse_share * (clock_thread_cpu() - before_ns);
    return is_read;
}

static bool has_run(struct stack_lens *lens, struct stack_subject *subject)
{
    char now[sizeof subject->schedstat] = "";
    if (subject->is_blocked)
        wait_read_task_file(&lens->waits, &subject->wait, &subject->schedstat_fd_plus_one,
                            "schedstat", now, sizeof now);
    /* A kernel that keeps no such figures gives zeros. */
    bool is_same = *now > '0' && strcmp(now, subject->schedstat) == 0;
    memcpy(subject->schedstat, now, sizeof now);
    return !is_same;
}

struct stack_look stack_look_at(struct stack_lens *lens, struct stack_process *process,
                                struct stack_subject *subject)
{
    struct stack_look look = {.outcome = LOOK_FAILED};
    char line[CALL_LINE_SIZE];
    /* In a Python program the other threads are libraries' pools, which work for some line. */
    bool may_be_native =
        lens->wants_native && (process->runtime.presence != PYTHON_FOUND || process->embeds_python);
    if (!subject->python.state && !may_be_native)
        return look;
    bool owes_native = subject->native_due_ns &&
                       clock_now() >= MAX(subject->native_due_ns, lens->native_backoff_until_ns);
    if (has_run(lens, subject))
        owes_native = false;
    else if (!owes_native)
        return (struct stack_look){.outcome = LOOK_UNMOVED, .time_ns = clock_now()};
    subject->is_blocked = false;
    subject->native_due_ns = 0;
    if (!read_call(lens, subject, line))
        return look;
    look.time_ns = clock_now();
    look.outcome = LOOK_TAKEN;
    if (subject->python.state)
        look_at_python(lens, process, subject, line, &look);
    if (look.outcome != LOOK_TAKEN)
        return look;
    /* Any interpreter has no frames while it starts and ends. */
    if (subject->wait.tid == process->pid)
        process->embeds_python = look.depth == 0 && !process->runtime.is_program;
    if (look.depth == 0 && may_be_native &&
        read_native_within_share(lens, process, subject, line)) {
        look.frames = lens->native.frames;
        look.depth = lens->native.depth;
        /* By then the map has been read again, with any library that was only just loaded. */
        if (lens->native.ends_in_unknown_code && !owes_native)
            subject->native_due_ns = look.time_ns + long_wait_ns;
    }
    look.kind = *line == 'r' ? WAIT_RUNNING : kind_of(lens, subject, line, &look);
    bool is_python = look.frames == lens->python.frames && look.depth > 0;
    bool is_in_library = is_python && lens->wants_native && look.kind == WAIT_FUTEX &&
                         subject->wait.tid == process->pid &&
                         author_of(look.frames) != AUTHOR_SYSTEM;
    if (is_in_library && !owes_native)
        subject->native_due_ns = look.time_ns + long_wait_ns;
    if (is_python && (owes_native || is_worth_a_native_look(lens, process->pid, &look)))
        look_beneath(lens, process, subject, line, &look);
    subject->is_blocked = *line != 'r' && look.outcome == LOOK_TAKEN;
    return look;
}
