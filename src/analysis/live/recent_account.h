/* The account of the last five to ten minutes, for views that run for days. */
#pragma once

#include "analysis/engine.h"

/* Zeroed is empty. */
struct recent_account {
    struct explanation explanation; /* its status and its episodes are those of all the time */
    struct explanation marks[2];    /* as the whole was at two earlier times, the older first */
    int64_t updated_ns;
};

/* It does so only every other second. */
void recent_account_update(struct recent_account *recent, const struct engine *engine,
                           int64_t now_ns);

/* It is then empty again. */
void recent_account_free(struct recent_account *recent);
