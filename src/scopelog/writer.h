/* The thread in a program that empties its ring into its three logs. */
#pragma once

#define GPUWHY_NO_WRITER
#include "gpuwhy/scope.h"
#include "scopelog/event.h"

enum {
    SCOPELOG_DEVICE_LIMIT = 64
};

/* All are called on that thread, and must not take long. */
struct scopelog_sensors {
    size_t (*read)(void *context, gpuwhy_device *devices, size_t room);
    void (*close)(void *context); /* once the writer has started; else that is the caller's task */
    bool (*has_only_our_threads)(void); /* besides the main one */
    void *context;
};

/* Without sensors, the devices are those of the program's backend. */
SCOPELOG_API struct gpuwhy_impl_writer *scopelog_start(struct gpuwhy_impl_session *session,
                                                       struct gpuwhy_impl_scopes *scopes,
                                                       const struct scopelog_sensors *sensors);

SCOPELOG_API struct gpuwhy_impl_writer *scopelog_start_alone(struct gpuwhy_impl_session *session,
                                                             struct gpuwhy_impl_scopes *scopes);
