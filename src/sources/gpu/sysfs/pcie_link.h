#pragma once

#include "sources/gpu/reading.h"
#include "sources/gpu/sysfs/transport.h"

/* The speed and width of the PCIe link between the card and its slot. */
enum presence pcie_link_read(const struct card *card, struct gpu_reading *reading);

/* Reads a speed such as "16.0" or "2.5", whatever the locale, and moves the cursor. */
bool pcie_scan_speed(const char **cursor, double *gt_s);
