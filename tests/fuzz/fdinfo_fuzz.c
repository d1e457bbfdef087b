#include "sources/gpu/engine_load.h"
#include "views_check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer text = {0};
    struct fdinfo info;
    struct engine_load load = {0};
    char described[PROCESS_NAME_SIZE];
    buffer_bytes(&text, (const char *)data, size);
    fdinfo_parse(buffer_string(&text), &info);
    for (size_t i = 0; i < info.engine_count; i++)
        engine_load_add(&load, info.engines[i].name,
                        (double)info.engines[i].busy_ns / (double)info.engines[i].capacity);
    engine_load_describe(&load, described, sizeof described);
    if (info.vram_mib.number < 0 || !(engine_load_peak(&load).number <= 100))
        abort();
    buffer_free(&text);
    return 0;
}
