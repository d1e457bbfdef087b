/* The faults are those of NVIDIA's release notes. docs/reference/tracing.md lists them. */
#include "inject/cuda_features.h"

#include <stdlib.h>
#include <string.h>

#include "inject/cupti_abi.h"

/* CUPTI 13.0 has been seen to give no more times after 25 million. */
static const uint64_t safe_records = 20000000;

static bool has_word(const char *variable, const char *word)
{
    const char *value = secure_getenv(variable);
    return value && strstr(value, word);
}

static bool is_allowed(const char *risk)
{
    return has_word("GPUWHY_CUDA_ALLOW", risk);
}

struct cuda_features cuda_features_of(uint32_t version)
{
    bool is_mended = version >= CUPTI_OF_CUDA_13_4_1;
    return (struct cuda_features){
        /* Until its first update, it can crash in a flush, and hang as a trace ends. */
        .is_usable = version != CUPTI_OF_CUDA_13_0 || is_allowed("any-version"),
        /* They can deadlock a launch. */
        .stamps_launches = is_mended || is_allowed("latency"),
        /* It crashed until 12.5 Update 1, whose number is that of 12.5. */
        .traces_whole_graphs =
            version >= CUPTI_OF_CUDA_12_6 && !has_word("GPUWHY_CUDA_GRAPH_TRACE", "node"),
        /* That calls the driver inside a callback, which no version supports. */
        .names_graphs = is_allowed("graph-names"),
        .takes_no_buffer = version >= CUPTI_OF_CUDA_12_9,
        /* Its use of the CPU grows for as long as it traces. */
        .record_limit = is_mended || is_allowed("long-trace") ? UINT64_MAX : safe_records,
    };
}
