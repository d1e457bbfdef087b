#include "sources/gpu/driver_watch.h"

#include "base/clock.h"
#include "sources/gpu/discovery.h"

/* Each try may run nvidia-modprobe, which logs its failure. */
static const int64_t first_pause_ns = NS_PER_S;
static const int64_t longest_pause_ns = 60 * NS_PER_S;

/* A driver that hangs gets no second thread before this has passed. */
static const int64_t patience_ns = 3600 * NS_PER_S;

struct driver_trial {
    struct roots roots;
    bool has_cards;
};

static void try_driver(void *state)
{
    struct driver_trial *trial = state;
    struct discovery discovery = {0};
    discovery_run(&discovery, &trial->roots, &nvidia_backend, clock_now() + patience_ns);
    trial->has_cards = discovery.cards.count > 0 && !discovery.failed_backend;
    discovery_free(&discovery);
}

static bool start(struct driver_watch *watch, const struct roots *roots)
{
    watch->trial = calloc(1, sizeof *watch->trial);
    if (!watch->trial)
        return false;
    watch->trial->roots = *roots;
    watch->worker = worker_start(try_driver, free, watch->trial);
    if (!watch->worker)
        free(watch->trial);
    return watch->worker != NULL;
}

bool driver_watch_finds_cards(struct driver_watch *watch, const struct roots *roots)
{
    if (!(watch->worker || start(watch, roots)) || !worker_is_idle(watch->worker))
        return false;
    if (watch->trial->has_cards)
        return true;
    int64_t now_ns = clock_now();
    if (now_ns >= watch->next_ns) {
        watch->pause_ns = CLAMP(watch->pause_ns * 3 / 2, first_pause_ns, longest_pause_ns);
        watch->next_ns = now_ns + watch->pause_ns;
        worker_ask(watch->worker);
    }
    return false;
}

void driver_watch_free(struct driver_watch *watch)
{
    if (watch->worker)
        worker_stop(watch->worker, clock_now() + NS_PER_S / 2);
}
