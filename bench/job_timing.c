/*
 * Usage: job_timing [-a] [-b] [-f] [-m MEMORY_CALLS] [-n JOBS] [-r JOBS_PER_SECOND] [-o PREFIX]
 * Reads a load of jobs as `gpuwhy jobs` does, or with -o as `gpuwhy record --jobs` does. With -f,
 * functions have fentry and kprobe hooks, as in the product. With -b, nothing is attached.
 * With -a, the ioctl that waits for a job is hooked too.
 * Prints the load's and the reader's nanoseconds of CPU for a job, and the peak memory in KiB.
 * With -r 0 the reader's figure is incomplete, as the load ends before the first tick.
 * The status is 3 if this kernel cannot have those hooks.
 */
#include <bpf/libbpf.h>
#include <err.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "job_load.h"
#include "recording/write/writer.h"
#include "sources/kernel/driver_jobs/job_source.h"
#include "sources/kernel/loader.h"
#include "views/driver_job_views.h"

enum {
    CANNOT_HOOK = 3,
    TOP = 10,
    FIRST_TICK_DELAY_MS = 20, /* so that the load's end does not take one more */
};

extern const struct bpf_image job_stand_ins_image;

static const char *const hooks[] = {"at_stop", "at_request", "at_answer", "at_memory",
                                    "at_memory_end"};

/* Attaches the first of the hooks, until the process ends. */
static bool attach(struct loader *loader, size_t count, struct error *error)
{
    static struct bpf_link *links[COUNT_OF(hooks)];
    struct bpf_program *program;
    if (!loader_read(loader, &job_stand_ins_image, error))
        return false;
    bpf_object__for_each_program(program, loader->object)
    {
        const char *name = bpf_program__name(program);
        bool is_used = strcmp(name, "adopt") == 0 || strcmp(name, "introduce") == 0;
        for (size_t i = 0; i < count; i++)
            is_used |= strcmp(name, hooks[i]) == 0;
        if (!is_used)
            loader_leave_out(loader, name);
    }
    bool is_attached = loader_load(loader, error) && loader_run(loader, "introduce", error) &&
                       loader_run(loader, "adopt", error);
    for (size_t i = 0; is_attached && i < count; i++)
        is_attached = loader_attach(loader, hooks[i], &links[i], error);
    return is_attached;
}

static void format_table(const struct driver_job_tally *tally, void *text)
{
    buffer_clear(text);
    driver_jobs_table(text, tally, (struct driver_jobs_layout){TOP, 0});
}

static void follow(struct driver_job_source *source, const struct run_info *info,
                   struct writer *writer)
{
    struct tick tick = {.starts_run = true, .anchor_ns = info->anchor_ns};
    struct buffer text = {0};
    struct error error;
    int64_t deadline_ns = clock_now() + FIRST_TICK_DELAY_MS * NS_PER_MS;
    for (bool is_last = false; !is_last; tick.starts_run = false) {
        clock_sleep_until(deadline_ns += info->interval_ns, -1);
        is_last = job_load_has_ended();
        tick_clear(&tick);
        tick.monotonic_ns = clock_now();
        tick.elapsed_ns = info->interval_ns;
        driver_job_source_sample(source, &tick);
        if (!writer)
            driver_job_source_show(source, format_table, &text);
        else if (!writer_add(writer, &tick, &error))
            errx(1, "%s", error.message);
    }
    buffer_free(&text);
    tick_free(&tick);
}

static void check(const struct driver_job_tally *tally, void *context)
{
    const uint64_t *jobs = context;
    const struct driver_job_group *all = &tally->all;
    uint64_t prepared = all->stages[STAGE_DRIVER_PREP].bins.histogram.count;
    uint64_t missed = tally->lost_events + tally->skipped_runs;
    if (all->finished != *jobs || prepared != *jobs || all->incomplete || missed)
        errx(1, "of %ju jobs, %ju were counted and %ju had a request; %ju events were missed",
             (uintmax_t)*jobs, (uintmax_t)all->finished, (uintmax_t)prepared, (uintmax_t)missed);
}

/* getrusage() would give the peak of whatever ran before the exec. */
static long peak_kib(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    long kib = 0;
    if (!status)
        err(1, "/proc/self/status");
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, "VmHWM:", strlen("VmHWM:")) == 0)
            kib = strtol(line + strlen("VmHWM:"), NULL, 10);
    fclose(status);
    return kib;
}

struct settings {
    struct job_load load;
    bool is_bare;
    const char *prefix;
};

static struct settings parse(int argc, char **argv)
{
    struct settings settings = {.load = {.jobs = 5000, .jobs_per_s = 5000}};
    for (int option; (option = getopt(argc, argv, "abfm:n:r:o:")) != -1;) {
        if (option == 'a')
            settings.load.hooks_all_ioctls = true;
        else if (option == 'b')
            settings.is_bare = true;
        else if (option == 'f')
            settings.load.calls_functions = true;
        else if (option == 'm')
            settings.load.memory_calls = (int)strtol(optarg, NULL, 10);
        else if (option == 'n')
            settings.load.jobs = strtol(optarg, NULL, 10);
        else if (option == 'r')
            settings.load.jobs_per_s = strtol(optarg, NULL, 10);
        else if (option == 'o')
            settings.prefix = optarg;
        else
            exit(2);
    }
    if (settings.load.jobs <= 0 || settings.load.jobs % LOAD_PROCESSES)
        errx(2, "the jobs must divide among %d processes", LOAD_PROCESSES);
    return settings;
}

int main(int argc, char **argv)
{
    const struct settings settings = parse(argc, argv);
    const char *prefix = settings.prefix;
    size_t hook_count = settings.load.calls_functions ? COUNT_OF(hooks) : 1;
    struct loader loader = {0};
    struct error error;
    if (!attach(&loader, settings.is_bare ? 0 : hook_count, &error))
        errx(CANNOT_HOOK, "%s", error.message);
    static const struct filter filter;
    struct run_info info = {.start_ns = clock_now(),
                            .anchor_ns = clock_offsets().wall_ns,
                            .interval_ns = prefix ? NS_PER_S / 2 : NS_PER_S,
                            .has_table = {[TABLE_JOBS] = true},
                            .filter = &filter};
    struct driver_job_options options = {.slowest = TOP, .rows_per_s = prefix ? 500 : 0};
    struct driver_job_source *source = driver_job_source_new(&options, info.interval_ns);
    struct writer *writer = NULL;
    if (!source)
        errx(1, "out of memory");
    if (!driver_job_source_start(source, &loader, &error) ||
        (prefix && !(writer = writer_open(prefix, &info, (struct disk_limits){0}, &error))))
        errx(1, "%s", error.message);

    job_load_start(&settings.load);
    int64_t before_ns = clock_own_cpu();
    follow(source, &info, writer);
    int64_t reader_ns = clock_own_cpu() - before_ns;

    driver_job_source_end(source);
    driver_job_source_show(source, check, &(uint64_t){settings.is_bare ? 0 : settings.load.jobs});
    if (writer && !writer_close(writer, &error))
        errx(1, "%s", error.message);
    double jobs = (double)settings.load.jobs;
    printf("%f %f %ld\n", (double)job_load_cpu_ns() / jobs, (double)reader_ns / jobs, peak_kib());
    driver_job_source_close(source);
    return 0;
}
