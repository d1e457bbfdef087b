/* A folder of whole recordings, called parts, of which the oldest is deleted to keep to a size. */
#pragma once

#include "recording/write/writer.h"

enum {
    SMALLEST_ROLLING_SIZE = 64 << 10
};

struct rolling;

/* Parts that earlier runs left there count towards the size. Other files are left alone. */
struct rolling *rolling_open(const char *folder, uint64_t size_limit, struct disk_limits limits,
                             const struct run_info *info, struct error *error);

/* After a failure, such as a full disk, it tries again with a new part now and then. */
bool rolling_add(struct rolling *rolling, const struct tick *tick, struct error *error);

/* As writer_take_news(). */
bool rolling_is_paused(const struct rolling *rolling);
void rolling_take_news(struct rolling *rolling, notice_list *news);

/* That of the latest part. */
const char *rolling_prefix(const struct rolling *rolling);

/* Frees it, whatever the result. */
bool rolling_close(struct rolling *rolling, struct error *error);
