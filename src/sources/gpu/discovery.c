#include "sources/gpu/discovery.h"

#include <errno.h>

#include "base/clock.h"
#include "base/scan.h"
#include "base/text.h"
#include "sources/gpu/mac/service.h"

bool assigned_gpus_next(const char **list, char entry[96])
{
    if (!**list)
        return false;
    size_t length = strcspn(*list, ",");
    text_copy_span(entry, 96, *list, length);
    text_copy(entry, 96, text_trim(entry));
    *list += length + ((*list)[length] == ',');
    return true;
}

bool assigned_gpus_is_uuid(const char *entry)
{
    return text_starts_with(entry, "GPU-") || text_starts_with(entry, "MIG-");
}

static uint64_t first_bits(size_t count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static bool has_mixed_models(const struct found_card *cards, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (cards[i].card.device_id != cards[0].card.device_id)
            return true;
    return false;
}

uint64_t assigned_gpus_select(struct discovery *discovery, const struct assigned_gpus *job)
{
    /* Numbers count one vendor's cards: NVIDIA's if there are any, and they come first. */
    const struct found_card *cards = discovery->cards.items;
    size_t count = 0;
    uint64_t named = 0;
    for (; count < discovery->cards.count && cards[count].backend == cards[0].backend; count++)
        named |= (uint64_t)cards[count].card.is_named << count;

    char entry[96];
    size_t entries = 0;
    uint64_t numbered = 0;
    bool has_uuid = false;
    for (const char *list = job->list; assigned_gpus_next(&list, entry); entries++) {
        uint64_t number;
        has_uuid |= assigned_gpus_is_uuid(entry);
        if (parse_unsigned(entry, &number) && number < count)
            numbered |= UINT64_C(1) << number;
        else if (!assigned_gpus_is_uuid(entry) && !job->counts_whole_machine)
            break; /* as CUDA does */
    }
    /* In a cgroup that hides the other cards, the machine's numbers no longer apply. */
    if (job->counts_whole_machine && entries >= count)
        return first_bits(count);
    if (has_uuid && !named && !numbered) {
        struct error problem;
        error_set(&problem, "no GPU could be matched with %s, so all are recorded", job->variable);
        notice_add(&discovery->problems, &problem);
        return first_bits(discovery->cards.count);
    }
    if (job->counts_fastest_first && numbered && numbered != first_bits(count) &&
        has_mixed_models(cards, count)) {
        struct error problem;
        error_set(&problem, "CUDA may number these unlike cards differently; to be sure, set "
                            "CUDA_DEVICE_ORDER=PCI_BUS_ID or use UUIDs");
        notice_add(&discovery->problems, &problem);
    }
    return named | numbered;
}

struct assigned_gpus assigned_gpus_from_environment(void)
{
    /* Set but empty, this one means no GPU. */
    static const char cuda[] = "CUDA_VISIBLE_DEVICES";
    static const char *const slurm[] = {"SLURM_STEP_GPUS", "SLURM_JOB_GPUS"};
    const char *order = getenv("CUDA_DEVICE_ORDER");
    bool is_in_bus_order = order && strcmp(order, "PCI_BUS_ID") == 0;
    if (getenv(cuda))
        return (struct assigned_gpus){cuda, getenv(cuda), .counts_fastest_first = !is_in_bus_order};
    for (size_t i = 0; i < COUNT_OF(slurm); i++) {
        const char *list = getenv(slurm[i]);
        if (list && *list)
            return (struct assigned_gpus){slurm[i], list, .counts_whole_machine = true};
    }
    return (struct assigned_gpus){0};
}

struct enumeration {
    const struct gpu_backend *backend;
    void *state;
    const char *gpu_list;
    card_list cards;
    bool succeeded;
    struct error why_not;
};

static void enumerate(void *argument)
{
    struct enumeration *enumeration = argument;
    enumeration->succeeded = enumeration->backend->enumerate(
        enumeration->state, &enumeration->cards, &enumeration->why_not);
    char entry[96];
    for (const char *list = enumeration->gpu_list; enumeration->succeeded &&
                                                   enumeration->backend->has_uuid && list &&
                                                   assigned_gpus_next(&list, entry);)
        ARRAY_EACH (card, &enumeration->cards)
            card->is_named |= assigned_gpus_is_uuid(entry) &&
                              enumeration->backend->has_uuid(enumeration->state, card, entry);
}

static void free_enumeration(void *argument)
{
    struct enumeration *enumeration = argument;
    if (enumeration->state)
        enumeration->backend->close(enumeration->state);
    ARRAY_FREE(&enumeration->cards);
    free(enumeration);
}

static void select_cards(const card_list *all, const struct gpu_backend *backend, card_list *its)
{
    ARRAY_EACH (card, all) {
        struct card *copy = gpu_backend_of_driver(card->driver) == backend ? ARRAY_PUSH(its) : NULL;
        if (copy)
            *copy = *card;
    }
}

static void add_cards(struct discovery *discovery, const struct gpu_backend *backend,
                      const card_list *cards)
{
    ARRAY_EACH (card, cards) {
        struct found_card *found =
            discovery->cards.count < GPU_LIMIT ? ARRAY_PUSH(&discovery->cards) : NULL;
        if (found)
            *found = (struct found_card){backend, *card};
    }
}

static struct enumeration *start_enumeration(struct discovery *discovery,
                                             const struct gpu_backend *backend,
                                             const struct roots *roots, const card_list *listed)
{
    struct enumeration *enumeration = calloc(1, sizeof *enumeration);
    if (!enumeration)
        return NULL;
    enumeration->backend = backend;
    enumeration->gpu_list = discovery->gpu_list;
    enumeration->state = backend->open(NULL, roots);
    select_cards(listed, backend, &enumeration->cards);
    struct worker **worker = enumeration->state ? ARRAY_PUSH(&discovery->workers) : NULL;
    if (worker)
        *worker = worker_start(enumerate, free_enumeration, enumeration);
    if (!worker || !*worker) {
        free_enumeration(enumeration);
        return NULL;
    }
    worker_ask(*worker);
    return enumeration;
}

static void ask_driver(struct discovery *discovery, const struct gpu_backend *backend,
                       const struct roots *roots, card_list *listed, bool is_forced,
                       int64_t deadline_ns)
{
    struct error problem;
    const struct enumeration *enumeration = start_enumeration(discovery, backend, roots, listed);
    if (!enumeration) {
        error_set(&problem, "cannot start a thread");
    } else if (!worker_wait(discovery->workers.items[discovery->workers.count - 1], deadline_ns)) {
        /* The cards are recorded as stale, and fill in if the driver ever answers. */
        if (listed->count == 0)
            (void)ARRAY_PUSH(listed);
        add_cards(discovery, backend, listed);
        error_set(&problem, "the %s driver has not answered yet", backend->vendor);
        problem.number = ETIMEDOUT;
    } else if (enumeration->succeeded) {
        add_cards(discovery, backend, &enumeration->cards);
        return;
    } else if (enumeration->why_not.number == ENOENT && listed->count == 0 && !is_forced) {
        return; /* no card and no library: nothing is wrong */
    } else {
        problem = enumeration->why_not;
    }
    discovery->failed_backend = backend;
    discovery->driver_problem = problem;
    notice_add(&discovery->problems, &problem);
}

static void note_unknown_drivers(struct discovery *discovery, const card_list *all)
{
    ARRAY_EACH (card, all) {
        struct error problem;
        if (!card_usual_driver(card) || gpu_backend_of_driver(card->driver))
            continue;
        error_set(&problem, "the card at %s is left out: gpuwhy has no backend for its driver, %s",
                  card->pci_address, card->driver);
        notice_add(&discovery->problems, &problem);
    }
}

static int compare_addresses(const void *left, const void *right)
{
    const struct card *a = &((const struct found_card *)left)->card;
    const struct card *b = &((const struct found_card *)right)->card;
    return card_compare(a, b);
}

void discovery_run(struct discovery *discovery, const struct roots *roots,
                   const struct gpu_backend *only, int64_t deadline_ns)
{
    card_list all = {0};
    cards_list(roots->sysfs, &all);
    services_list(&all);
    for (const struct gpu_backend *const *backend = gpu_backends; *backend; backend++) {
        if (only && *backend != only && !(only == &amd_backend && (*backend)->is_of_macos))
            continue;
        card_list listed = {0};
        select_cards(&all, *backend, &listed);
        if ((*backend)->enumerate)
            ask_driver(discovery, *backend, roots, &listed, only != NULL, deadline_ns);
        else
            add_cards(discovery, *backend, &listed);
        ARRAY_FREE(&listed);
    }
    size_t first = 0;
    while (first < discovery->cards.count &&
           discovery->cards.items[first].backend == gpu_backends[0])
        first++;
    if (first < discovery->cards.count)
        array_sort(&discovery->cards.items[first], discovery->cards.count - first,
                   sizeof *discovery->cards.items, compare_addresses);
    if (!only)
        note_unknown_drivers(discovery, &all);
    ARRAY_FREE(&all);
}

void discovery_free(struct discovery *discovery)
{
    ARRAY_EACH (worker, &discovery->workers)
        if (*worker)
            worker_stop(*worker, clock_now() + (worker_is_idle(*worker) ? NS_PER_S / 2 : 0));
    ARRAY_FREE(&discovery->workers);
    ARRAY_FREE(&discovery->cards);
    ARRAY_FREE(&discovery->problems);
}
