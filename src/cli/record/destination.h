/* Where a recording goes. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"
#include "model/feed.h"
#include "recording/write/writer.h"

/* Zeroed is a new recording in the default folder. */
struct destination {
    const char *output;
    bool as_monitor;
    bool is_for_run; /* so a name without .csv stands for a folder */
    struct disk_limits limits;
};

struct writer *destination_open(const struct destination *destination, const struct run_info *info,
                                char prefix[PATH_MAX], struct error *error);

/* Where a rolling recording keeps its parts. */
const char *destination_rolling_folder(const struct destination *destination,
                                       const struct run_info *info, char folder[PATH_MAX]);

/* The folder of those that were given no --output. The second may not exist yet. */
bool destination_folder_to_read(char folder[PATH_MAX], struct error *error);
bool destination_folder_to_write(bool as_monitor, char folder[PATH_MAX], struct error *error);
