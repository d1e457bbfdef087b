/* The signals as other users of the machine may see them. */
#pragma once

#include "model/signals/signals.h"

/* It shares most of its memory with the real ones, so their lock must be held while it is open. */
struct public_signals {
    struct signals signals;
    ARRAY(struct series *) masked; /* its own */
};

/*
 * Leaves out command lines, and warnings that name a path. A path in a probe's name, tag or frame
 * becomes "[path N]", with the same N each time, so that its series stays apart and keeps its
 * history. False when memory is short; it must be closed either way.
 */
bool public_signals_open(struct public_signals *view, struct signals *real);
void public_signals_close(struct public_signals *view);
