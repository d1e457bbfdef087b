/*
 * Random bytes would almost never be a region, so the input is a list of changes to one that
 * probe.h wrote: three bytes each, for a section, a place in it and a value.
 */
#include "sources/app/probe_process.h"
#include "views_check.h"

enum {
    REGION_SIZE = 128 << 10,
    STRETCH = 256, /* how far one byte of input reaches */
};

static const struct gpuwhy_impl_header *write_real_region(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){REGION_SIZE, limit.rlim_max});
    setenv("RANK", "1", 1);
    const char *tags[] = {"k", "v"};
    for (int type = 0; type < 4; type++) {
        gpuwhy_probe_entry *entry =
            gpuwhy_probe_register(&"gchp"[type], (gpuwhy_instrument_type)type, tags, tags, 2);
        gpuwhy_set(entry, 1);
        gpuwhy_add(entry, 2);
        gpuwhy_record(entry, 3);
        gpuwhy_record(entry, 3000);
        gpuwhy_profile_add_by_name(entry, "frame", 4);
    }
    setrlimit(RLIMIT_FSIZE, &limit);
    return gpuwhy_impl_shared(gpuwhy_impl_module_r1.registry);
}

static void damage(unsigned char *memory, const struct gpuwhy_impl_header *real,
                   const uint8_t *changes, size_t size)
{
    for (; size >= 3; changes += 3, size -= 3) {
        size_t section = changes[0] % (GPUWHY_IMPL_VALUES + 1);
        size_t start = section ? real->sections[section - 1].offset : 0;
        size_t stretch = section == GPUWHY_IMPL_VALUES ? changes[0] / 64 : 0;
        memory[start + stretch * STRETCH + changes[1]] = changes[2];
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct gpuwhy_impl_header *real;
    if (!real)
        real = write_real_region();
    unsigned char *memory = malloc(REGION_SIZE);
    if (!memory)
        return 0;
    memcpy(memory, real, REGION_SIZE);
    size_t half = size / 6 * 3;
    damage(memory, real, data, half);

    struct signals signals;
    struct probe_process process = {.pid = 1};
    struct probe_region region;
    struct error error;
    signals_init(&signals);
    if (probe_region_open(&region, memory, REGION_SIZE, &error)) {
        probe_process_add(&process, &region);
        probe_process_read(&process, &signals);
        /* The program goes on writing between two reads. */
        damage(memory, real, data + half, size - half);
        probe_process_read(&process, &signals);
        check_views(&signals);
    }
    probe_process_close(&process);
    signals_free(&signals);
    free(memory);
    return 0;
}
