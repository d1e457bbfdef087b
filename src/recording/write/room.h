/* How much a recording may still write: within its budget, and short of filling the disk. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Zeroed has the usual ones. */
struct room_limits {
    uint64_t budget;
    uint64_t reserve; /* of free space */
    bool has_reserve; /* of its own, which may be 0 */
};

/* What is given up first comes first. */
enum worth {
    WORTH_DETAIL,
    WORTH_SAMPLES,
    WORTH_TOTALS, /* the last values of series */
    WORTH_ALWAYS, /* the few events that say how the run ended */
};

/* Zeroed, with `limits` set. */
struct room {
    struct room_limits limits;
    uint64_t written;
    bool knows_disk;
    uint64_t free_bytes, reserve;
    int64_t next_look_ns;
    bool was_refused; /* a write, since the last look */
    bool is_hung;     /* and was refused for that */
};

uint64_t room_budget(const struct room *room);

/* Asks for the free space of that file's disk, unless it did a moment ago. */
void room_look(struct room *room, int fd, int64_t now_ns);

/* The least worth for which there is room for so many more bytes, by each limit. */
enum worth room_by_budget(const struct room *room, uint64_t bytes);
enum worth room_by_disk(const struct room *room, uint64_t bytes);

void room_take(struct room *room, uint64_t bytes);

/* Gives false unless the errno value of a failed write says that there was no room. */
bool room_ran_out(struct room *room, int failure, int64_t now_ns);
