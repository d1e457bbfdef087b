/* The time of a row: `time_ns` where it is whole, and else the local `timestamp`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* From another file of the recording. Without it, the reader's own zone is taken. */
struct time_hint {
    bool is_known;
    int64_t near_ns;
    int64_t utc_offset_s;
};

/* Zeroed, with `hint` set. It is given the rows of one file in order. */
struct row_clock {
    struct time_hint hint; /* learnt from the first row that has both cells, if there was none */
    bool is_coarse;        /* every time so far was in whole seconds */
    bool has_time, has_local;
    int64_t local_ns, epoch_ns; /* of the previous row */
    int64_t repeated_s;         /* hours that came twice, in a zone other than ours */
    enum {
        ORDER_UNKNOWN,
        DAY_FIRST,
        MONTH_FIRST
    } order;
    bool is_exact; /* the last row had both a time_ns and a timestamp */
};

enum time_result {
    TIME_READ,
    TIME_DAMAGED,
    TIME_AMBIGUOUS, /* day and month could be either way round */
};

/* A cell that the file does not have is "". */
enum time_result row_clock_read(struct row_clock *clock, const char *timestamp, const char *time_ns,
                                int64_t *epoch_ns);
