/* How a loss divides among sites. It is plain data of a fixed size, and can be merged. */
#pragma once

#include "analysis/code/sites.h"

enum {
    CODE_SHARE_LIMIT = 16
};

/* Both are fractions of the loss. */
struct code_share {
    site_id site;
    float share;
    float reach; /* the most that would be won without this site: its own time, which may be more */
};

/* Zeroed says nothing. What its shares leave of 1 was seen, but at no known line. */
struct code_profile {
    const struct sites *sites;
    site_id waiter;    /* where the first link of the chain waited for the last */
    bool needs_caller; /* to be told from another loss, in the same function */
    int count;
    struct code_share shares[CODE_SHARE_LIMIT];
};

/* Of too many shares, the smallest go to another line of their function, or else to its caller. */
void code_profile_set(struct code_profile *profile, const struct sites *sites,
                      struct code_share *shares, size_t count);

/* Each counts by its lost time. */
void code_profile_merge(struct code_profile *profile, double lost_s,
                        const struct code_profile *other, double other_s);

/*
 * Divides it into a profile for each function, largest first, and gives their number. Their shares
 * are still of the whole. A function with less than `least_share` is counted to its caller.
 */
int code_profile_split(const struct code_profile *profile, double least_share,
                       struct code_profile parts[CODE_SHARE_LIMIT]);

double code_profile_share(const struct code_profile *profile);
double code_profile_reach(const struct code_profile *profile);

/* Keeps only the function that has most. */
void code_profile_focus(struct code_profile *profile);

/* The costliest line of one that has been split or focused, or NULL. */
const struct site *code_profile_site(const struct code_profile *profile);

/* That, or the waiter's, whichever is the user's own; or NULL. */
const struct site *code_profile_own_site(const struct code_profile *profile);
