#include "sources/host/clock_watch.h"

#include <sched.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/worker.h"
#include "sources/host/kept_file.h"

/* Time never goes back between two sound cores, so any margin would do against false alarms. */
static const int64_t smallest_skew_ns = 2 * NS_PER_MS;

/* Every core is checked at the start, and later one in each period. */
static const int64_t period_ns = 2 * NS_PER_S;

enum {
    FIRST_CORES_PER_TICK = 8,
    SOURCE_SIZE = 32,
};

struct skew {
    int cpu;
    int64_t ahead_ns; /* of the home core */
};

/* The worker's state. */
struct checker {
    cpu_set_t allowed;
    int home, last_checked;
    bool has_seen_all;
    struct skew skews[FIRST_CORES_PER_TICK];
    int skew_count;
};

struct clock_watch {
    struct worker *worker;
    struct checker *checker; /* look at it only while the worker is idle */
    const char *sysfs;
    struct kept_file source_file;
    char source[SOURCE_SIZE];
    cpu_set_t announced;
    int64_t asked_ns;
};

static bool move_to(int cpu)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    return sched_setaffinity(0, sizeof only, &only) == 0;
}

/* Home, there and home again. A slow hop only hides some skew; it cannot reverse the order. */
static void check_core(struct checker *checker, int cpu)
{
    if (!move_to(checker->home))
        return;
    int64_t before_ns = clock_now();
    if (!move_to(cpu))
        return;
    int64_t there_ns = clock_now();
    if (!move_to(checker->home))
        return;
    int64_t after_ns = clock_now();
    int64_t ahead_ns = there_ns > after_ns ? there_ns - after_ns : MIN(there_ns - before_ns, 0);
    if (llabs(ahead_ns) >= smallest_skew_ns)
        checker->skews[checker->skew_count++] = (struct skew){cpu, ahead_ns};
}

static int next_allowed(const struct checker *checker, int cpu)
{
    do
        cpu = (cpu + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(cpu, &checker->allowed));
    return cpu;
}

static void check(void *state)
{
    struct checker *checker = state;
    int wanted = checker->has_seen_all ? 1 : FIRST_CORES_PER_TICK;
    wanted = MIN(wanted, CPU_COUNT(&checker->allowed) - 1);
    checker->has_seen_all |= wanted <= 0;
    while (wanted > 0) {
        checker->last_checked = next_allowed(checker, checker->last_checked);
        checker->has_seen_all |= next_allowed(checker, checker->last_checked) == checker->home;
        if (checker->last_checked != checker->home) {
            check_core(checker, checker->last_checked);
            wanted--;
        }
    }
}

struct clock_watch *clock_watch_open(const char *sysfs)
{
    struct clock_watch *watch = calloc(1, sizeof *watch);
    struct checker *checker = calloc(1, sizeof *checker);
    if (watch && checker) {
        watch->sysfs = sysfs;
        /* Cores that we were kept off, such as isolated ones, are not visited. */
        if (sched_getaffinity(0, sizeof checker->allowed, &checker->allowed) == 0)
            checker->home = checker->last_checked = next_allowed(checker, CPU_SETSIZE - 1);
        watch->checker = checker;
        watch->worker = worker_start(check, free, checker);
        if (watch->worker)
            return watch;
    }
    free(checker);
    free(watch);
    return NULL;
}

void clock_watch_close(struct clock_watch *watch)
{
    if (!watch)
        return;
    worker_stop(watch->worker, clock_now() + NS_PER_S / 2);
    kept_close(&watch->source_file);
    free(watch);
}

static void announce_skews(struct clock_watch *watch, struct tick *tick)
{
    struct checker *checker = watch->checker;
    for (const struct skew *skew = checker->skews; skew < checker->skews + checker->skew_count;
         skew++) {
        if (CPU_ISSET(skew->cpu, &watch->announced))
            continue;
        CPU_SET(skew->cpu, &watch->announced);
        struct tick_event *event = event_list_add(&tick->events, EVENT_CLOCK_SKEW);
        event_set_number(event, "cpu", skew->cpu);
        event_set_number(event, "other_cpu", checker->home);
        event_set_number(event, "skew_ns", skew->ahead_ns);
    }
    checker->skew_count = 0;
}

static void check_source(struct clock_watch *watch, struct tick *tick)
{
    char source[SOURCE_SIZE];
    const char *text =
        kept_read(&watch->source_file,
                  "%s/devices/system/clocksource/clocksource0/current_clocksource", watch->sysfs);
    if (!text)
        return;
    text_copy_span(source, sizeof source, text, strcspn(text, "\n"));
    if (source[0] && watch->source[0] && strcmp(source, watch->source) != 0) {
        struct tick_event *event = event_list_add(&tick->events, EVENT_CLOCKSOURCE);
        event_set_text(event, "from", watch->source);
        event_set_text(event, "to", source);
    }
    if (source[0])
        TEXT_COPY(watch->source, source);
}

void clock_watch_sample(struct clock_watch *watch, struct tick *tick)
{
    check_source(watch, tick);
    if (!worker_is_idle(watch->worker))
        return;
    announce_skews(watch, tick);
    if (watch->checker->has_seen_all && tick->monotonic_ns - watch->asked_ns < period_ns)
        return;
    watch->asked_ns = tick->monotonic_ns;
    worker_ask(watch->worker);
}
