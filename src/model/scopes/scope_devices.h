/* A tick's GPUs, as the scope logs have them. */
#pragma once

#include "model/tick.h"
#include "scopelog/event.h"

/* Gives how many it filled in. */
size_t scope_devices_of(const struct tick *tick, gpuwhy_device *devices, size_t room);

/* The same card, with nothing measured. */
gpuwhy_device scope_device_identity(const gpuwhy_device *device);
