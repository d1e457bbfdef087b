/* The lines of source that an address in one file stands for, through what was inlined there. */
#pragma once

#include <elfutils/libdwfl.h>

#include "base/array.h"
#include "base/idmap.h"

enum {
    INLINE_DEPTH_LIMIT = 6
};

/* Its texts last as long as the module. */
struct source_line {
    const char *function; /* NULL for the one that has the symbol, which comes last */
    const char *file;
    int line;
};

/* Zeroed. */
struct source_lines {
    bool is_asked, has_table;
    ARRAY(struct source_line) found;
    struct idmap first_by_address;
};

/* From the innermost out, and valid until the next call. NULL where there are none. */
const struct source_line *source_lines_at(struct source_lines *lines, Dwfl_Module *module,
                                          uint64_t address);
void source_lines_free(struct source_lines *lines);
