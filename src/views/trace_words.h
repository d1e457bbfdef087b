/* The words for what only other tools' traces and logs show, or cannot show. */
#pragma once

#include "analysis/explanation.h"
#include "base/buffer.h"

/* "6 steps, of 176 ms (164 ms to 181 ms)", or nothing. */
void words_steps(struct buffer *out, const struct trace_summary *summary);

/* A table, with a tab between its cells and a line for each row. The first has its headings. */
enum trace_table {
    TABLE_OF_IDLE_TIME,
    TABLE_OF_TRANSFERS,
    TABLE_OF_LATE_RANKS,
    TABLE_OF_ARRIVALS,
    TRACE_TABLE_COUNT,
};

/* Gives its title, or NULL if it has no rows. */
const char *words_trace_table(struct buffer *out, const struct explanation *explanation,
                              enum trace_table table, size_t rows);

/* Each ends with a NUL byte. */
void words_import_notes(struct buffer *out, const struct explanation *explanation);
