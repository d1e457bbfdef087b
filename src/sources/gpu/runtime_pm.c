#include "sources/gpu/runtime_pm.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "sources/gpu/sysfs/sensor_files.h"

static const int64_t patience_ns = 5 * NS_PER_S;

/* amdgpu sleeps after 5 s, and NVIDIA's driver does not say. */
static const int64_t shortest_backoff_ns = 20 * NS_PER_S;
static const int64_t first_pause_ns = 120 * NS_PER_S;
static const int64_t longest_pause_ns = 3600 * NS_PER_S;

static const int64_t aside_ns = 10 * NS_PER_S;

/* A display server keeps a few MiB on a card that it does not draw with. */
static const double working_process_mib = 32;
static const double working_card_mib = 256;

/* A program that has the GPU and leaves it idle is what we are here to record. */
static bool is_in_use(const struct gpu_reading *reading)
{
    ARRAY_EACH (process, &reading->processes)
        if (process->compute || engine_load_peak(&process->load).number >= 1 ||
            process->vram_mib.number + process->gtt_mib.number >= working_process_mib)
            return true;
    /* Memory is all that shows of a process that is hidden. */
    bool may_hide = !is_present(reading->values[GPU_UTIL]) ||
                    (reading->request.processes &&
                     (reading->is_list_partial || reading->process_status != PRESENT));
    return reading->values[GPU_UTIL].number >= 1 ||
           (may_hide && reading->values[GPU_VRAM_USED].number >= working_card_mib);
}

struct connector_search {
    char top[PATH_MAX];
    bool drives_display;
};

static void visit_connector(const char *name, void *context)
{
    struct connector_search *search = context;
    char folder[PATH_MAX];
    char state[16];
    search->drives_display |= text_starts_with(name, "card") &&
                              file_read_line(path_format(folder, "%s/%s", search->top, name),
                                             "enabled", state, sizeof state) &&
                              strcmp(state, "enabled") == 0;
}

static bool may_sleep(const struct card *card)
{
    char control[16];
    struct connector_search search = {0};
    if (!card_drm_folder(card, search.top) ||
        !file_read_line(card->folder, "power/control", control, sizeof control) ||
        strcmp(control, "auto") != 0)
        return false;
    file_list(search.top, visit_connector, &search);
    return !search.drives_display;
}

/* Changes when a process opens or closes the card. */
static uint64_t sum_holders(struct runtime_pm *pm, const struct card *card,
                            const struct roots *roots)
{
    uint64_t sum = 0;
    int last_pid = 0;
    descriptor_sweep_list(roots->procfs, &pm->descriptors);
    ARRAY_EACH (descriptor, &pm->descriptors) {
        if (descriptor->pid == last_pid || descriptor->pid == getpid() ||
            !card_may_have_node(card, roots->sysfs, descriptor->node))
            continue;
        last_pid = descriptor->pid;
        sum = sum * 1000003 + (uint64_t)last_pid;
    }
    return sum;
}

bool runtime_pm_begin_pause(struct runtime_pm *pm, const struct card *card,
                            const struct roots *roots, const struct gpu_reading *reading)
{
    int64_t now_ns = clock_now();
    if (is_in_use(reading) || now_ns < pm->not_before_ns) {
        if (pm->unused_since_ns)
            pm->not_before_ns = now_ns + patience_ns;
        pm->unused_since_ns = 0;
        return false;
    }
    if (!pm->unused_since_ns && !may_sleep(card)) {
        /* NVIDIA's cards are found in sysfs only after their first read. */
        pm->not_before_ns = card->folder[0] ? now_ns + patience_ns : 0;
        return false;
    }
    pm->unused_since_ns = pm->unused_since_ns ? pm->unused_since_ns : now_ns;
    if (now_ns - pm->unused_since_ns < patience_ns)
        return false;

    double delay_ms = sensor_read(card->folder, "power/autosuspend_delay_ms", 1, 60000).number;
    pm->until_ns = now_ns + MAX(shortest_backoff_ns, 2 * (int64_t)delay_ms * NS_PER_MS);
    pm->holders = sum_holders(pm, card, roots);
    pm->unused_since_ns = 0;
    return true;
}

bool runtime_pm_stays_paused(struct runtime_pm *pm, const struct card *card,
                             const struct roots *roots)
{
    if (!pm->until_ns)
        return false;
    int64_t now_ns = clock_now();
    if (now_ns >= pm->until_ns) {
        /* Something else keeps it awake, so reading it does no harm for now. */
        pm->pause_ns = CLAMP(4 * pm->pause_ns, first_pause_ns, longest_pause_ns);
        pm->not_before_ns = now_ns + pm->pause_ns;
    } else if (sum_holders(pm, card, roots) == pm->holders) {
        return true;
    }
    pm->until_ns = 0;
    return false;
}

bool runtime_pm_steps_aside(struct runtime_pm *pm, const struct card *card,
                            const struct roots *roots, const struct gpu_reading *reading)
{
    int64_t now_ns = clock_now();
    bool is_idle =
        reading->status == ABSENT_LOST || (reading->status == PRESENT && !is_in_use(reading));
    if (!is_idle || !pm->idle_since_ns)
        pm->idle_since_ns = is_idle ? now_ns : 0;
    /* A card that may sleep is left alone altogether. */
    if (!is_idle || now_ns - pm->idle_since_ns < patience_ns || pm->unused_since_ns || pm->until_ns)
        return false;
    /* On a grid, so that all cards are read at once. */
    pm->aside_until_ns = ((now_ns + aside_ns / 2) / aside_ns + 1) * aside_ns;
    pm->holders = sum_holders(pm, card, roots);
    return true;
}

bool runtime_pm_stays_aside(struct runtime_pm *pm, const struct card *card,
                            const struct roots *roots)
{
    bool stays = clock_now() < pm->aside_until_ns;
    if (stays && sum_holders(pm, card, roots) != pm->holders) {
        /* A program takes a while from opening the card to being listed on it. */
        pm->idle_since_ns = 0;
        stays = false;
    }
    pm->aside_until_ns = stays ? pm->aside_until_ns : 0;
    return stays;
}

void runtime_pm_note_asleep(struct runtime_pm *pm)
{
    pm->unused_since_ns = pm->until_ns = pm->not_before_ns = pm->pause_ns = 0;
}

void runtime_pm_free(struct runtime_pm *pm)
{
    ARRAY_FREE(&pm->descriptors);
}
