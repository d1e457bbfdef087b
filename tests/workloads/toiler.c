/*
 * A program that keeps its probes moving, and with an argument also its scopes, until its input
 * ends. Each line of that is an order with a count, and is answered when it has been carried out.
 */
#include <gpuwhy/scope.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

static bool has_scopes;

static gpuwhy_probe_entry *probe(const char *name, gpuwhy_instrument_type type)
{
    return gpuwhy_probe_register(name, type, NULL, NULL, 0);
}

static void step(void)
{
    gpuwhy_add(probe("steps", GPUWHY_COUNTER), 1);
    gpuwhy_record(probe("step_bytes", GPUWHY_HISTOGRAM), 4096);
    if (has_scopes)
        GPUWHY_SCOPE ("step") {
        }
}

static void *live_briefly(void *unused)
{
    gpuwhy_add(probe("threads", GPUWHY_COUNTER), 1);
    return unused;
}

/* A thread that ends, and a child that stays until the next one comes, when it is killed. */
static void churn(void)
{
    static pid_t last;
    pthread_t thread;
    int ready[2];
    if (pthread_create(&thread, NULL, live_briefly, NULL) != 0 || pipe(ready) != 0)
        abort();
    pthread_join(thread, NULL);
    pid_t child = fork();
    if (child == 0) {
        /* So many that the series of ended processes soon reach their limit. */
        for (int i = 0; i < 128; i++) {
            char name[24];
            snprintf(name, sizeof name, "child_%d", i);
            gpuwhy_set(probe(name, GPUWHY_GAUGE), 1);
        }
        close(ready[1]);
        poll(&(struct pollfd){.fd = STDIN_FILENO}, 1, -1); /* for the end of the input alone */
        _exit(0);
    }
    close(ready[1]);
    if (child < 0 || read(ready[0], &(char){0}, 1) != 0)
        abort();
    close(ready[0]);
    if (last && kill(last, SIGKILL) == 0)
        waitpid(last, NULL, 0);
    last = child;
}

static void add_long_frame(long number)
{
    char name[2048];
    snprintf(name, sizeof name, "%02047ld", number);
    gpuwhy_profile_add_by_name(probe("long_names", GPUWHY_PROFILE), name, 1);
}

/* With a name as long as that of a C++ template. */
static void add_kernel(long number)
{
    char name[256];
    snprintf(name, sizeof name, "%0200ld", number);
    gpuwhy_profile_add_by_name(probe("kernels_nanoseconds", GPUWHY_PROFILE), name, 123456);
}

int main(int argc, char **argv)
{
    (void)argv;
    has_scopes = argc > 1;
    setvbuf(stdin, NULL, _IONBF, 0);
    for (char line[64];;) {
        step();
        if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 10) == 0)
            continue;
        char *count = fgets(line, sizeof line, stdin);
        const char *order = strsep(&count, " ");
        if (!count)
            return 0;
        for (long i = 0; i < strtol(count, NULL, 10); i++) {
            if (strcmp(order, "churn") == 0)
                churn();
            else if (strcmp(order, "kernels") == 0)
                add_kernel(i);
            else
                add_long_frame(i);
        }
        puts("done");
        fflush(stdout);
    }
}
