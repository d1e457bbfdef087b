/* Turns CUPTI's records into probes. Any thread may call these. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void cuda_records_begin(void);
void cuda_records_read(uint8_t *buffer, size_t used);
void cuda_records_count_dropped(size_t count);

/* All that began before that time has been read. */
void cuda_records_settle(uint64_t complete_ns);

/* For gpuwhy's own copies, which are not the program's. */
void cuda_records_ignore_stream(void *context, void *stream);

struct cuda_record_counts {
    uint64_t read;
    uint64_t untimed_in_a_row; /* of the latest kernels */
};

struct cuda_record_counts cuda_records_counts(void);
