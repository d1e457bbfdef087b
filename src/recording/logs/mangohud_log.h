/* MangoHud's log, with a row for each frame or for each interval. */
#pragma once

#include "model/feed.h"

struct feed *mangohud_log_open(const char *path, struct error *error);
