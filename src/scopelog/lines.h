/* The lines of the three logs. No number goes through printf, so none follows the locale. */
#pragma once

#include "scopelog/event.h"

enum scopelog_log {
    SCOPELOG_SCOPE_LOG,
    SCOPELOG_KERNEL_LOG,
    SCOPELOG_SYSTEM_LOG,
    SCOPELOG_LOG_COUNT
};

/* Zeroed is empty. Without memory, it stays as it was and is marked. */
struct scopelog_text {
    char *data;
    size_t length, room;
    bool has_failed;
};

/* "scope", "kernel" or "system"; and a line's "type". */
SCOPELOG_API const char *scopelog_log_name(int log);
SCOPELOG_API const char *scopelog_kind_name(int kind);

SCOPELOG_API bool scopelog_belongs_in(enum scopelog_kind kind, int log);

/* Replaces the text by the "devices" of a line, which many lines can then share. */
SCOPELOG_API void scopelog_write_devices(struct scopelog_text *out, const gpuwhy_device *devices,
                                         size_t count);

/* Appends a whole line or nothing. The anchor makes its times wall times. */
SCOPELOG_API void scopelog_write_line(struct scopelog_text *out, const struct scopelog_event *event,
                                      int64_t anchor_ns, const struct scopelog_text *devices);
