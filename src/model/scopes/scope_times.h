/* How long each thread spent in which scope, counting only the innermost. */
#pragma once

#include "model/tick.h"

enum {
    SCOPE_NAME_SIZE = 128
};

struct scope_time {
    int pid, tid;
    double seconds;
    char name[SCOPE_NAME_SIZE];
    double running_s; /* by how much its thread ran in the same ticks, for those who fill that in */
};

/* When it is full, the shortest makes room. */
typedef ARRAY(struct scope_time) scope_time_list;
void scope_times_merge(scope_time_list *times, const scope_time_list *more);
double scope_times_of(const scope_time_list *times, const struct scope_time *like);

struct open_scope {
    struct scope_time who;
    uint64_t id;
    int64_t start_ns;
    int64_t counted_ns; /* until when, while it is its thread's innermost; else 0 */
};

/* Oldest first, with times since the epoch. */
typedef ARRAY(struct open_scope) open_scope_list;

/* Of one interval. */
struct scope_count {
    scope_time_list *times;
    open_scope_list *open;
    int64_t since_ns;
    int64_t anchor_ns; /* is added to the events' times */
};

void scope_count_follow(const struct scope_count *count, const struct scopelog_event *event);
void scope_count_close(const struct scope_count *count, int64_t until_ns);

/* As an event, in place of scopes that are too many to log. */
void scope_time_tell(event_list *events, const struct scope_time *time);

/* Follows the tick's events, and adds what they say of its interval to `times`. */
void scope_times_take(scope_time_list *times, open_scope_list *open, const struct tick *tick);
