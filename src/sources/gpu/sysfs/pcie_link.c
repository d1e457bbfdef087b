#include "sources/gpu/sysfs/pcie_link.h"

#include "base/file.h"
#include "base/scan.h"

bool pcie_scan_speed(const char **cursor, double *gt_s)
{
    uint64_t whole;
    if (!scan_unsigned(cursor, &whole) || whole == 0 || whole > 1024)
        return false;
    *gt_s = (double)whole;
    if ((*cursor)[0] == '.' && is_digit((*cursor)[1])) {
        *gt_s += ((*cursor)[1] - '0') / 10.0;
        *cursor += 2;
    }
    return true;
}

/* A link that is down has the speed "Unknown", and the width 0, 63 or 255. */
static struct value read_link(const struct card *card, const char *port, const char *name,
                              double highest)
{
    char path[PATH_MAX], text[32];
    const char *cursor = text;
    double number;
    return card_read(card, path_format(path, "%s%s", port, name), text, sizeof text) > 0 &&
                   pcie_scan_speed(&cursor, &number) && number <= highest
               ? measured(number)
               : absent(ABSENT_UNSUPPORTED);
}

static bool is_vendors_own(const struct card *card, const char *vendor_file)
{
    char text[16];
    return card->folder[0] && card_read(card, vendor_file, text, sizeof text) > 0 &&
           strtoul(text, NULL, 16) == card->vendor_id;
}

enum presence pcie_link_read(const struct card *card, struct gpu_reading *reading)
{
    /*
     * Navi and Arc sit behind a switch on the card. The slot's link is that of its upstream port.
     */
    const char *port =
        is_vendors_own(card, "../vendor") && is_vendors_own(card, "../../vendor") ? "../../" : "";
    gpu_reading_sense(
        reading, SENSOR_PCIE_SPEED, "", read_link(card, port, "current_link_speed", 128),
        read_link(card, port, "max_link_speed", 128), INSTANT_FROM("current_link_speed"));
    gpu_reading_sense(
        reading, SENSOR_PCIE_WIDTH, "", read_link(card, port, "current_link_width", 32),
        read_link(card, port, "max_link_width", 32), INSTANT_FROM("current_link_width"));
    return PRESENT;
}
