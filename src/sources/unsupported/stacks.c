/* In place of sources/stacks. */
#include "sources/stacks/stack_source.h"

struct stack_source *stack_source_open(const char *procfs, enum stack_effort effort)
{
    (void)procfs, (void)effort;
    return NULL;
}

void stack_source_sample(struct stack_source *source, struct tick *tick, struct apps *apps,
                         const followed_list *followed, bool wants_native, bool is_last)
{
    (void)source, (void)tick, (void)apps, (void)followed, (void)wants_native, (void)is_last;
}

void stack_source_close(struct stack_source *source)
{
    (void)source;
}
