/* A bar on standard error, for reading that takes a while. It shows only on a terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress_bar {
    bool is_wanted, is_shown;
    int64_t next_ns;
};

struct progress_bar progress_bar_begin(void);
bool progress_bar_is_due(const struct progress_bar *bar);
void progress_bar_draw(struct progress_bar *bar, double share);
void progress_bar_erase(struct progress_bar *bar);
