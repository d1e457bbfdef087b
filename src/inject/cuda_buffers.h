/* The buffers that CUPTI fills. It asks for them on the program's threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cuda_buffer {
    uint8_t *bytes; /* NULL without memory */
    size_t size, record_limit;
};

/*
 * One that should be full in about a tenth of a second. While work is queued, the one being filled
 * always has an unfinished record, and CUPTI keeps it back from a flush.
 */
struct cuda_buffer cuda_buffers_lend(void);

/* Whether 64 MiB are out. */
bool cuda_buffers_are_exhausted(void);

/* One that is not ours is left alone. */
void cuda_buffers_take_back(const uint8_t *bytes);

/* When the oldest that is out with a record was lent, or else now. No record in it is older. */
uint64_t cuda_buffers_out_since(void);
