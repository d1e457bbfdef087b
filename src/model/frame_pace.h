/* A program's usual time from one frame to the next, and when a frame is late by it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Zeroed. */
struct frame_pace {
    int64_t lengths_ns[32];
    uint64_t count;
    int64_t usual_ns; /* 0 until there have been enough frames */
};

void frame_pace_add(struct frame_pace *pace, int64_t length_ns);
bool frame_pace_is_late(const struct frame_pace *pace, int64_t length_ns);

/* How long into a frame the first look is due: before it counts as late, or it would be over. */
int64_t frame_pace_suspicion_ns(const struct frame_pace *pace);
