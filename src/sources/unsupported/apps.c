/* In place of sources/app. It opens, since `top` and `serve` need it to, and finds no probes. */
#include "sources/app/apps.h"

struct apps {
    char nothing;
};

struct apps *apps_open(const char *procfs, const struct command_options *command,
                       struct error *error)
{
    (void)procfs, (void)command, (void)error;
    static struct apps apps;
    return &apps;
}

void apps_search(struct apps *apps, const followed_list *processes, int64_t now_ns,
                 int64_t deadline_ns)
{
    (void)apps, (void)processes, (void)now_ns, (void)deadline_ns;
}

void apps_sample(struct apps *apps, const followed_list *followed, struct tick *tick,
                 struct scope_harvest harvest)
{
    (void)apps, (void)followed, (void)tick, (void)harvest;
}

int apps_take_sender(struct apps *apps)
{
    (void)apps;
    return 0;
}

void apps_close(struct apps *apps)
{
    (void)apps;
}
