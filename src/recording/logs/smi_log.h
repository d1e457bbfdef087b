/* The logs of nvidia-smi --query-gpu and of nvidia-smi dmon, with whatever columns they have. */
#pragma once

#include "model/feed.h"

struct feed *smi_log_open(const char *path, enum format format, struct error *error);
