/* Writes a run to the files of a recording. Each tick is in the files when its call returns. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "model/feed.h"

struct writer;

/* Appends to files that exist. If any of them is refused, none is changed and none is created. */
struct writer *writer_open(const char *prefix, const struct run_info *info, struct error *error);

bool writer_add(struct writer *writer, const struct tick *tick, struct error *error);

/* Ends the run and frees the writer, whatever the result. */
bool writer_close(struct writer *writer, struct error *error);
