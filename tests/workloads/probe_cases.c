/* Programs with probes, one for each thing that must hold. Usage: probe_cases CASE [ARGUMENT]... */
#include <dlfcn.h>
#include <gpuwhy/probe.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <math.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), _exit(70)))

static char **arguments;
static pthread_barrier_t barrier;

static gpuwhy_probe_entry *plain(const char *name, gpuwhy_instrument_type type)
{
    return gpuwhy_probe_register(name, type, NULL, NULL, 0);
}

static long number(int position)
{
    return strtol(arguments[position], NULL, 10);
}

static void run_threads(long count, void *(*function)(void *))
{
    pthread_t threads[512];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 2 << 20);
    pthread_barrier_init(&barrier, NULL, (unsigned)count);
    for (long i = 0; i < count; i++)
        REQUIRE(pthread_create(&threads[i], &small, function, NULL) == 0);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&barrier);
}

static void await_child(pid_t child)
{
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && (status == 0 || WTERMSIG(status) == SIGKILL));
}

/* Each line is "TYPE NAME VALUE [FRAME]", and is echoed once it has been recorded. */
static void obey(void)
{
    char line[256];
    while (fgets(line, sizeof line, stdin)) {
        char *rest = line + 2;
        line[strcspn(line, "\n")] = '\0';
        gpuwhy_probe_entry *entry = plain(
            strsep(&rest, " "), (gpuwhy_instrument_type)strcspn("gchp", (char[]){line[0], 0}));
        gpuwhy_set(entry, strtod(rest, NULL));
        uint64_t value = strtoull(rest, &rest, 10);
        gpuwhy_add(entry, value);
        gpuwhy_record(entry, value);
        gpuwhy_profile_add_by_name(entry, rest + (*rest == ' '), value);
        puts("done");
        fflush(stdout);
    }
}

/* As setproctitle does, it moves the environment and writes over the original. */
static void titled_daemon(void)
{
    for (char **variable = environ; *variable; variable++) {
        char *original = *variable;
        REQUIRE((*variable = strdup(original)));
        memset(original, ' ', strlen(original));
    }
    REQUIRE(daemon(1, 1) == 0 && freopen(arguments[0], "r", stdin));
    prctl(PR_SET_NAME, "job");
    gpuwhy_add(plain("steps", GPUWHY_COUNTER), 1);
    getchar();
}

static void identity(void)
{
    const char *keys[] = {"b", "a", "process.pid"};
    const char *values[] = {"2", "1", "forged"};
    const char *swapped_keys[] = {"process.pid", "a", "b"};
    const char *swapped_values[] = {"forged", "1", "2"};
    gpuwhy_probe_entry *tagged = gpuwhy_probe_register("same", GPUWHY_COUNTER, keys, values, 3);
    REQUIRE(tagged && tagged == gpuwhy_probe_register("same", GPUWHY_COUNTER, swapped_keys,
                                                      swapped_values, 3));
    REQUIRE(plain("same", GPUWHY_COUNTER) != tagged);
    REQUIRE(!plain("same", GPUWHY_GAUGE) &&
            !gpuwhy_probe_register("same", GPUWHY_GAUGE, keys, values, 1));
    REQUIRE(!plain(NULL, GPUWHY_GAUGE) && !plain("", GPUWHY_GAUGE) &&
            !plain("x", (gpuwhy_instrument_type)4));
    gpuwhy_probe_entry *profile = plain("unused_profile", GPUWHY_PROFILE);
    REQUIRE(gpuwhy_profile_frame_get(profile, "a") == gpuwhy_profile_frame_get(profile, "a"));
    REQUIRE(!gpuwhy_profile_frame_get(profile, NULL) && !gpuwhy_profile_frame_get(tagged, "a"));
    REQUIRE(plain("unused_gauge", GPUWHY_GAUGE) && plain("unused_histogram", GPUWHY_HISTOGRAM));

    errno = EDOM;
    for (int i = 0; i < 2; i++) {
        gpuwhy_set(NULL, 1);
        gpuwhy_add(NULL, 1);
        gpuwhy_record(NULL, 1);
        gpuwhy_profile_add(NULL, 1);
        gpuwhy_profile_add_by_name(NULL, "a", 1);
        gpuwhy_add(tagged, 5);
    }
    REQUIRE(errno == EDOM);
}

static void odd_names(void)
{
    static const char *const names[] = {"a\"b\\c\nd",
                                        "bad\xff",
                                        "\x1b[2J",
                                        "9lives",
                                        "camelCase_ms",
                                        "my_counter",
                                        "x_total",
                                        "x_count",
                                        "size_kilobytes_per_ms",
                                        "dotted.name",
                                        "dotted_name",
                                        "layer_b",
                                        "h_bucket",
                                        "gpu_utilization_percent"};
    const char *keys[] = {"le", "a.b", "a_b", "__name__", "frame", "camelKey", "\xfe", "quantile"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        for (int type = 0; type < 4; type++) {
            char name[64];
            snprintf(name, sizeof name, "%s%s", (const char *[]){"", "c_", "_h_", "p."}[type],
                     names[i]);
            gpuwhy_probe_entry *entry =
                gpuwhy_probe_register(name, (gpuwhy_instrument_type)type, keys, names, 8);
            gpuwhy_set(entry, i == 0 ? NAN : i == 1 ? -INFINITY : 1.5);
            gpuwhy_add(entry, UINT64_MAX);
            gpuwhy_record(entry, UINT64_MAX - i);
            gpuwhy_record(entry, 0);
            gpuwhy_profile_add_by_name(entry, "a\xff", 1);
            gpuwhy_profile_add_by_name(entry, "a\xfe", 2);
        }
    }
}

static void *record_each(void *unused)
{
    char name[24];
    pthread_barrier_wait(&barrier);
    for (long i = 1; i <= number(1); i++) {
        snprintf(name, sizeof name, "f%ld", i % 500);
        gpuwhy_add(plain("count", GPUWHY_COUNTER), 1);
        gpuwhy_set(plain("level", GPUWHY_GAUGE), 7);
        gpuwhy_record(plain("sizes", GPUWHY_HISTOGRAM), (uint64_t)(i * i));
        gpuwhy_profile_add_by_name(plain("frames", GPUWHY_PROFILE), name, 3);
    }
    pthread_barrier_wait(&barrier);
    return unused;
}

/* THREADS RECORDS ROUNDS */
static void threads(void)
{
    for (long round = 0; round < number(2); round++)
        run_threads(number(0), record_each);
    const struct gpuwhy_impl_header *shared = gpuwhy_impl_shared(gpuwhy_impl_module_r1.registry);
    printf("%llu\n", (unsigned long long)shared->sections[GPUWHY_IMPL_VALUES - 1].used);
}

static void *record_everywhere(void *unused)
{
    char name[24];
    pthread_barrier_wait(&barrier);
    for (long i = 0; i < number(1); i++) {
        snprintf(name, sizeof name, "h%ld", i);
        for (int power = 0; power < number(2); power++)
            gpuwhy_record(plain(name, GPUWHY_HISTOGRAM), UINT64_C(1) << power);
    }
    pthread_barrier_wait(&barrier);
    return unused;
}

/* THREADS HISTOGRAMS POWERS */
static void wide(void)
{
    run_threads(number(0), record_everywhere);
}

static void limits(void)
{
    char name[4000];
    gpuwhy_probe_entry *profile = plain("profile", GPUWHY_PROFILE);
    memset(name, 'x', sizeof name - 1);
    name[sizeof name - 1] = '\0';
    const char *tags[9] = {"a", "b", "c", "d", "e", "f", "g", "h", "i"};
    REQUIRE(!plain(name, GPUWHY_COUNTER) && !gpuwhy_profile_frame_get(profile, name));
    REQUIRE(!gpuwhy_probe_register("tags", GPUWHY_COUNTER, tags, tags, 9));
    for (int i = 0; i < 4100; i++) {
        snprintf(name, sizeof name, "n%d", i);
        gpuwhy_add(plain(name, GPUWHY_COUNTER), 1);
        gpuwhy_profile_add_by_name(profile, name, 1);
    }
    REQUIRE(plain("n0", GPUWHY_COUNTER));
}

static void *keep_adding_frames(void *profile)
{
    char name[24];
    for (long i = 0;; i++) {
        snprintf(name, sizeof name, "%ld", i % 5000);
        gpuwhy_profile_add_by_name(profile, name, 1);
        plain("busy", GPUWHY_PROFILE);
    }
    return NULL;
}

static void forbid(unsigned call, unsigned result)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | result),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
}

/* CHILDREN HOW */
static void forks(void)
{
    pthread_t busy;
    if (strcmp(arguments[1], "old-kernel") == 0)
        forbid(SYS_madvise, EINVAL);
    gpuwhy_probe_entry *counter = plain("count", GPUWHY_COUNTER);
    gpuwhy_profile_frame *frame = gpuwhy_profile_frame_get(plain("frames", GPUWHY_PROFILE), "kept");
    gpuwhy_add(counter, 1000);
    gpuwhy_profile_add(frame, 1000);
    pthread_create(&busy, NULL, keep_adding_frames, plain("busy", GPUWHY_PROFILE));
    for (long i = 0; i < number(0); i++) {
        pid_t child = strcmp(arguments[1], "raw") == 0
                          ? (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)
                          : fork();
        if (child == 0) {
            gpuwhy_add(counter, 1);
            gpuwhy_profile_add(frame, 1);
            gpuwhy_add(plain("only_in_children", GPUWHY_COUNTER), 1);
            _exit(0);
        }
        await_child(child);
    }
    gpuwhy_add(counter, 1000);
    _exit(0);
}

/* COUNT grandchildren that record and are killed at once. */
static void brief(void)
{
    for (long i = 1; i <= number(0); i++) {
        pid_t child = fork();
        if (child == 0) {
            pid_t grandchild = fork();
            if (grandchild == 0) {
                gpuwhy_add(plain("last_words", GPUWHY_COUNTER), (uint64_t)i);
                raise(SIGKILL);
            }
            await_child(grandchild);
            _exit(0);
        }
        await_child(child);
    }
}

/* LIBRARY ROUNDS */
static void plugin(void)
{
    gpuwhy_probe_entry *first = NULL;
    for (long round = 0; round < number(1); round++) {
        gpuwhy_probe_entry *(*count)(gpuwhy_probe_entry *);
        void *library = dlopen(arguments[0], RTLD_NOW | RTLD_LOCAL);
        REQUIRE(library);
        memcpy(&count, &(void *){dlsym(library, "plugin_count")}, sizeof count);
        gpuwhy_probe_entry *entry = count(first);
        REQUIRE(entry && (!first || entry == first) && dlclose(library) == 0);
        first = entry;
    }
    pid_t child = fork();
    gpuwhy_add(first, child ? 1000 : 5);
    if (child == 0)
        _exit(0);
    await_child(child);
    REQUIRE(plain("from_plugin", GPUWHY_COUNTER) == first && !plain("from_plugin", GPUWHY_GAUGE));
}

/* CHILDREN with 4,000 counters each, all alive until input ends. */
static void crowd(void)
{
    char name[24];
    for (long i = 0; i < number(0); i++) {
        if (fork() != 0)
            continue;
        for (int n = 0; n < 4000; n++) {
            snprintf(name, sizeof name, "n%d", n);
            gpuwhy_add(plain(name, GPUWHY_COUNTER), 1);
        }
        puts("done");
        fflush(stdout);
        _exit(getchar() != EOF);
    }
    while (wait(NULL) > 0)
        continue;
}

static void locked(void)
{
    REQUIRE(mlockall(MCL_FUTURE) == 0);
    obey();
}

static void then_exec(void)
{
    gpuwhy_add(plain("count", GPUWHY_COUNTER), 100);
    execv(arguments[0], arguments);
    _exit(70);
}

static void closed_output(void)
{
    close(STDOUT_FILENO);
    gpuwhy_add(plain("count", GPUWHY_COUNTER), 1);
    REQUIRE(fcntl(STDOUT_FILENO, F_GETFD) < 0);
}

static void no_memfd(void)
{
    forbid(SYS_memfd_create, ENOSYS);
    identity();
}

/* Any system call is fatal here, the lock is held, and the test has malloc abort. */
static void undisturbed(void)
{
    static gpuwhy_probe_entry *entries[400];
    char name[24];
    for (int i = 0; i < 400; i++) {
        snprintf(name, sizeof name, "e%d", i);
        entries[i] = plain(name, (gpuwhy_instrument_type)(i % 4));
    }
    gpuwhy_add(entries[1], 0);
    gpuwhy_impl_module_r1.registry->process.lock = 1;
    setenv("MALLOC_IS_FATAL", "1", 1);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    for (int i = 0; i < 1000000; i++) {
        gpuwhy_probe_entry *entry = entries[i % 400];
        char frame[] = {(char)('a' + i % 23), (char)('a' + i % 19), '\0'};
        gpuwhy_set(entry, i);
        gpuwhy_add(entry, 1);
        gpuwhy_record(entry, (uint64_t)i << i % 37);
        gpuwhy_profile_add_by_name(entry, frame, 1);
    }
    syscall(SYS_exit, 0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"obey", obey},           {"titled_daemon", titled_daemon},
        {"crowd", crowd},         {"locked", locked},
        {"identity", identity},   {"odd_names", odd_names},
        {"threads", threads},     {"wide", wide},
        {"limits", limits},       {"forks", forks},
        {"brief", brief},         {"plugin", plugin},
        {"then_exec", then_exec}, {"closed_output", closed_output},
        {"no_memfd", no_memfd},   {"undisturbed", undisturbed},
    };
    arguments = argv + 2;
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
