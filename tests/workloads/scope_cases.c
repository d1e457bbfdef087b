/* A program with scopes that does as its arguments say, and then as each line of its input does. */
#include <gpuwhy/scope.h>
#include <locale.h>
#include <signal.h>
#include <sys/wait.h>

static gpuwhy_options options;
static gpuwhy_scope scopes[64];
static size_t depth;
static long repeats;

static void set_app(char *name)
{
    static char kept[512];
    snprintf(kept, sizeof kept, "%s", name);
    options.app_name = kept;
}

static void set_interval(char *ms)
{
    options.sample_interval_ms = (uint32_t)strtoul(ms, NULL, 10);
}

static void set_rotation(char *bytes)
{
    options.rotate_bytes = strtoull(bytes, NULL, 10);
}

static void init(char *path)
{
    options.log_path = path;
    if (!gpuwhy_init(&options))
        printf("init failed: %s\n", gpuwhy_init_error());
}

static void shut_down(char *unused)
{
    (void)unused;
    gpuwhy_shutdown();
}

/* NAME[#TAG]. The text is spoilt afterwards, since the call must have copied it. */
static void begin(char *name)
{
    char *tag = name;
    strsep(&tag, "#");
    scopes[depth++] = gpuwhy_scope_begin(name, tag);
    memset(name, '?', strlen(name));
}

static void *end_one(void *scope)
{
    gpuwhy_scope_end(scope);
    gpuwhy_scope_end(scope);
    return NULL;
}

static void end(char *unused)
{
    (void)unused;
    end_one(&scopes[--depth]);
}

static void end_outermost_on_another_thread(char *unused)
{
    (void)unused;
    pthread_t thread;
    pthread_create(&thread, NULL, end_one, scopes);
    pthread_join(thread, NULL);
}

static void *repeat_one(void *name)
{
    for (long i = 0; i < repeats; i++)
        GPUWHY_SCOPE (name) {
        }
    return NULL;
}

/* THREADS,COUNT,NAME */
static void repeat(char *words)
{
    pthread_t threads[64];
    long count = strtol(strsep(&words, ","), NULL, 10);
    repeats = strtol(strsep(&words, ","), NULL, 10);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, repeat_one, words);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void number_scopes(char *count)
{
    for (long i = 0; i < strtol(count, NULL, 10); i++) {
        char name[40];
        snprintf(name, sizeof name, "request %ld", i);
        GPUWHY_SCOPE (name) {
        }
    }
}

static void leave_early(char *unused)
{
    (void)unused;
    GPUWHY_SCOPE ("broken")
        break;
    GPUWHY_SCOPE_TAGGED ("returned", "early")
        return;
}

static void launch(char *name)
{
    gpuwhy_kernel kernel = gpuwhy_unknown_kernel();
    kernel.name = name;
    kernel.error = "cudaSuccess";
    kernel.end_ns = gpuwhy_now_ns();
    kernel.start_ns = kernel.end_ns - 3333;
    kernel.grid[0] = 128;
    kernel.grid[1] = kernel.grid[2] = 1;
    kernel.num_regs = 32;
    kernel.device = (gpuwhy_device){.id = 1, .pci_bus = 5, .total_mib = -1, .name = "Card"};
    gpuwhy_kernel_record(&kernel);
}

/* The child has a scope of its own, and leaves the one that it was born in. */
static void fork_child(char *name)
{
    pid_t child = fork();
    if (child == 0) {
        begin(name);
        while (depth > 0)
            end(NULL);
        gpuwhy_shutdown();
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

/* LIBRARY,LOG_PATH */
static void visit_plugin(char *words)
{
    void *library = dlopen(strsep(&words, ","), RTLD_NOW | RTLD_LOCAL);
    void (*run)(const char *);
    *(void **)&run = dlsym(library, "plugin_run");
    run(words);
    dlclose(library);
}

static void change_folder(char *folder)
{
    if (chdir(folder) != 0)
        abort();
}

static void use_locale(char *name)
{
    if (!setlocale(LC_ALL, name) || *localeconv()->decimal_point != ',')
        abort();
}

static void send_signal(char *number)
{
    kill(getpid(), (int)strtol(number, NULL, 10));
}

/* As a thread that is killed between taking its place and filling it. */
static void leave_a_hole(char *unused)
{
    (void)unused;
    uint64_t ticket;
    gpuwhy_impl_claim(gpuwhy_impl_open_ring(), GPUWHY_IMPL_END, 0, 8, &ticket);
}

static void print_to_closed_output(char *ms)
{
    uint64_t until_ns = gpuwhy_now_ns() + strtoull(ms, NULL, 10) * 1000000;
    close(STDOUT_FILENO);
    while (gpuwhy_now_ns() < until_ns)
        if (write(STDOUT_FILENO, "printed", 7) >= 0)
            abort();
}

static void exit_now(int number)
{
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): many programs do */
    exit(number);
}

static void interrupt(bool waits)
{
    if (waits)
        raise(SIGINT);
}

static void exit_in_shutdown(char *unused)
{
    static const gpuwhy_backend backend = {interrupt, NULL};
    signal(SIGINT, exit_now);
    gpuwhy_set_backend(&backend);
    shut_down(unused);
}

static void *init_while_cancelled(void *path)
{
    pthread_cancel(pthread_self());
    init(path);
    pthread_testcancel();
    abort();
}

static void init_on_a_cancelled_thread(char *path)
{
    pthread_t thread;
    pthread_create(&thread, NULL, init_while_cancelled, path);
    pthread_join(thread, NULL);
}

static void *outlive_main(void *unused)
{
    getchar();
    GPUWHY_SCOPE ("last")
        puts("outlived");
    return unused;
}

static void end_main_thread(char *unused)
{
    pthread_t thread;
    pthread_create(&thread, NULL, outlive_main, unused);
    pthread_detach(thread);
    pthread_exit(NULL);
}

/* ORDER[=ARGUMENT] */
static void obey(char *order)
{
    static const struct {
        const char *name;
        void (*run)(char *argument);
    } orders[] = {
        {"app", set_app},
        {"interval", set_interval},
        {"rotate", set_rotation},
        {"init", init},
        {"shutdown", shut_down},
        {"begin", begin},
        {"end", end},
        {"end_elsewhere", end_outermost_on_another_thread},
        {"repeat", repeat},
        {"numbered", number_scopes},
        {"leave", leave_early},
        {"kernel", launch},
        {"fork", fork_child},
        {"plugin", visit_plugin},
        {"cd", change_folder},
        {"locale", use_locale},
        {"signal", send_signal},
        {"hole", leave_a_hole},
        {"print", print_to_closed_output},
        {"exit_in_shutdown", exit_in_shutdown},
        {"cancelled_init", init_on_a_cancelled_thread},
        {"end_main", end_main_thread},
    };
    const char *name = strsep(&order, "=");
    for (size_t i = 0; i < sizeof orders / sizeof *orders; i++) {
        if (strcmp(orders[i].name, name) == 0) {
            orders[i].run(order);
            return;
        }
    }
    abort();
}

int main(int argc, char **argv)
{
    char line[512];
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 1; i < argc; i++)
        obey(argv[i]);
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        obey(line);
        puts("done");
    }
    return 0;
}
