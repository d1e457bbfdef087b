/* Brings the live state to any moment of a recording. */
#pragma once

#include "analysis/live/live_state.h"
#include "cli/input/steady_time.h"
#include "views/top/state.h"

/* Zeroed, with the first two set. */
struct top_player {
    struct feed *feed;
    uint64_t wanted_gpus; /* as the live state's */
    struct live_state live;
    struct steady_time steady;
    bool is_started;
    const struct tick *next; /* read, but not yet due; NULL at the end */
    int64_t moved_ns;        /* when the position last moved by itself */
};

/*
 * Moves the position on if it is playing, and has the live state follow it. False if a read failed.
 */
bool top_player_follow(struct top_player *player, struct playback *playback, struct error *error);

/* How long there is nothing new to show; -1 for ever. */
int top_player_wait_ms(const struct top_player *player, const struct playback *playback);
