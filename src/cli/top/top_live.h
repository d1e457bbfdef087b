/* Samples the machine for `top` on a thread of its own, so that no driver can hold up a key. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "analysis/live/live_state.h"
#include "base/worker.h"
#include "sources/live.h"

/* Zeroed. It must last as long as the process, since a stuck thread is left behind. */
struct top_live {
    pthread_mutex_t lock; /* over the next five */
    struct live_state live;
    struct error news; /* for the user, who empties it */
    notice_list saves; /* what became of each request to save */
    bool has_ended;
    struct error failure; /* why, or empty */

    atomic_int shown_pid;
    atomic_bool wants_save;
    int ticked[2]; /* a pipe that becomes readable with each change */
    int stop[2];
    struct live_options options;
    struct worker *worker;
};

bool top_live_start(struct top_live *live, const struct live_options *options, struct error *error);

/* A request to save is still carried out. */
void top_live_stop(struct top_live *live);
