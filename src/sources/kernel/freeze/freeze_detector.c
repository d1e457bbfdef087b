#include "sources/kernel/freeze/freeze_detector.h"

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

struct freeze_detector {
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

static size_t number_of(const struct freeze_detector *detector, const struct subject *subject)
{
    return (size_t)(subject - detector->subjects);
}

/* The kernel writes to it all the time. */
static volatile struct watch *watch_of(const struct freeze_detector *detector,
                                       const struct subject *subject)
{
    return &detector->tools.hooks.shared->watches[number_of(detector, subject)];
}

static uint64_t losses(const struct freeze_detector *detector)
{
    return detector->tools.hooks.shared->lost + loader_skipped_runs(&detector->tools.hooks.loader);
}

/*
 * Attaching what was just detached takes tens of milliseconds, so hooks that keep coming back stay.
 */
static enum hook_level level_needed(struct freeze_detector *detector)
{
    enum hook_level needed = HOOKS_SCHEDULER, kept = HOOKS_SCHEDULER;
    int64_t now_ns = clock_now();
    for (size_t i = 0; i < WATCH_LIMIT; i++)
        needed = MAX(needed, detector->subjects[i].level);
    for (enum hook_level level = HOOKS_SAMPLES; level <= HOOKS_CALLS; level++) {
        struct hook_use *use = &detector->uses[level];
        bool is_recent = now_ns - use->needed_ns < NS_PER_S;
        if (level <= needed)
            *use = (struct hook_use){now_ns, true, use->is_needed ? use->recurs : is_recent};
        use->is_needed = level <= needed;
        kept = use->is_needed || (use->recurs && is_recent) ? level : kept;
    }
    return kept;
}

static void set_hooks(struct freeze_detector *detector)
{
    struct error error;
    if (freeze_hooks_set(&detector->tools.hooks, level_needed(detector), &error) ||
        detector->has_complained)
        return;
    notice_add(&detector->news->notices, &error);
    detector->has_complained = true;
}

static void stop_covering(struct freeze_detector *detector, struct subject *subject)
{
    watch_of(detector, subject)->sampled_stop = watch_of(detector, subject)->hooked_stop = 0;
    subject->level = HOOKS_SCHEDULER;
}

/* Brings the freeze up to that length. */
static void take_stock(struct freeze_detector *detector, struct subject *subject, int64_t length_ns,
                       bool is_last)
{
    struct freeze *freeze = &subject->open.freeze;
    freeze->length_ns = length_ns;
    int64_t runnable_ns = (int64_t)watch_of(detector, subject)->runnable_ns;
    if (!freeze->has_ended)
        freeze->queued_ns = (int64_t)watch_of(detector, subject)->queued_ns +
                            (runnable_ns ? clock_now() - runnable_ns : 0);
    freeze->began_earlier = (uint64_t)freeze->start_ns == subject->adopted_ns;
    freeze->lost = losses(detector) - subject->lost_before;
    if (subject->level >= HOOKS_SAMPLES && freeze->sampled.from_ns)
        freeze->sampled.until_ns = length_ns;
    if (!freeze->hooked.from_ns)
        return;
    freeze->hooked.until_ns = subject->level == HOOKS_CALLS ? length_ns : freeze->hooked.until_ns;
    stack_tally_free(&freeze->calls);
    freeze_hooks_count_calls(&detector->tools.hooks, number_of(detector, subject), subject->pid,
                             subject->open.call.is_32_bit, is_last, &freeze->calls);
}

static void report(struct freeze_detector *detector, const struct subject *subject)
{
    struct freeze *freeze = freeze_case_report(&subject->open);
    if (freeze && !ARRAY_ADD(&detector->news->freezes, freeze))
        freeze_free(freeze);
}

/* One that turned out shorter than the threshold is dropped. */
static void settle(struct freeze_detector *detector, struct subject *subject, int64_t length_ns)
{
    if (!subject->open.freeze.start_ns)
        return;
    take_stock(detector, subject, length_ns, true);
    subject->open.freeze.is_final = true;
    if (length_ns >= detector->options.threshold_ns)
        report(detector, subject);
    subject->settled_ns = (uint64_t)subject->open.freeze.start_ns;
    stop_covering(detector, subject);
    freeze_case_clear(&subject->open);
}

static void begin(struct freeze_detector *detector, struct subject *subject,
                  const struct record *record, uint64_t since_ns, enum phase phase)
{
    settle(detector, subject, 0);
    freeze_case_begin(&subject->open, record, since_ns, phase);
    subject->lost_before = losses(detector);
    subject->report_due_ns = MAX(2 * detector->options.threshold_ns, NS_PER_S);
}

static void take_record(void *context, const struct record *record)
{
    struct freeze_detector *detector = context;
    struct subject *subject = &detector->subjects[record->watch % WATCH_LIMIT];
    if (!subject->tid || record->since_ns <= subject->settled_ns)
        return;
    /* It was over before we got to look. */
    if (record->type == RECORD_END && record->since_ns != (uint64_t)subject->open.freeze.start_ns)
        begin(detector, subject, record, record->since_ns, record->phase);
    if (record->since_ns != (uint64_t)subject->open.freeze.start_ns)
        return;
    freeze_case_take(&subject->open, record);
    if (record->type == RECORD_END)
        settle(detector, subject, subject->open.freeze.length_ns);
}

static void forget_thread(struct freeze_detector *detector, struct subject *subject)
{
    settle(detector, subject, clock_now() - subject->open.freeze.start_ns);
    freeze_hooks_release(&detector->tools.hooks, number_of(detector, subject));
    subject->tid = 0;
}

/* Its mappings stay until the place is taken. */
static void forget(struct freeze_detector *detector, struct subject *subject)
{
    forget_thread(detector, subject);
    close(subject->ended_fd);
    subject->pid = 0;
    subject->level = HOOKS_NONE;
}

/* For a shell, or a program that has only just started, waiting for a child is its work. */
static bool is_launcher(const struct freeze_detector *detector, const struct subject *subject)
{
    const struct freeze *freeze = &subject->open.freeze;
    char path[PATH_MAX], program[PATH_MAX] = "";
    if (!detector->options.passes_over_launchers || freeze->wait != WAIT_CHILD)
        return false;
    bool is_named = readlink(path_format(path, "%s/%d/exe", detector->tools.procfs, subject->pid),
                             program, sizeof program - 1) > 0;
    if (is_named && program_is_shell(path_last_part(program)))
        return true;
    return (uint64_t)freeze->start_ns < subject->adopted_ns + NS_PER_S / 4;
}

static void look_into(struct freeze_detector *detector, struct subject *subject, uint64_t since_ns)
{
    volatile struct watch *watch = watch_of(detector, subject);
    struct freeze *freeze = &subject->open.freeze;
    enum phase phase = watch->phase;
    const struct record *look = freeze_hooks_look(&detector->tools.hooks, subject->tid, 0, 0);
    if (!look || watch->since_ns != since_ns)
        return;
    begin(detector, subject, look, since_ns, phase);
    watch->futex_address = freeze->address;
    watch->futex_call = (uint32_t)subject->open.call.number;
    watch->argument_offset = subject->open.call.first_argument_offset;
    watch->result_address = freeze->kind == FREEZE_EPOLL ? subject->open.call.arguments[1] : 0;
    watch->sampled_stop = since_ns;
    freeze_case_examine(&subject->open, look);
    /* What was seen may be of whatever came next. */
    if (watch->since_ns != since_ns)
        freeze_case_doubt(&subject->open);
    if (is_launcher(detector, subject)) {
        (void)ARRAY_ADD(&detector->news->launchers, subject->pid);
        settle(detector, subject, 0);
        return;
    }
    subject->level = HOOKS_SAMPLES;
    set_hooks(detector);
    freeze->sampled.from_ns =
        detector->tools.hooks.sampler.count ? clock_now() - freeze->start_ns : 0;
    freeze_case_examine_others(&subject->open);
}

static void hook_calls(struct freeze_detector *detector, struct subject *subject)
{
    struct freeze *freeze = &subject->open.freeze;
    subject->level = HOOKS_CALLS;
    set_hooks(detector);
    if (!detector->tools.hooks.on_return || !detector->tools.hooks.on_call)
        return;
    watch_of(detector, subject)->hooked_stop = (uint64_t)freeze->start_ns;
    freeze->hooked.from_ns = clock_now() - freeze->start_ns;
}

/* Gives the length of the stop at which there is next something to do. */
static int64_t follow_stop(struct freeze_detector *detector, struct subject *subject)
{
    struct freeze *freeze = &subject->open.freeze;
    int64_t length_ns = clock_now() - freeze->start_ns;
    int64_t hook_due_ns = detector->options.watches_all_calls ? 0 : detector->options.threshold_ns;
    if (subject->level == HOOKS_SAMPLES && length_ns >= hook_due_ns)
        hook_calls(detector, subject);
    if (subject->level == HOOKS_CALLS &&
        length_ns >= detector->options.threshold_ns + longest_cover_ns) {
        take_stock(detector, subject, length_ns, false);
        stop_covering(detector, subject);
    }
    if (length_ns >= subject->report_due_ns) {
        take_stock(detector, subject, length_ns, false);
        report(detector, subject);
        subject->report_due_ns = 2 * length_ns;
    }
    return subject->level == HOOKS_SAMPLES ? hook_due_ns : subject->report_due_ns;
}

static void adopt(struct freeze_detector *detector, struct subject *subject)
{
    const char *wanted = detector->options.thread;
    int tid =
        wanted ? process_search_thread(detector->tools.procfs, subject->pid, wanted) : subject->pid;
    if (!freeze_hooks_adopt(&detector->tools.hooks, number_of(detector, subject), tid))
        return;
    subject->tid = subject->space.tid = tid;
    subject->adopted_ns = watch_of(detector, subject)->since_ns;
    subject->settled_ns = subject->adopted_ns - 1;
    address_space_refresh(&subject->space);
}

/* Gives when it next needs tending. A stop's end is in the ring before the next stop begins. */
static int64_t tend(struct freeze_detector *detector, struct subject *subject)
{
    bool has_ended = poll(&(struct pollfd){subject->ended_fd, POLLIN, 0}, 1, 0) != 0;
    bool is_gone = watch_of(detector, subject)->phase == PHASE_GONE;
    uint64_t since_ns = watch_of(detector, subject)->since_ns;
    freeze_hooks_read(&detector->tools.hooks);
    struct freeze *freeze = &subject->open.freeze;
    if ((uint64_t)freeze->start_ns != since_ns)
        settle(detector, subject, 0);
    if (has_ended)
        forget(detector, subject);
    else if (subject->tid && is_gone)
        forget_thread(detector, subject);
    else if (!subject->tid && (detector->options.thread || !subject->adopted_ns))
        adopt(detector, subject);
    if (!subject->tid || since_ns <= subject->settled_ns)
        return subject->tid && watch_of(detector, subject)->since_ns != since_ns ? 0 : INT64_MAX;

    /* At half the threshold, so that all is in hand if it goes on. */
    int64_t look_due_ns = (int64_t)since_ns + detector->options.threshold_ns / 2;
    if (!freeze->start_ns && clock_now() >= look_due_ns)
        look_into(detector, subject, since_ns);
    return freeze->start_ns ? freeze->start_ns + follow_stop(detector, subject) : look_due_ns;
}

bool freeze_detector_step(struct freeze_detector *detector, int stop_fd, struct freeze_news *news)
{
    struct pollfd waits[] = {{stop_fd, POLLIN, 0},
                             {freeze_hooks_fd(&detector->tools.hooks), POLLIN, 0}};
    int64_t sleep_ns = detector->due_ns - clock_now();
    poll(waits, COUNT_OF(waits), (int)(MAX(sleep_ns, 0) / NS_PER_MS) + 1);
    if (waits[0].revents)
        return false;
    detector->news = news;
    detector->due_ns = clock_now() + MIN(longest_sleep_ns, detector->options.threshold_ns / 2);
    freeze_hooks_read(&detector->tools.hooks);
    for (size_t i = 0; i < WATCH_LIMIT; i++) {
        int64_t due_ns =
            detector->subjects[i].pid ? tend(detector, &detector->subjects[i]) : INT64_MAX;
        detector->due_ns = MIN(detector->due_ns, due_ns);
    }
    set_hooks(detector);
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

struct freeze_detector *freeze_detector_open(const struct freeze_options *options,
                                             const char *procfs, struct error *error)
{
    struct freeze_detector *detector = calloc(1, sizeof *detector);
    if (!detector) {
        error_out_of_memory(error);
        return NULL;
    }
    detector->options = *options;
    detector->tools = (struct freeze_tools){
        procfs, {.handle = take_record, .context = detector}, .lens.channels.procfs = procfs};
    if (!check_procfs(procfs, error) || !freeze_hooks_open(&detector->tools.hooks, error)) {
        freeze_hooks_close(&detector->tools.hooks);
        free(detector);
        return NULL;
    }
    detector->tools.hooks.shared->threshold_ns = (uint64_t)options->threshold_ns;
    detector->tools.hooks.shared->watches_all_calls = options->watches_all_calls;
    return detector;
}

bool freeze_detector_check(struct freeze_detector *detector, struct error *error)
{
    return freeze_hooks_set(&detector->tools.hooks, HOOKS_CALLS, error) &&
           (freeze_hooks_look(&detector->tools.hooks, getpid(), 0, 0) ||
            error_set(error, "this kernel cannot look at one thread, which takes Linux 6.1"));
}

bool freeze_detector_watch(struct freeze_detector *detector, int pid, struct error *error)
{
    struct subject *subject = detector->subjects;
    while (subject < detector->subjects + WATCH_LIMIT && subject->pid)
        subject++;
    if (subject == detector->subjects + WATCH_LIMIT)
        return error_set(error, "process %d is not watched for freezes: the limit is %d", pid,
                         WATCH_LIMIT);
    if (!detector->tools.hooks.on_switch &&
        !freeze_hooks_set(&detector->tools.hooks, HOOKS_SCHEDULER, error))
        return false;
    int ended_fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (ended_fd < 0)
        return error_system(error, errno == EINVAL || errno == ENOENT ? ESRCH : errno,
                            "cannot watch process %d", pid);
    address_space_close(&subject->space);
    *subject = (struct subject){pid, .ended_fd = ended_fd,
                                .space = {detector->tools.procfs, pid, .tid = pid},
                                .open = {&detector->tools, .space = &subject->space}};
    adopt(detector, subject);
    return true;
}

int freeze_detector_thread(const struct freeze_detector *detector, int pid)
{
    for (size_t i = 0; i < WATCH_LIMIT; i++)
        if (detector->subjects[i].pid == pid)
            return detector->subjects[i].tid;
    return -1;
}

const char *freeze_detector_maps(struct freeze_detector *detector)
{
    return buffer_string(&detector->subjects[0].space.code_maps);
}

void freeze_detector_close(struct freeze_detector *detector, struct freeze_news *news)
{
    struct freeze_hooks *hooks = &detector->tools.hooks;
    detector->news = news;
    for (struct subject *subject = detector->subjects; subject < detector->subjects + WATCH_LIMIT;
         subject++) {
        uint64_t since_ns = watch_of(detector, subject)->since_ns;
        freeze_hooks_read(hooks);
        if ((uint64_t)subject->open.freeze.start_ns != since_ns)
            settle(detector, subject, 0);
        if (subject->pid)
            forget(detector, subject);
        address_space_close(&subject->space);
    }
    struct error notice;
    error_set(&notice, "the freeze probe lost %llu records, and the kernel skipped it %llu times",
              (unsigned long long)hooks->shared->lost,
              (unsigned long long)loader_skipped_runs(&hooks->loader));
    if (losses(detector) > 0)
        notice_add(&news->notices, &notice);
    address_space_close(&detector->tools.neighbour);
    wait_lens_close(&detector->tools.lens);
    freeze_hooks_close(hooks);
    free(detector);
}

void freeze_news_clear(struct freeze_news *news)
{
    ARRAY_EACH (freeze, &news->freezes)
        freeze_free(*freeze);
    ARRAY_FREE(&news->freezes);
    ARRAY_FREE(&news->notices);
    ARRAY_FREE(&news->launchers);
}
