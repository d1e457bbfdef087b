/* When one GPU lost its time, and mostly to what. It is plain data of a fixed size. */
#pragma once

#include <stdint.h>

#include "analysis/cause.h"

enum {
    HEAT_CELL_LIMIT = 200 /* then they become twice as long */
};

/* Zeroed is empty. Only cells with a loss are kept, so that a gap between two runs takes none. */
struct heat_row {
    int64_t origin_ns, cell_ns;
    int count;
    struct heat_cell {
        uint32_t number; /* from the origin */
        float lost_s;
        float margin_s; /* of its cause, in a running vote */
        uint8_t cause;
    } cells[HEAT_CELL_LIMIT];
};

/* Spreads it over that time. Unless the row has been given a `cell_ns`, it has a recording's. */
void heat_row_add(struct heat_row *row, int64_t start_ns, int64_t end_ns, double lost_s,
                  enum cause cause);
