#include "sources/gpu/amd_formats.h"

#include <stdint.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/scan.h"

bool amd_dpm_current_mhz(const char *table, double *mhz)
{
    /* Lines read "1: 800Mhz *", or "S: 19Mhz *" for deep sleep. */
    for (const char *line = table; line; line = scan_next_line(line)) {
        size_t length = strcspn(line, "\n");
        const char *cursor = memchr(line, ':', length);
        if (!cursor || !memchr(line, '*', length))
            continue;
        cursor++;
        uint64_t number;
        if (scan_unsigned(&cursor, &number) && strncasecmp(cursor, "mhz", 3) == 0) {
            *mhz = (double)number;
            return true;
        }
    }
    return false;
}

/* Offsets of 16-bit fields in struct gpu_metrics_vX_Y of the kernel's kgd_pp_interface.h. */
static const struct layout {
    unsigned format, content, size;
    unsigned average_umc_activity, current_uclk, average_uclk_frequency;
} layouts[] = {
    /* 1.3 has an average too, but some cards give twice the clock there. */
    {1, 3, 120, .average_umc_activity = 18, .current_uclk = 58},
    {2, 1, 120, .current_uclk = 80, .average_uclk_frequency = 68},
    {2, 2, 128, .current_uclk = 80, .average_uclk_frequency = 68},
    {3, 0, 264, .average_uclk_frequency = 186},
};

static unsigned read_u16(const unsigned char *bytes)
{
    return bytes[0] | (unsigned)bytes[1] << 8;
}

static struct value field(const unsigned char *blob, unsigned offset, unsigned low, unsigned high)
{
    unsigned raw = read_u16(blob + offset);
    return offset && raw >= low && raw <= high ? measured(raw) : absent(ABSENT_UNSUPPORTED);
}

struct amd_metrics amd_metrics_decode(const unsigned char *blob, size_t length)
{
    for (const struct layout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++) {
        if (length < layout->size || read_u16(blob) != layout->size || blob[2] != layout->format ||
            blob[3] != layout->content)
            continue;
        /* A clock that the firmware did not fill in is all ones on some chips and 0 on others. */
        return (struct amd_metrics){
            field(blob, layout->average_umc_activity, 0, 100),
            field(blob, layout->current_uclk, 1, UINT16_MAX - 1),
            field(blob, layout->average_uclk_frequency, 1, UINT16_MAX - 1),
        };
    }
    return (struct amd_metrics){0};
}
