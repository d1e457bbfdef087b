#include "sources/stacks/lateness.h"

#include "model/stacks/collective.h"

enum {
    REMEMBERED_LIMIT = 16384
};

void lateness_begin(struct lateness *lateness, const followed_list *followed)
{
    idmap_clear(&lateness->team_by_pid);
    ARRAY_EACH (process, followed)
        if (process->team)
            idmap_put(&lateness->team_by_pid, (uint64_t)process->pid, process->team);
}

static size_t team_of(const struct lateness *lateness, const struct stack_sample *sample)
{
    return sample->tid == sample->pid && sample->stack
               ? idmap_get(&lateness->team_by_pid, (uint64_t)sample->pid)
               : IDMAP_NONE;
}

/*
 * Such a process as Python's resource tracker is a rank's sibling too, but is never in the user's
 * code.
 */
enum {
    NO_RANK = MEETING_BACKWARD + 1
};

static size_t meeting_of(struct lateness *lateness, const struct stack_sample *sample)
{
    size_t meeting = idmap_get(&lateness->meeting_by_stack, sample->stack->hash);
    if (meeting == IDMAP_NONE) {
        struct collective_call call = collective_call_of(sample->stack);
        if (lateness->meeting_by_stack.count == REMEMBERED_LIMIT)
            idmap_clear(&lateness->meeting_by_stack);
        meeting = call.meeting || call.caller->author == AUTHOR_USER ? call.meeting : NO_RANK;
        idmap_put(&lateness->meeting_by_stack, sample->stack->hash, meeting);
    }
    return meeting == NO_RANK ? meeting : meeting_while((enum meeting)meeting, sample->kind, false);
}

bool lateness_of(struct lateness *lateness, const struct stack_harvest *harvest,
                 const struct stack_sample *sample)
{
    size_t team = team_of(lateness, sample);
    if (team == IDMAP_NONE || meeting_of(lateness, sample) != MEETING_NONE)
        return false;
    const struct stack_sample *first = sample,
                              *end = harvest->samples.items + harvest->samples.count;
    int others = 0, waiting = 0;
    while (first > harvest->samples.items && first[-1].round == sample->round)
        first--;
    for (const struct stack_sample *other = first; other < end && other->round == sample->round;
         other++) {
        size_t meeting = other != sample && team_of(lateness, other) == team
                             ? meeting_of(lateness, other)
                             : NO_RANK;
        others += meeting != NO_RANK;
        waiting += meeting == MEETING_COLLECTIVE;
    }
    return waiting > 0 && 4 * waiting >= 3 * others;
}

void lateness_free(struct lateness *lateness)
{
    idmap_free(&lateness->meeting_by_stack);
    idmap_free(&lateness->team_by_pid);
}
