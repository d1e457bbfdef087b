/* Another process's memory, read while it runs. Nothing that comes from there is trusted. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    REMOTE_PAGE = 4096,
    REMOTE_PAGE_LIMIT = 96,
    REMOTE_PIECE_LIMIT = 4,
};

/* These fail unless all was read, and leave errno set. */
bool remote_read(int pid, uint64_t address, void *bytes, size_t size);

struct remote_piece {
    uint64_t address;
    void *bytes;
    size_t size;
};

bool remote_read_pieces(int pid, const struct remote_piece *pieces, size_t count);

/* Gives how many bytes there were before the first that cannot be read. */
size_t remote_read_some(int pid, uint64_t address, void *bytes, size_t size);

/* 0 if it cannot be read. */
uint64_t remote_word(int pid, uint64_t address);

/* The pages that a thread's last stack lay in. Zeroed is none. */
struct page_list {
    uint64_t addresses[REMOTE_PAGE_LIMIT];
    size_t count;
};

/*
 * A copy of some pages. Those that are likely to be needed are taken in one call, which costs less
 * than a call for each frame, and leaves the thread less time to move.
 */
struct remote_copy {
    int pid;
    size_t count, last;
    uint64_t addresses[REMOTE_PAGE_LIMIT];
    uint8_t used[REMOTE_PAGE_LIMIT]; /* positions, in the order of their first use */
    bool is_used[REMOTE_PAGE_LIMIT];
    size_t used_count;
    bool has_failed; /* a read, since it was taken */
    uint8_t pages[REMOTE_PAGE_LIMIT][REMOTE_PAGE];
};

void remote_copy_take(struct remote_copy *copy, int pid, const struct page_list *likely);

/* An aligned number of 1, 4 or 8 bytes. One that cannot be read is 0, and sets `has_failed`. */
uint64_t remote_copy_number(struct remote_copy *copy, uint64_t address, size_t size);

/* Those that were used. */
void remote_copy_list(const struct remote_copy *copy, struct page_list *used);
