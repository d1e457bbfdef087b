/* How much a recording may still write: within its budget, and short of filling the disk. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Zeroed has the usual ones. */
struct disk_limits {
    uint64_t budget;
    uint64_t reserve; /* of free space */
    bool has_reserve; /* of its own, which may be 0 */
};

/* What is given up first comes first. */
enum priority {
    PRIORITY_DETAIL,
    PRIORITY_SAMPLES,
    PRIORITY_TOTALS, /* the last values of series */
    PRIORITY_ALWAYS, /* the few events that say how the run ended */
};

/* Zeroed, with `limits` set. */
struct disk_budget {
    struct disk_limits limits;
    uint64_t written;
    bool knows_disk;
    uint64_t free_bytes, reserve;
    int64_t next_look_ns;
    bool was_refused; /* a write, since the last look */
    bool is_hung;     /* and was refused for that */
};

uint64_t disk_budget_bytes(const struct disk_budget *disk_budget);

/* Asks for the free space of that file's disk, unless it did a moment ago. */
void disk_budget_look(struct disk_budget *disk_budget, int fd, int64_t now_ns);

/* The least worth for which there is room for so many more bytes, by each limit. */
enum priority priority_by_budget(const struct disk_budget *disk_budget, uint64_t bytes);
enum priority priority_by_free_space(const struct disk_budget *disk_budget, uint64_t bytes);

void disk_budget_take(struct disk_budget *disk_budget, uint64_t bytes);

/* Gives false unless the errno value of a failed write says that there was no room. */
bool disk_budget_ran_out(struct disk_budget *disk_budget, int failure, int64_t now_ns);
