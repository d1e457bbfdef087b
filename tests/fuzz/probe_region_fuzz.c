#include "sources/app/probe_process.h"
#include "views_check.h"

enum {
    HEADER_SIZE = sizeof(struct gpuwhy_impl_header),
    SECTION_SIZE = 1024,
};

/* Half the inputs get a sound header, which random bytes would rarely find. */
static void write_header(struct gpuwhy_impl_header *header, size_t size)
{
    static const uint32_t starts[] = {0, 32, 64, 256, SECTION_SIZE, UINT32_MAX};
    *header = (struct gpuwhy_impl_header){GPUWHY_IMPL_MAGIC, GPUWHY_IMPL_LAYOUT_VERSION,
                                          .section_count = GPUWHY_IMPL_VALUES};
    for (uint32_t i = 0; i < GPUWHY_IMPL_VALUES; i++) {
        uint32_t start = (uint32_t)MIN(starts[i], size / 8 * 8);
        uint32_t length = (uint32_t)MIN(starts[i + 1], size) - start;
        header->sections[i] =
            (struct gpuwhy_impl_section){i + 1, 1, HEADER_SIZE + start, length, length};
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t start = size > 0 && data[0] % 2 ? HEADER_SIZE : 0;
    unsigned char *memory = size ? malloc(start + size) : NULL;
    if (!memory)
        return 0;
    memcpy(memory + start, data, size);
    if (start)
        write_header((void *)memory, size);

    struct signals signals;
    struct probe_process process = {.pid = 1};
    struct probe_region region;
    struct error error;
    signals_init(&signals);
    if (probe_region_open(&region, memory, start + size, &error)) {
        probe_process_add(&process, &region);
        probe_process_read(&process, &signals);
        /* The program goes on writing between two reads. */
        for (size_t i = 1; i < size; i += 7)
            memory[start + i] = data[size - i];
        probe_process_read(&process, &signals);
        check_views(&signals);
    }
    probe_process_close(&process);
    signals_free(&signals);
    free(memory);
    return 0;
}
