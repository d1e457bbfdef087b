/* Writes a run to the files of a recording. Each tick is in the files when its call returns. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "model/feed.h"
#include "recording/write/disk_budget.h"

struct writer;

/* Appends to files that exist. If any of them is refused, none is changed and none is created. */
struct writer *writer_open(const char *prefix, const struct run_info *info,
                           struct disk_limits limits, struct error *error);

/* Is called before each write, with the size that the recording will then have. */
typedef void size_watcher(void *context, uint64_t bytes);
void writer_watch_size(struct writer *writer, size_watcher *watcher, void *context);

/* One that hands each file's lines over instead, without a header. NULL without memory. */
typedef void line_sink(void *context, int file, const struct buffer *lines);
struct writer *writer_open_sink(line_sink *sink, void *context, const struct run_info *info);

/* Adds what a sink was given, to a new recording. */
bool writer_add_lines(struct writer *writer, int file, int64_t epoch_ns, const char *lines,
                      size_t length, struct error *error);

/* Has it give exact names, and spell out stacks, again. */
void writer_forget_names(struct writer *writer);

/* Whether one of its tables had rows or a header already. */
bool writer_appends(const struct writer *writer);

/* Counts against the budget what another program has added to the recording. */
void writer_count_bytes(struct writer *writer, uint64_t bytes);

/* Written since it was opened. */
uint64_t writer_bytes(const struct writer *writer);
bool writer_keeps_detail(const struct writer *writer);
bool writer_is_paused(const struct writer *writer);
int64_t writer_ticks(const struct writer *writer);

/* Want of room is no failure: it keeps less, or nothing, until there is room again. */
bool writer_add(struct writer *writer, const struct tick *tick, struct error *error);

/* Moves to `news` what it has had to leave out since it was last asked, and when it resumed. */
void writer_take_news(struct writer *writer, notice_list *news);

/* Whether some rows were not written. */
bool writer_has_gaps(const struct writer *writer);

/* Ends the run and frees the writer, whatever the result. */
bool writer_close(struct writer *writer, struct error *error);
