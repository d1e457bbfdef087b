/*
 * Whether a traced device was waiting for its host at some moment. Its program may write anything.
 */
#pragma once

#include <stdint.h>

struct gpuwhy_impl_gaps;

enum device_state {
    DEVICE_UNTOLD, /* as yet */
    DEVICE_UNKNOWN,
    DEVICE_BUSY, /* or in a gap that is too short to be the host's */
    DEVICE_WAITING,
};

enum device_state gap_join(const struct gpuwhy_impl_gaps *gaps, int64_t time_ns);
