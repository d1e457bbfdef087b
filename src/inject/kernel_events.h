/* An event for each kernel or frame, which `run --timeline` asks for. */
#pragma once

#define GPUWHY_NO_WRITER
#include <gpuwhy/scope.h>

#include "inject/timeline.h"

/* Its tag names the stream, which has a track of its own in a trace. */
static inline void kernel_event_record(gpuwhy_kernel *event, uint32_t stream)
{
    char tag[24];
    snprintf(tag, sizeof tag, "stream %u", stream);
    event->tag = tag;
    gpuwhy_kernel_record(event);
    event->tag = NULL;
}
