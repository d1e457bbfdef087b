#include "sources/kernel/driver_jobs/driver_calls.h"

#include <stdio.h>

#include "base/text.h"

enum {
    NAMED_LIMIT = 0x60
};

/* The numbers are those of NVIDIA's nv_escape.h and uvm_ioctl.h, and of Linux's kfd_ioctl.h. */
static const struct called_driver {
    const char *name, *function;
    uint32_t number_mask; /* UVM's commands are plain numbers */
    const char *commands[NAMED_LIMIT];
} drivers[CALLED_DRIVER_COUNT] = {
    {"nvidia",
     "nvidia_unlocked_ioctl",
     0xff,
     {[0x27] = "RM_ALLOC_MEMORY",
      [0x29] = "RM_FREE",
      [0x2a] = "RM_CONTROL",
      [0x2b] = "RM_ALLOC",
      [0x34] = "RM_DUP_OBJECT",
      [0x41] = "RM_IDLE_CHANNELS",
      [0x4a] = "RM_VID_HEAP_CONTROL",
      [0x4e] = "RM_MAP_MEMORY",
      [0x4f] = "RM_UNMAP_MEMORY",
      [0x52] = "RM_GET_EVENT_DATA",
      [0x57] = "RM_MAP_MEMORY_DMA",
      [0x58] = "RM_UNMAP_MEMORY_DMA"}},
    {"nvidia-uvm",
     "uvm_unlocked_ioctl_entry",
     UINT32_MAX,
     {[33] = "MAP_EXTERNAL_ALLOCATION",
      [34] = "FREE",
      [37] = "REGISTER_GPU",
      [38] = "UNREGISTER_GPU",
      [51] = "MIGRATE",
      [66] = "UNMAP_EXTERNAL",
      [72] = "VALIDATE_VA_RANGE",
      [73] = "CREATE_EXTERNAL_RANGE"}},
    {"kfd",
     "kfd_ioctl",
     0xff,
     {[0x02] = "CREATE_QUEUE",
      [0x03] = "DESTROY_QUEUE",
      [0x05] = "GET_CLOCK_COUNTERS",
      [0x07] = "UPDATE_QUEUE",
      [0x08] = "CREATE_EVENT",
      [0x09] = "DESTROY_EVENT",
      [0x0a] = "SET_EVENT",
      [0x0b] = "RESET_EVENT",
      [0x0c] = "WAIT_EVENTS",
      [0x16] = "ALLOC_MEMORY_OF_GPU",
      [0x17] = "FREE_MEMORY_OF_GPU",
      [0x18] = "MAP_MEMORY_TO_GPU",
      [0x19] = "UNMAP_MEMORY_FROM_GPU",
      [0x20] = "SVM"}},
};

const char *driver_call_function(unsigned driver)
{
    return drivers[driver].function;
}

struct ring_name driver_call_name(unsigned driver, uint32_t command)
{
    const struct called_driver *called = &drivers[driver % CALLED_DRIVER_COUNT];
    uint32_t number = command & called->number_mask;
    struct ring_name name = {0};
    TEXT_COPY(name.device, called->name);
    if (number < NAMED_LIMIT && called->commands[number])
        TEXT_COPY(name.name, called->commands[number]);
    else
        snprintf(name.name, sizeof name.name, "0x%x", number);
    return name;
}
