/* Another tool's log of samples, as a feed of ticks. Each format has a reader that embeds this. */
#pragma once

#include "model/feed.h"
#include "recording/read/line_reader.h"

struct log_feed {
    struct feed feed; /* first, so that the pointers convert; and it is first in its reader */
    struct run_info info;
    struct filter no_filter;
    struct line_reader lines;
    struct line_mark start;
    struct tick tick;
    struct signals signals;
    int64_t changed_ns; /* when the file last was, since the epoch */

    struct {
        int64_t last_ns, gap_ns; /* of the previous tick; 0 before the first */
        uint64_t gpus;           /* that have had a row */
        uint64_t ticks, steps_back;
        bool is_by_gpu;
    } past;

    /* Fills in the tick, with its time. False at the end. */
    bool (*read_tick)(struct log_feed *log);
    void (*restart)(struct log_feed *log); /* forgets all that the lines have said */
};

/* `size` is the reader's, which is zeroed. NULL on failure. */
struct log_feed *log_feed_open(size_t size, const char *path, enum format format,
                               struct error *error);

/* Goes back to the first line. */
void log_feed_rewind(struct log_feed *log);

/* The one of that index, which is added if it is new; or NULL. */
struct device *log_feed_device(struct log_feed *log, int index);

/* Cuts a line into cells, and gives how many. With a blank as the separator, any blanks are one. */
size_t log_split(char *line, char separator, char **cells, size_t limit);

/* A comma, unless a spreadsheet has made it something else. */
char log_separator(const char *line);

/*
 * Without the unit that may follow it. False if the cell is neither a number nor says it has none.
 */
bool log_number(char *cell, char separator, struct value *value);
