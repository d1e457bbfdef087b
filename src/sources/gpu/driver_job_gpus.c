#include "sources/gpu/driver_job_gpus.h"

#include "base/scan.h"
#include "base/text.h"

bool job_gpus_next(const char **list, char entry[96])
{
    if (!**list)
        return false;
    size_t length = strcspn(*list, ",");
    text_copy_span(entry, 96, *list, length);
    text_copy(entry, 96, text_trim(entry));
    *list += length + ((*list)[length] == ',');
    return true;
}

bool job_gpus_is_uuid(const char *entry)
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

uint64_t job_gpus_select(struct discovery *discovery, const struct job_gpus *job)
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
    for (const char *list = job->list; job_gpus_next(&list, entry); entries++) {
        uint64_t number;
        has_uuid |= job_gpus_is_uuid(entry);
        if (parse_unsigned(entry, &number) && number < count)
            numbered |= UINT64_C(1) << number;
        else if (!job_gpus_is_uuid(entry) && !job->counts_whole_machine)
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

struct job_gpus job_gpus_from_environment(void)
{
    /* Set but empty, this one means no GPU. */
    static const char cuda[] = "CUDA_VISIBLE_DEVICES";
    static const char *const slurm[] = {"SLURM_STEP_GPUS", "SLURM_JOB_GPUS"};
    const char *order = getenv("CUDA_DEVICE_ORDER");
    bool is_in_bus_order = order && strcmp(order, "PCI_BUS_ID") == 0;
    if (getenv(cuda))
        return (struct job_gpus){cuda, getenv(cuda), .counts_fastest_first = !is_in_bus_order};
    for (size_t i = 0; i < COUNT_OF(slurm); i++) {
        const char *list = getenv(slurm[i]);
        if (list && *list)
            return (struct job_gpus){slurm[i], list, .counts_whole_machine = true};
    }
    return (struct job_gpus){0};
}
