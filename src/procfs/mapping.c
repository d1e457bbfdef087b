#include "procfs/mapping.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/scan.h"
#include "base/text.h"

/* strtoull alone would skip white space, and so run on into the next line. */
static uint64_t take_address(const char **at)
{
    if (!isxdigit((unsigned char)**at))
        return 0;
    char *rest;
    uint64_t address = strtoull(*at, &rest, 16);
    *at = rest + (*rest == '-');
    return address;
}

struct mapping mapping_of(const char *line)
{
    struct mapping mapping = {.start = take_address(&line)};
    mapping.end = take_address(&line);
    if (strcspn(line, "\n") > 4) {
        mapping.is_code = line[3] == 'x';
        mapping.is_data = text_starts_with(line, " rw") && line[4] == 'p';
        mapping.offset = line[5] == ' ' ? take_address(&(const char *){line + 6}) : 0;
    }
    /* Permissions, offset, device and inode. */
    mapping.path = scan_skip_words(&line, 4) ? line + strspn(line, " ") : "";
    mapping.path_length = strcspn(mapping.path, "\n");
    mapping.is_file = *mapping.path == '/';
    return mapping;
}
