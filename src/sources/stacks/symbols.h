/* The functions of one file, by address. libdw's own search reads every symbol each time. */
#pragma once

#include <elfutils/libdwfl.h>

#include "base/array.h"

struct symbol {
    uint64_t address, size;
    const char *name;
};

/* Zeroed, until its first use. */
struct symbols {
    ARRAY(struct symbol) sorted;
    bool is_read;
};

/*
 * NULL if no function is known to be there. It lasts as long as the module. With `is_frugal`, a
 * file that is stripped, or has a huge table as PyTorch's have, gives only what it exports.
 */
const char *symbols_find(struct symbols *symbols, Dwfl_Module *module, uint64_t address,
                         bool is_frugal);
