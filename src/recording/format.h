/* What the writer and the readers agree on, beside the metric table. */
#pragma once

enum {
    FORMAT_VERSION = 1
};

/* What every file of each kind starts with. */
#define SIGNALS_FILE_START "{\"time_ns\":"
#define STACKS_FILE_START SIGNALS_FILE_START
#define EVENTS_FILE_START "{\"type\":\"header\""
