/*
 * Which rank the others were waiting for at one moment. Where that is a different one in each step,
 * every sum over a tick is alike, and only samples that were taken together can tell.
 */
#pragma once

#include "base/idmap.h"
#include "sources/followed.h"
#include "sources/stacks/stack_sampler.h"

/* Zeroed. */
struct lateness {
    struct idmap meeting_by_stack, team_by_pid;
};

/* Before each tick's samples. */
void lateness_begin(struct lateness *lateness, const followed_list *followed);

/*
 * Whether three in four of the others of that sample's team were in a collective in its round,
 * while it was not.
 */
bool lateness_of(struct lateness *lateness, const struct stack_harvest *harvest,
                 const struct stack_sample *sample);

void lateness_free(struct lateness *lateness);
