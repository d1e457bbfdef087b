#pragma once

#include "model/event.h"
#include "model/scopes/scope_events.h"
#include "model/signals/signals.h"

/* Where one read puts what it finds. */
struct scope_harvest {
    struct signals *signals;
    struct scope_events *events;
    event_list *told; /* for the times of scopes that are not logged */
    int64_t since_ns; /* what ended before the recording began is left out */
    bool is_last;     /* so what is still open is unfinished */
};
