#include "sources/stacks/stack_sampler.h"

#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "base/worker.h"
#include "sources/stacks/stack_look.h"

enum {
    SAMPLE_LIMIT = 1 << 17 /* between two ticks */
};

static const int64_t longest_pause_ns = 250 * NS_PER_MS;

/* A thread that has not run for this long is looked at less often. */
static const int64_t stillness_ns = 2 * NS_PER_S;

/* A round that costs more has read some file for the first time, which says little of the next. */
static const int64_t dearest_round_ns = 5 * NS_PER_MS;

/* A process may be out of reach for a moment while it becomes another. */
static const int64_t lasting_obstacle_ns = 100 * NS_PER_MS;

struct watched_thread {
    struct stack_subject subject; /* first, so that the two pointers convert */
    bool is_wanted;
    int64_t looked_ns, moved_ns;
    const struct stack *stack; /* at the last look */
    enum wait_kind kind;
    unsigned table_number;
};

struct watched_process {
    struct stack_process process;
    uint64_t program;
    enum stack_obstacle told;
    int64_t obstructed_ns;
};

struct stack_sampler {
    struct worker *worker;
    int wake_fd;
    char procfs[PATH_MAX];
    struct sampling_effort effort;
    struct stack_harvest given; /* these two are the caller's */
    struct stack_table old_table;

    pthread_mutex_t lock; /* of this part */
    bool is_stopped, has_new_threads, wants_native;
    ARRAY(struct sampled_thread) wanted;
    struct stack_table table;
    unsigned table_number;
    struct stack_harvest harvest;

    /* The worker's. */
    ARRAY(struct watched_process) processes;
    bool has_told_of_perf;
    unsigned round;
    struct stack_lens lens;
};

static struct watched_thread *thread_of(struct stack_subject *subject)
{
    return (struct watched_thread *)subject;
}

static void want_thread(struct stack_sampler *sampler, const struct sampled_thread *wanted)
{
    struct watched_process *watched = NULL;
    ARRAY_EACH (known, &sampler->processes)
        watched = known->process.pid == wanted->pid ? known : watched;
    if (!watched && !(watched = ARRAY_PUSH(&sampler->processes)))
        return;
    struct stack_process *process = &watched->process;
    process->pid = wanted->pid;
    if (wanted->program && watched->program && wanted->program != watched->program &&
        process->runtime.presence != PYTHON_FOUND)
        stack_process_reset(&sampler->lens, process);
    watched->program = wanted->program ? wanted->program : watched->program;
    ARRAY_EACH (subject, &process->subjects) {
        if ((*subject)->wait.tid != wanted->tid)
            continue;
        thread_of(*subject)->is_wanted = true;
        return;
    }
    struct watched_thread *thread = calloc(1, sizeof *thread);
    if (!thread || !ARRAY_ADD(&process->subjects, &thread->subject)) {
        free(thread);
        return;
    }
    thread->subject.wait = (struct wait_subject){.pid = wanted->pid, .tid = wanted->tid};
    thread->is_wanted = true;
    process->listed_ns = 0;
}

static void drop_unwanted(struct stack_sampler *sampler)
{
    size_t kept_processes = 0;
    ARRAY_EACH (watched, &sampler->processes) {
        struct stack_process *process = &watched->process;
        size_t kept = 0;
        ARRAY_EACH (subject, &process->subjects) {
            if (thread_of(*subject)->is_wanted) {
                thread_of(*subject)->is_wanted = false;
                process->subjects.items[kept++] = *subject;
            } else {
                stack_subject_close(*subject);
                free(*subject);
            }
        }
        process->subjects.count = kept;
        if (kept > 0) {
            memmove(&sampler->processes.items[kept_processes++], watched, sizeof *watched);
        } else {
            stack_process_reset(&sampler->lens, process);
            ARRAY_FREE(&process->subjects);
        }
    }
    sampler->processes.count = kept_processes;
}

/* False once it is to stop. */
static bool take_orders(struct stack_sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    bool goes_on = !sampler->is_stopped, has_new_threads = sampler->has_new_threads;
    sampler->has_new_threads = false;
    sampler->lens.wants_native = sampler->wants_native;
    if (has_new_threads)
        ARRAY_EACH (wanted, &sampler->wanted)
            want_thread(sampler, wanted);
    pthread_mutex_unlock(&sampler->lock);
    if (has_new_threads)
        drop_unwanted(sampler);
    return goes_on;
}

static void tell(struct stack_sampler *sampler, int pid, enum stack_obstacle obstacle,
                 const char *version)
{
    struct obstructed obstructed = {pid, obstacle, ""};
    TEXT_COPY(obstructed.version, version);
    pthread_mutex_lock(&sampler->lock);
    (void)ARRAY_ADD(&sampler->harvest.obstructed, obstructed);
    pthread_mutex_unlock(&sampler->lock);
}

static void tell_of_obstacles(struct stack_sampler *sampler, struct watched_process *watched,
                              int64_t now_ns)
{
    const struct stack_process *process = &watched->process;
    if (!process->obstacle || !watched->obstructed_ns)
        watched->obstructed_ns = process->obstacle ? now_ns : 0;
    if (process->obstacle && process->obstacle != watched->told &&
        now_ns - watched->obstructed_ns >= lasting_obstacle_ns) {
        tell(sampler, process->pid, process->obstacle, process->runtime.version);
        watched->told = process->obstacle;
    }
    if (sampler->lens.native.is_perf_refused && !sampler->has_told_of_perf) {
        tell(sampler, process->pid, OBSTACLE_NO_PERF, "");
        sampler->has_told_of_perf = true;
    }
}

static void note_look(struct stack_sampler *sampler, struct watched_thread *thread,
                      const struct stack_look *look, int64_t weight_ns)
{
    struct stack_harvest *harvest = &sampler->harvest;
    const struct wait_subject *who = &thread->subject.wait;
    pthread_mutex_lock(&sampler->lock);
    harvest->taken += look->outcome >= LOOK_TORN;
    harvest->torn += look->outcome == LOOK_TORN;
    if (look->outcome == LOOK_TAKEN) {
        thread->stack = stack_table_add(&sampler->table, look->frames, look->depth);
        thread->kind = look->kind;
        thread->table_number = sampler->table_number;
    }
    bool is_in_table = thread->table_number == sampler->table_number;
    thread->subject.is_blocked &= is_in_table;
    if (look->outcome != LOOK_TORN && is_in_table && harvest->samples.count < SAMPLE_LIMIT)
        (void)ARRAY_ADD(&harvest->samples,
                        (struct stack_sample){who->pid, who->tid, look->time_ns, weight_ns,
                                              thread->stack, thread->kind,
                                              look->outcome == LOOK_UNMOVED, sampler->round});
    struct thread_name *name = *look->name ? ARRAY_PUSH(&harvest->names) : NULL;
    if (name) {
        name->tid = who->tid;
        TEXT_COPY(name->name, look->name);
    }
    pthread_mutex_unlock(&sampler->lock);
}

/* Gives when the thread is due again at the latest, which is now for one that has run lately. */
static int64_t look_at(struct stack_sampler *sampler, struct stack_process *process,
                       struct watched_thread *thread, int64_t now_ns, int64_t pause_ns)
{
    int64_t still_pause_ns = sampler->effort.still_pause_ns;
    bool is_still = thread->moved_ns && now_ns - thread->moved_ns >= stillness_ns;
    if (is_still && thread->subject.wait.tid != process->pid &&
        now_ns - thread->looked_ns < still_pause_ns)
        return thread->looked_ns + still_pause_ns;
    struct stack_look look = stack_look_at(&sampler->lens, process, &thread->subject);
    int64_t weight_ns = thread->looked_ns ? now_ns - thread->looked_ns : pause_ns;
    /*
     * After a long pause, one glimpse of a thread that has just woken must not stand for all of it.
     */
    if (look.outcome != LOOK_UNMOVED)
        weight_ns = MIN(weight_ns, 4 * pause_ns);
    thread->looked_ns = now_ns;
    if (look.outcome != LOOK_FAILED)
        note_look(sampler, thread, &look, weight_ns);
    if (look.outcome >= LOOK_TORN || !thread->moved_ns)
        thread->moved_ns = now_ns;
    return now_ns + (now_ns - thread->moved_ns >= stillness_ns ? still_pause_ns : 0);
}

static int64_t look_at_all(struct stack_sampler *sampler, int64_t pause_ns)
{
    int64_t now_ns = clock_now(), due_ns = now_ns + 60 * NS_PER_S;
    sampler->round++;
    ARRAY_EACH (watched, &sampler->processes) {
        struct stack_process *process = &watched->process;
        bool is_looked_at = stack_process_prepare(&sampler->lens, process, now_ns);
        if (!is_looked_at)
            due_ns = MIN(due_ns, process->search_ns);
        for (size_t i = 0; is_looked_at && i < process->subjects.count; i++) {
            int64_t own_ns =
                look_at(sampler, process, thread_of(process->subjects.items[i]), now_ns, pause_ns);
            due_ns = MIN(due_ns, own_ns);
        }
        tell_of_obstacles(sampler, watched, now_ns);
    }
    return due_ns;
}

/*
 * On a busy machine, a thread that wakes may have to wait until the one that it is to look at gives
 * way, and would then see only the places where that happens. From Linux 6.12 on, one with a short
 * slice goes first.
 */
static void ask_for_short_slices(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } settings = {0};
    if (syscall(SYS_sched_getattr, 0, &settings, sizeof settings, 0) != 0 || settings.policy != 0)
        return;
    settings.slice_ns = 300 * NS_PER_US;
    syscall(SYS_sched_setattr, 0, &settings, 0);
}

/*
 * Not clock_sleep_until(), since a test that steps the ticks' clock must not be asked by this
 * thread.
 */
static void pause_for(const struct stack_sampler *sampler, int64_t pause_ns)
{
    struct pollfd woken = {sampler->wake_fd, POLLIN, 0};
    eventfd_t count;
    if (ppoll(&woken, 1, &(struct timespec){pause_ns / NS_PER_S, pause_ns % NS_PER_S}, NULL) > 0)
        eventfd_read(sampler->wake_fd, &count);
}

static void keep_sampling(void *state)
{
    struct stack_sampler *sampler = state;
    struct sampling_effort effort = sampler->effort;
    uint64_t random = (uint64_t)clock_now();
    int64_t pause_ns = effort.shortest_pause_ns, cpu_ns = clock_thread_cpu();
    double round_ns = 0;
    prctl(PR_SET_NAME, "gpuwhy-stacks");
    ask_for_short_slices();
    while (take_orders(sampler)) {
        int64_t due_ns = look_at_all(sampler, pause_ns), before_ns = cpu_ns;
        cpu_ns = clock_thread_cpu();
        round_ns += ((double)MIN(cpu_ns - before_ns, dearest_round_ns) - round_ns) / 16;
        pause_ns =
            CLAMP((int64_t)(round_ns / effort.share), effort.shortest_pause_ns, longest_pause_ns);
        /* At even steps, work that repeats with them would always look the same. */
        int64_t drawn_ns = random_moment(&random, pause_ns / 2, pause_ns);
        int64_t idle_ns = due_ns - clock_now();
        pause_for(sampler, MAX(drawn_ns, idle_ns));
    }
}

static void free_harvest(struct stack_harvest *harvest)
{
    ARRAY_FREE(&harvest->samples);
    ARRAY_FREE(&harvest->names);
    ARRAY_FREE(&harvest->obstructed);
}

static void free_sampler(void *state)
{
    struct stack_sampler *sampler = state;
    drop_unwanted(sampler);
    ARRAY_FREE(&sampler->processes);
    ARRAY_FREE(&sampler->wanted);
    stack_lens_close(&sampler->lens);
    stack_table_free(&sampler->table);
    stack_table_free(&sampler->old_table);
    free_harvest(&sampler->harvest);
    free_harvest(&sampler->given);
    pthread_mutex_destroy(&sampler->lock);
    if (sampler->wake_fd >= 0)
        close(sampler->wake_fd);
    free(sampler);
}

struct stack_sampler *stack_sampler_open(const char *procfs, struct sampling_effort effort)
{
    struct stack_sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return NULL;
    pthread_mutex_init(&sampler->lock, NULL);
    TEXT_COPY(sampler->procfs, procfs);
    sampler->effort = effort;
    stack_lens_begin(&sampler->lens, sampler->procfs, effort.native_share);
    sampler->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (sampler->wake_fd < 0 ||
        !(sampler->worker = worker_start(keep_sampling, free_sampler, sampler))) {
        free_sampler(sampler);
        return NULL;
    }
    worker_ask(sampler->worker);
    return sampler;
}

void stack_sampler_close(struct stack_sampler *sampler)
{
    if (!sampler)
        return;
    pthread_mutex_lock(&sampler->lock);
    sampler->is_stopped = true;
    eventfd_write(sampler->wake_fd, 1);
    pthread_mutex_unlock(&sampler->lock);
    worker_stop(sampler->worker, clock_now() + NS_PER_S / 2);
}

void stack_sampler_follow(struct stack_sampler *sampler, const struct sampled_thread *threads,
                          size_t count, bool wants_native)
{
    pthread_mutex_lock(&sampler->lock);
    bool is_same =
        count == sampler->wanted.count && wants_native == sampler->wants_native &&
        (count == 0 || memcmp(threads, sampler->wanted.items, count * sizeof *threads) == 0);
    if (!is_same) {
        sampler->wanted.count = 0;
        for (size_t i = 0; i < count; i++)
            (void)ARRAY_ADD(&sampler->wanted, threads[i]);
        sampler->wants_native = wants_native;
        sampler->has_new_threads = true;
        eventfd_write(sampler->wake_fd, 1);
    }
    pthread_mutex_unlock(&sampler->lock);
}

const struct stack_harvest *stack_sampler_harvest(struct stack_sampler *sampler)
{
    struct stack_harvest emptied = sampler->given;
    emptied.samples.count = emptied.names.count = emptied.obstructed.count = 0;
    emptied.taken = emptied.torn = 0;
    stack_table_free(&sampler->old_table);
    pthread_mutex_lock(&sampler->lock);
    sampler->given = sampler->harvest;
    sampler->harvest = emptied;
    sampler->given.ends_stacks = stack_table_is_full(&sampler->table);
    if (sampler->given.ends_stacks) {
        sampler->old_table = sampler->table;
        sampler->table = (struct stack_table){0};
        sampler->table_number++;
    }
    pthread_mutex_unlock(&sampler->lock);
    return &sampler->given;
}
