#include "sources/kernel/freeze/freeze_probe.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "model/shells.h"
#include "sources/host/kept_file.h"
#include "sources/host/process_search.h"
#include "sources/kernel/freeze/freeze_case.h"

/* An idle thread must not tax the machine for good. */
static const int64_t longest_cover_ns = 60 * NS_PER_S;
static const int64_t longest_sleep_ns = 250 * NS_PER_MS;

struct subject {
    int pid, tid; /* 0 while the place is free, and while there is no such thread */
    int ended_fd;
    uint64_t adopted_ns,
        settled_ns;        /* the starts of its first stop, and of the last that is done with */
    enum hook_level level; /* that its stop needs */
    int64_t report_due_ns;
    uint64_t lost_before;
    struct address_space space;
    struct freeze_case open;
};

struct freeze_probe {
    struct freeze_options options;
    struct freeze_tools tools;
    struct subject subjects[WATCH_LIMIT];
    struct freeze_news *news;
    struct hook_use {
        int64_t needed_ns;
        bool is_needed, recurs;
    } uses[HOOKS_CALLS + 1];
    int64_t due_ns;
    bool has_complained;
};

static size_t number_of(const struct freeze_probe *probe, const struct subject *subject)
{
    return (size_t)(subject - probe->subjects);
}

/* The kernel writes to it all the time. */
static volatile struct watch *watch_of(const struct freeze_probe *probe,
                                       const struct subject *subject)
{
    return &probe->tools.hooks.shared->watches[number_of(probe, subject)];
}

static uint64_t losses(const struct freeze_probe *probe)
{
    return probe->tools.hooks.shared->lost + loader_skipped_runs(&probe->tools.hooks.loader);
}

/*
 * Attaching what was just detached takes tens of milliseconds, so hooks that keep coming back stay.
 */
static enum hook_level level_needed(struct freeze_probe *probe)
{
    enum hook_level needed = HOOKS_SCHEDULER, kept = HOOKS_SCHEDULER;
    int64_t now_ns = clock_now();
    for (size_t i = 0; i < WATCH_LIMIT; i++)
        needed = MAX(needed, probe->subjects[i].level);
    for (enum hook_level level = HOOKS_SAMPLES; level <= HOOKS_CALLS; level++) {
        struct hook_use *use = &probe->uses[level];
        bool is_recent = now_ns - use->needed_ns < NS_PER_S;
        if (level <= needed)
            *use = (struct hook_use){now_ns, true, use->is_needed ? use->recurs : is_recent};
        use->is_needed = level <= needed;
        kept = use->is_needed || (use->recurs && is_recent) ? level : kept;
    }
    return kept;
}

static void set_hooks(struct freeze_probe *probe)
{
    struct error error;
    if (freeze_hooks_set(&probe->tools.hooks, level_needed(probe), &error) || probe->has_complained)
        return;
    notice_add(&probe->news->notices, &error);
    probe->has_complained = true;
}

static void stop_covering(struct freeze_probe *probe, struct subject *subject)
{
    watch_of(probe, subject)->sampled_stop = watch_of(probe, subject)->hooked_stop = 0;
    subject->level = HOOKS_SCHEDULER;
}

/* Brings the freeze up to that length. */
static void take_stock(struct freeze_probe *probe, struct subject *subject, int64_t length_ns,
                       bool is_last)
{
    struct freeze *freeze = &subject->open.freeze;
    freeze->length_ns = length_ns;
    int64_t runnable_ns = (int64_t)watch_of(probe, subject)->runnable_ns;
    if (!freeze->has_ended)
        freeze->queued_ns = (int64_t)watch_of(probe, subject)->queued_ns +
                            (runnable_ns ? clock_now() - runnable_ns : 0);
    freeze->began_earlier = (uint64_t)freeze->start_ns == subject->adopted_ns;
    freeze->lost = losses(probe) - subject->lost_before;
    if (subject->level >= HOOKS_SAMPLES && freeze->sampled.from_ns)
        freeze->sampled.until_ns = length_ns;
    if (!freeze->hooked.from_ns)
        return;
    freeze->hooked.until_ns = subject->level == HOOKS_CALLS ? length_ns : freeze->hooked.until_ns;
    stack_tally_free(&freeze->calls);
    freeze_hooks_count_calls(&probe->tools.hooks, number_of(probe, subject), subject->pid,
                             subject->open.call.is_32_bit, is_last, &freeze->calls);
}

static void report(struct freeze_probe *probe, const struct subject *subject)
{
    struct freeze *freeze = freeze_case_report(&subject->open);
    if (freeze && !ARRAY_ADD(&probe->news->freezes, freeze))
        freeze_free(freeze);
}

/* One that turned out shorter than the threshold is dropped. */
static void settle(struct freeze_probe *probe, struct subject *subject, int64_t length_ns)
{
    if (!subject->open.freeze.start_ns)
        return;
    take_stock(probe, subject, length_ns, true);
    subject->open.freeze.is_final = true;
    if (length_ns >= probe->options.threshold_ns)
        report(probe, subject);
    subject->settled_ns = (uint64_t)subject->open.freeze.start_ns;
    stop_covering(probe, subject);
    freeze_case_clear(&subject->open);
}

static void begin(struct freeze_probe *probe, struct subject *subject, const struct record *record,
                  uint64_t since_ns, enum phase phase)
{
    settle(probe, subject, 0);
    freeze_case_begin(&subject->open, record, since_ns, phase);
    subject->lost_before = losses(probe);
    subject->report_due_ns = MAX(2 * probe->options.threshold_ns, NS_PER_S);
}

static void take_record(void *context, const struct record *record)
{
    struct freeze_probe *probe = context;
    struct subject *subject = &probe->subjects[record->watch % WATCH_LIMIT];
    if (!subject->tid || record->since_ns <= subject->settled_ns)
        return;
    /* It was over before we got to look. */
    if (record->type == RECORD_END && record->since_ns != (uint64_t)subject->open.freeze.start_ns)
        begin(probe, subject, record, record->since_ns, record->phase);
    if (record->since_ns != (uint64_t)subject->open.freeze.start_ns)
        return;
    freeze_case_take(&subject->open, record);
    if (record->type == RECORD_END)
        settle(probe, subject, subject->open.freeze.length_ns);
}

static void forget_thread(struct freeze_probe *probe, struct subject *subject)
{
    settle(probe, subject, clock_now() - subject->open.freeze.start_ns);
    freeze_hooks_release(&probe->tools.hooks, number_of(probe, subject));
    subject->tid = 0;
}

/* Its mappings stay until the place is taken. */
static void forget(struct freeze_probe *probe, struct subject *subject)
{
    forget_thread(probe, subject);
    close(subject->ended_fd);
    subject->pid = 0;
    subject->level = HOOKS_NONE;
}

/* For a shell, or a program that has only just started, waiting for a child is its work. */
static bool is_launcher(const struct freeze_probe *probe, const struct subject *subject)
{
    const struct freeze *freeze = &subject->open.freeze;
    char path[PATH_MAX], program[PATH_MAX] = "";
    if (!probe->options.passes_over_launchers || freeze->wait != WAIT_CHILD)
        return false;
    bool is_named = readlink(path_format(path, "%s/%d/exe", probe->tools.procfs, subject->pid),
                             program, sizeof program - 1) > 0;
    if (is_named && program_is_shell(path_last_part(program)))
        return true;
    return (uint64_t)freeze->start_ns < subject->adopted_ns + NS_PER_S / 4;
}

static void look_into(struct freeze_probe *probe, struct subject *subject, uint64_t since_ns)
{
    volatile struct watch *watch = watch_of(probe, subject);
    struct freeze *freeze = &subject->open.freeze;
    enum phase phase = watch->phase;
    const struct record *look = freeze_hooks_look(&probe->tools.hooks, subject->tid, 0, 0);
    if (!look || watch->since_ns != since_ns)
        return;
    begin(probe, subject, look, since_ns, phase);
    watch->futex_address = freeze->address;
    watch->futex_call = (uint32_t)subject->open.call.number;
    watch->argument_offset = subject->open.call.first_argument_offset;
    watch->result_address = freeze->kind == FREEZE_EPOLL ? subject->open.call.arguments[1] : 0;
    watch->sampled_stop = since_ns;
    freeze_case_examine(&subject->open, look);
    /* What was seen may be of whatever came next. */
    if (watch->since_ns != since_ns)
        freeze_case_doubt(&subject->open);
    if (is_launcher(probe, subject)) {
        (void)ARRAY_ADD(&probe->news->launchers, subject->pid);
        settle(probe, subject, 0);
        return;
    }
    subject->level = HOOKS_SAMPLES;
    set_hooks(probe);
    freeze->sampled.from_ns = probe->tools.hooks.sampler.count ? clock_now() - freeze->start_ns : 0;
    freeze_case_examine_others(&subject->open);
}

static void hook_calls(struct freeze_probe *probe, struct subject *subject)
{
    struct freeze *freeze = &subject->open.freeze;
    subject->level = HOOKS_CALLS;
    set_hooks(probe);
    if (!probe->tools.hooks.on_return || !probe->tools.hooks.on_call)
        return;
    watch_of(probe, subject)->hooked_stop = (uint64_t)freeze->start_ns;
    freeze->hooked.from_ns = clock_now() - freeze->start_ns;
}

/* Gives the length of the stop at which there is next something to do. */
static int64_t follow_stop(struct freeze_probe *probe, struct subject *subject)
{
    struct freeze *freeze = &subject->open.freeze;
    int64_t length_ns = clock_now() - freeze->start_ns;
    int64_t hook_due_ns = probe->options.watches_all_calls ? 0 : probe->options.threshold_ns;
    if (subject->level == HOOKS_SAMPLES && length_ns >= hook_due_ns)
        hook_calls(probe, subject);
    if (subject->level == HOOKS_CALLS &&
        length_ns >= probe->options.threshold_ns + longest_cover_ns) {
        take_stock(probe, subject, length_ns, false);
        stop_covering(probe, subject);
    }
    if (length_ns >= subject->report_due_ns) {
        take_stock(probe, subject, length_ns, false);
        report(probe, subject);
        subject->report_due_ns = 2 * length_ns;
    }
    return subject->level == HOOKS_SAMPLES ? hook_due_ns : subject->report_due_ns;
}

static void adopt(struct freeze_probe *probe, struct subject *subject)
{
    const char *wanted = probe->options.thread;
    int tid =
        wanted ? process_search_thread(probe->tools.procfs, subject->pid, wanted) : subject->pid;
    if (!freeze_hooks_adopt(&probe->tools.hooks, number_of(probe, subject), tid))
        return;
    subject->tid = subject->space.tid = tid;
    subject->adopted_ns = watch_of(probe, subject)->since_ns;
    subject->settled_ns = subject->adopted_ns - 1;
    address_space_refresh(&subject->space);
}

/* Gives when it next needs tending. A stop's end is in the ring before the next stop begins. */
static int64_t tend(struct freeze_probe *probe, struct subject *subject)
{
    bool has_ended = poll(&(struct pollfd){subject->ended_fd, POLLIN, 0}, 1, 0) != 0;
    bool is_gone = watch_of(probe, subject)->phase == PHASE_GONE;
    uint64_t since_ns = watch_of(probe, subject)->since_ns;
    freeze_hooks_read(&probe->tools.hooks);
    struct freeze *freeze = &subject->open.freeze;
    if ((uint64_t)freeze->start_ns != since_ns)
        settle(probe, subject, 0);
    if (has_ended)
        forget(probe, subject);
    else if (subject->tid && is_gone)
        forget_thread(probe, subject);
    else if (!subject->tid && (probe->options.thread || !subject->adopted_ns))
        adopt(probe, subject);
    if (!subject->tid || since_ns <= subject->settled_ns)
        return subject->tid && watch_of(probe, subject)->since_ns != since_ns ? 0 : INT64_MAX;

    /* At half the threshold, so that all is in hand if it goes on. */
    int64_t look_due_ns = (int64_t)since_ns + probe->options.threshold_ns / 2;
    if (!freeze->start_ns && clock_now() >= look_due_ns)
        look_into(probe, subject, since_ns);
    return freeze->start_ns ? freeze->start_ns + follow_stop(probe, subject) : look_due_ns;
}

bool freeze_probe_step(struct freeze_probe *probe, int stop_fd, struct freeze_news *news)
{
    struct pollfd waits[] = {{stop_fd, POLLIN, 0},
                             {freeze_hooks_fd(&probe->tools.hooks), POLLIN, 0}};
    int64_t sleep_ns = probe->due_ns - clock_now();
    poll(waits, COUNT_OF(waits), (int)(MAX(sleep_ns, 0) / NS_PER_MS) + 1);
    if (waits[0].revents)
        return false;
    probe->news = news;
    probe->due_ns = clock_now() + MIN(longest_sleep_ns, probe->options.threshold_ns / 2);
    freeze_hooks_read(&probe->tools.hooks);
    for (size_t i = 0; i < WATCH_LIMIT; i++) {
        int64_t due_ns = probe->subjects[i].pid ? tend(probe, &probe->subjects[i]) : INT64_MAX;
        probe->due_ns = MIN(probe->due_ns, due_ns);
    }
    set_hooks(probe);
    return true;
}

/* The kernel is asked for threads by the numbers that they have in our own namespace. */
static bool check_procfs(const char *procfs, struct error *error)
{
    return procfs_is_ours(procfs) ||
           error_set(error,
                     "freezes cannot be watched through %s, which is not of this PID namespace",
                     procfs);
}

struct freeze_probe *freeze_probe_open(const struct freeze_options *options, const char *procfs,
                                       struct error *error)
{
    struct freeze_probe *probe = calloc(1, sizeof *probe);
    if (!probe) {
        error_out_of_memory(error);
        return NULL;
    }
    probe->options = *options;
    probe->tools = (struct freeze_tools){
        procfs, {.handle = take_record, .context = probe}, .lens.channels.procfs = procfs};
    if (!check_procfs(procfs, error) || !freeze_hooks_open(&probe->tools.hooks, error)) {
        freeze_hooks_close(&probe->tools.hooks);
        free(probe);
        return NULL;
    }
    probe->tools.hooks.shared->threshold_ns = (uint64_t)options->threshold_ns;
    probe->tools.hooks.shared->watches_all_calls = options->watches_all_calls;
    return probe;
}

bool freeze_probe_check(struct freeze_probe *probe, struct error *error)
{
    return freeze_hooks_set(&probe->tools.hooks, HOOKS_CALLS, error) &&
           (freeze_hooks_look(&probe->tools.hooks, getpid(), 0, 0) ||
            error_set(error, "this kernel cannot look at one thread, which takes Linux 6.1"));
}

bool freeze_probe_watch(struct freeze_probe *probe, int pid, struct error *error)
{
    struct subject *subject = probe->subjects;
    while (subject < probe->subjects + WATCH_LIMIT && subject->pid)
        subject++;
    if (subject == probe->subjects + WATCH_LIMIT)
        return error_set(error, "process %d is not watched for freezes: the limit is %d", pid,
                         WATCH_LIMIT);
    if (!probe->tools.hooks.on_switch &&
        !freeze_hooks_set(&probe->tools.hooks, HOOKS_SCHEDULER, error))
        return false;
    int ended_fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (ended_fd < 0)
        return error_system(error, errno == EINVAL || errno == ENOENT ? ESRCH : errno,
                            "cannot watch process %d", pid);
    address_space_close(&subject->space);
    *subject =
        (struct subject){pid, .ended_fd = ended_fd, .space = {probe->tools.procfs, pid, .tid = pid},
                         .open = {&probe->tools, .space = &subject->space}};
    adopt(probe, subject);
    return true;
}

int freeze_probe_thread(const struct freeze_probe *probe, int pid)
{
    for (size_t i = 0; i < WATCH_LIMIT; i++)
        if (probe->subjects[i].pid == pid)
            return probe->subjects[i].tid;
    return -1;
}

const char *freeze_probe_maps(struct freeze_probe *probe)
{
    return buffer_string(&probe->subjects[0].space.code_maps);
}

void freeze_probe_close(struct freeze_probe *probe, struct freeze_news *news)
{
    struct freeze_hooks *hooks = &probe->tools.hooks;
    probe->news = news;
    for (struct subject *subject = probe->subjects; subject < probe->subjects + WATCH_LIMIT;
         subject++) {
        uint64_t since_ns = watch_of(probe, subject)->since_ns;
        freeze_hooks_read(hooks);
        if ((uint64_t)subject->open.freeze.start_ns != since_ns)
            settle(probe, subject, 0);
        if (subject->pid)
            forget(probe, subject);
        address_space_close(&subject->space);
    }
    struct error notice;
    error_set(&notice, "the freeze probe lost %llu records, and the kernel skipped it %llu times",
              (unsigned long long)hooks->shared->lost,
              (unsigned long long)loader_skipped_runs(&hooks->loader));
    if (losses(probe) > 0)
        notice_add(&news->notices, &notice);
    address_space_close(&probe->tools.stranger);
    wait_lens_close(&probe->tools.lens);
    freeze_hooks_close(hooks);
    free(probe);
}

void freeze_news_clear(struct freeze_news *news)
{
    ARRAY_EACH (freeze, &news->freezes)
        freeze_free(*freeze);
    ARRAY_FREE(&news->freezes);
    ARRAY_FREE(&news->notices);
    ARRAY_FREE(&news->launchers);
}
