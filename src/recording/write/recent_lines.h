/* The lines of the last few minutes, in memory, so that they can be saved after the fact. */
#pragma once

#include "base/buffer.h"
#include "recording/write/writer.h"

enum {
    RECENT_LINES_SECONDS = 300,
    RECENT_LINES_BYTES = 16 << 20, /* past this it holds less */
};

struct recent_lines;

/* NULL without memory. */
struct recent_lines *recent_lines_new(const struct run_info *info);
void recent_lines_add(struct recent_lines *recent, const struct tick *tick);

/* What the header of a recording of it has to say. It borrows from `info`. */
struct run_info recent_lines_info(const struct recent_lines *recent, const struct run_info *info);

/* The writer must have been opened with that. */
bool recent_lines_copy(const struct recent_lines *recent, struct writer *writer,
                       struct error *error);
double recent_lines_seconds(const struct recent_lines *recent);
void recent_lines_free(struct recent_lines *recent);
