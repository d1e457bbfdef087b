#include "sources/gpu/checkup.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/translate.h"
#include "sources/gpu/card_reader.h"
#include "sources/gpu/mac/iokit.h"

static const char *fix_for_driver(const struct error *problem)
{
    switch (problem->number) {
    case ENOENT:
        return "sudo apt install libnvidia-ml1  # in a container: docker run --gpus all";
    case ENODEV:
        return "sudo modprobe nvidia";
    case EPROTO:
        return "sudo reboot";
    case EACCES:
        return "sudo usermod -aG \"$(stat -c %G /dev/nvidiactl)\" \"$USER\"";
    default:
        return "sudo dmesg | grep NVRM";
    }
}

static void check_backend(struct checkup *checkup, const struct discovery *discovery,
                          const struct gpu_backend *backend)
{
    struct buffer tried = {0};
    buffer_text(&tried, backend->enumerate     ? "libnvidia-ml.so.1, class/drm:"
                        : backend->is_of_macos ? "IOKit:"
                                               : "class/drm:");
    for (size_t i = 0; i < COUNT_OF(backend->drivers) && backend->drivers[i]; i++)
        buffer_format(&tried, " %s", backend->drivers[i]);
    struct check *check = checkup_add(checkup, CHECK_BACKEND, backend->name, buffer_string(&tried));
    buffer_free(&tried);

    ARRAY_EACH (found, &discovery->cards) {
        char name[32];
        snprintf(name, sizeof name, "GPU%d", (int)(found - discovery->cards.items));
        if (found->backend == backend)
            check_gives(check, name);
    }
    check->status = check->gives[0] ? PRESENT : ABSENT_UNSUPPORTED;
    if (discovery->failed_backend == backend) {
        const struct error *problem = &discovery->driver_problem;
        check->status = problem->number == EACCES      ? ABSENT_DENIED
                        : problem->number == ETIMEDOUT ? ABSENT_STALE
                                                       : ABSENT_UNSUPPORTED;
        check->reason = *problem;
        TEXT_COPY(check->fix, fix_for_driver(problem));
    } else if (check->status != PRESENT) {
        check_explain(check,
                      backend->enumerate
                          ? N_("no card has this driver, and libnvidia-ml.so.1 cannot be loaded")
                          : N_("no card has such a driver"),
                      NULL);
    } else if (backend->is_untried) {
        check_explain(check, N_("this backend has never run on real hardware"), NULL);
    }
}

struct bus_search {
    struct checkup *checkup;
    char folder[PATH_MAX];
};

static void visit_pci_device(const char *address, void *context)
{
    const struct bus_search *search = context;
    char folder[PATH_MAX];
    char class[16];
    struct card card;
    path_format(folder, "%s/%s", search->folder, address);
    /* Display controllers, and accelerators such as Instinct cards. */
    if (!file_read_line(folder, "class", class, sizeof class) ||
        !(text_starts_with(class, "0x03") || text_starts_with(class, "0x12")))
        return;
    card_describe(&card, folder);
    const char *module = card_usual_driver(&card);
    if (!module || gpu_backend_of_driver(card.driver))
        return;
    struct check *check = checkup_add(search->checkup, CHECK_BACKEND, address, "bus/pci/devices");
    if (card.driver[0]) {
        error_set(&check->reason, "gpuwhy has no backend for this card's driver, %s", card.driver);
    } else {
        error_set(&check->reason, "this card has no driver");
        snprintf(check->fix, sizeof check->fix, "sudo modprobe %s", module);
    }
}

static void gpu_checkup_backends(struct checkup *checkup, const struct discovery *discovery,
                                 const struct roots *roots)
{
    for (const struct gpu_backend *const *backend = gpu_backends; *backend; backend++)
        if ((*backend)->is_of_macos == iokit_is_there())
            check_backend(checkup, discovery, *backend);
    struct bus_search search = {.checkup = checkup};
    file_list(path_format(search.folder, "%s/bus/pci/devices", roots->sysfs), visit_pci_device,
              &search);
}

/* Rates need two reads, and a cost is the least of three. */
enum {
    READ_COUNT = 4
};
static const int64_t between_reads_ns = 200 * NS_PER_MS;
static const int64_t patience_ns = 3 * NS_PER_S;

#define JOIN_RENDER_GROUP "sudo usermod -aG render \"$USER\""

/* The first that fits explains a field that gave nothing. NULL fits any name. */
static const struct excuse {
    const char *backend, *field;
    enum presence status;
    const char *reason, *fix;
} excuses[] = {
    {"amd", "grbm_load", ABSENT_DENIED, N_("this user may not open the render node"),
     JOIN_RENDER_GROUP},
    {"amd", "grbm_load", ABSENT_UNSUPPORTED,
     N_("the register cannot be read here, or GPUWHY_NO_GRBM is set"), NULL},
    {"amd", "rocm_processes", ABSENT_UNSUPPORTED, N_("the kernel has no KFD, which ROCm needs"),
     NULL},
    {"amd", "memory_activity", ABSENT_UNSUPPORTED, N_("APUs and some cards do not measure it"),
     NULL},
    {"intel", "memory", ABSENT_DENIED, N_("this user may not open the render node"),
     JOIN_RENDER_GROUP},
    {"intel", "memory", ABSENT_UNSUPPORTED,
     N_("an integrated GPU has no VRAM, and a card tells of it only through its render node"),
     NULL},
    {"intel", "throttling", ABSENT_UNSUPPORTED, N_("it is read only while the chip has a clock"),
     NULL},
    {"nouveau", "memory", ABSENT_UNSUPPORTED, N_("no Vulkan driver gives a budget for this card"),
     "sudo apt install libvulkan1 mesa-vulkan-drivers"},
    {"nouveau", NULL, ABSENT_UNSUPPORTED, N_("nouveau has no sensors from Turing on"), NULL},
    {"nvidia", "sm_activity", ABSENT_UNSUPPORTED, N_("only Hopper and later chips offer it"), NULL},
    {"nvidia", "ecc", ABSENT_UNSUPPORTED, N_("the card has no ECC, or it is switched off"), NULL},
    {"nvidia", "mig_memory", ABSENT_UNSUPPORTED, N_("there are no MIG instances"), NULL},
    {"embedded", "load", ABSENT_UNSUPPORTED, N_("Mali counts no time until profiling is on"),
     "echo 3 | sudo tee /sys/bus/platform/drivers/pan*/*/profiling"},
    {"macamdgpu", NULL, ABSENT_NOT_READY, N_("unavailable before stage 15"), NULL},
    {NULL, NULL, ABSENT_TOO_OLD, N_("this build of the driver is too old for it"), NULL},
    {NULL, "engines", ABSENT_UNSUPPORTED, N_("no process that can be seen has used one"), NULL},
    {NULL, NULL, ABSENT_DENIED, N_("the driver refuses this user"), "sudo gpuwhy doctor"},
    {NULL, NULL, ABSENT_UNSUPPORTED, N_("this card or driver does not offer it"), NULL},
};

struct examined {
    struct worker *worker;
    struct card_reader *reader;
    struct device first_known;
    bool is_stuck;
};

static bool fits(const char *pattern, const char *name)
{
    return !pattern || strcmp(pattern, name) == 0;
}

static void excuse(struct check *check, const struct device *device)
{
    bool needs_whole_card =
        strcmp(check->name, "load") == 0 || strcmp(check->name, "process_load") == 0;
    if (device->mig_enabled && needs_whole_card) {
        check_explain(check, N_("unavailable under MIG"), NULL);
        return;
    }
    for (const struct excuse *known = excuses; known < excuses + COUNT_OF(excuses); known++) {
        if (fits(known->backend, device->backend) && fits(known->field, check->name) &&
            known->status == check->status) {
            check_explain(check, known->reason, known->fix);
            return;
        }
    }
}

static struct check *add_check(struct checkup *checkup, int gpu_index, const char *name,
                               const char *tried, enum presence status)
{
    struct check *check = checkup_add(checkup, CHECK_GPU, name, tried);
    check->gpu_index = gpu_index;
    check->status = status;
    return check;
}

static void check_field(struct checkup *checkup, const struct gpu_reading *reading,
                        const struct field_slot *slot)
{
    const struct gpu_field *field = slot->field;
    struct check *check =
        add_check(checkup, reading->device.index, field->name, field->source, slot->status);
    for (enum gpu_metric metric = 0; metric < GPU_METRIC_COUNT; metric++)
        if (is_present(slot->answer.values[metric]))
            check_gives(check, metric_of_gpu(metric)->name);
    ARRAY_EACH (sensor, &slot->answer.sensors)
        check_gives(check, sensor->quantity);
    bool is_partial = field->kind == FIELD_PROCESS_LIST && reading->is_list_partial;
    if (slot->status == PRESENT || is_partial) {
        check->cost_ms = measured((double)field_cost_ns(slot) / NS_PER_MS);
        check->period_ms = measured((double)field_period_ns(slot) / NS_PER_MS);
    }
    if (is_partial) {
        check->status = PRESENT;
        check->is_partial = true;
        if (geteuid() == 0)
            check_explain(check,
                          N_("even root lacks CAP_SYS_PTRACE here, or is in a container without "
                             "the host's PIDs"),
                          NULL);
        else
            check_explain(check, N_("other users' processes can be seen only by root"),
                          "sudo gpuwhy doctor");
    } else if (slot->status != PRESENT && strcmp(field->name, "pcie_traffic") == 0 &&
               gpu_reading_sensor(reading, SENSOR_PCIE_TX, NULL)) {
        check_explain(check, N_("it is not needed, since sm_activity gives the same"), NULL);
    } else if (slot->status != PRESENT) {
        excuse(check, &reading->device);
    }
}

static void check_silent_card(struct checkup *checkup, const struct gpu_reading *reading)
{
    enum presence status = reading->status;
    struct check *check = add_check(
        checkup, reading->device.index, "card",
        status == ABSENT_ASLEEP ? "power/runtime_status" : reading->device.driver, status);
    if (status == ABSENT_ASLEEP)
        check_explain(
            check, N_("it is asleep, and reading it would wake it; try while it is in use"), NULL);
    else if (status == ABSENT_DENIED)
        check_explain(check, N_("the driver refuses this user"), "sudo gpuwhy doctor");
    else if (status == ABSENT_NOT_READY)
        check_explain(check, N_("the driver is not ready; try while a program uses the GPU"), NULL);
    else if (status == ABSENT_TOO_OLD)
        check_explain(
            check,
            N_("the driver is too old: it needs mac_linuxgpu 0.1.125, or MacAMDGPU build 172"),
            NULL);
    else
        check_explain(check, N_("it has left the bus, or every read fails"), "sudo dmesg | tail");
}

static void check_card(struct checkup *checkup, const struct examined *card)
{
    const struct gpu_reading *reading = card->is_stuck ? NULL : &card->reader->reading;
    const struct device *device = reading ? &reading->device : &card->first_known;
    struct gpu_row row = {.index = device->index,
                          .status = presence_name(reading ? reading->status : ABSENT_STALE)};
    for (int metric = 0; metric < GPU_METRIC_COUNT; metric++)
        row.values[metric] = reading ? reading->values[metric] : absent(ABSENT_STALE);
    if (!ARRAY_ADD(&checkup->devices, *device) || !ARRAY_ADD(&checkup->gpus, row))
        return;

    if (!reading) {
        const struct gpu_field *field = card->reader->fields.running;
        check_explain(add_check(checkup, device->index, field ? field->name : "card",
                                field ? field->source : device->driver, ABSENT_STALE),
                      N_("the driver has not answered"), "sudo dmesg | tail");
        return;
    }
    if (reading->status != PRESENT && reading->status != ABSENT_UNSUPPORTED)
        check_silent_card(checkup, reading);
    else
        ARRAY_EACH (slot, &card->reader->fields.slots)
            check_field(checkup, reading, slot);
    ARRAY_EACH (sensor, &reading->sensors)
        (void)ARRAY_ADD(&checkup->sensors, *sensor);
    ARRAY_EACH (notice, &reading->notices)
        notice_add(&checkup->notices, notice);
}

static void read_cards(struct examined *cards, size_t count)
{
    for (int read = 0; read < READ_COUNT && count > 0; read++) {
        if (read > 0)
            clock_sleep_until(clock_now() + between_reads_ns, -1);
        int64_t deadline_ns = clock_now() + patience_ns;
        for (size_t i = 0; i < count; i++)
            if (!cards[i].is_stuck)
                worker_ask(cards[i].worker);
        for (size_t i = 0; i < count; i++)
            cards[i].is_stuck = cards[i].is_stuck || !worker_wait(cards[i].worker, deadline_ns);
    }
}

void gpu_checkup(struct checkup *checkup, const struct roots *roots, bool tries_grbm)
{
    struct discovery discovery = {0};
    discovery_run(&discovery, roots, NULL, clock_now() + patience_ns);
    gpu_checkup_backends(checkup, &discovery, roots);

    struct gpu_request request = {true, true, tries_grbm, .is_unhurried = true};
    ARRAY(struct examined) cards = {0};
    ARRAY_EACH (found, &discovery.cards) {
        struct examined card = {.reader =
                                    card_reader_new(found->backend, &found->card, roots, request)};
        if (!card.reader)
            continue;
        card.reader->reading.device.index = (int)(found - discovery.cards.items);
        card.first_known = card.reader->reading.device;
        if (ARRAY_RESERVE(&cards, cards.count + 1) &&
            (card.worker = worker_start(card_reader_read, card_reader_free, card.reader)))
            (void)ARRAY_ADD(&cards, card);
        else
            card_reader_free(card.reader);
    }
    read_cards(cards.items, cards.count);
    discovery_free(&discovery);

    int64_t deadline_ns = clock_now() + NS_PER_S / 2;
    ARRAY_EACH (card, &cards) {
        check_card(checkup, card);
        worker_stop(card->worker, deadline_ns);
    }
    ARRAY_FREE(&cards);
    for (size_t i = 0; i < checkup->gpus.count; i++) {
        checkup->gpus.items[i].device = &checkup->devices.items[i];
        checkup->gpus.items[i].name = checkup->devices.items[i].name;
    }
}
