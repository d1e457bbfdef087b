/* What this version of CUPTI can be asked for without a known risk to the program. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct cuda_features {
    bool is_usable;
    bool stamps_launches;
    bool traces_whole_graphs;
    bool names_graphs;
    bool takes_no_buffer;
    uint64_t record_limit; /* after which the trace ends */
};

/* `run --cuda-allow` adds to them. */
struct cuda_features cuda_features_of(uint32_t version);
