/* The code that a process has mapped. Its files are held, so they outlast it and its container. */
#pragma once

#include "base/buffer.h"
#include "model/freezes/stacks.h"
#include "sources/stacks/source_lines.h"
#include "sources/stacks/symbols.h"

struct code_file {
    uint64_t start, end;
    uint64_t code_start, code_end; /* of one mapping, by which /proc names the file */
    char *path;
    void *image; /* of the vDSO, which has no file */
    Dwfl_Module *module;
    struct symbols symbols;
    struct source_lines lines;
};

/* Zeroed, with the first three set. */
struct address_space {
    const char *procfs;
    int pid, tid; /* read through that thread, since the first may have ended */
    enum {
        FRUGAL_WITH_NONE,
        FRUGAL_WITH_RUNTIMES,
        FRUGAL_WITH_ALL
    } frugality;                   /* with files' symbols */
    struct buffer maps, code_maps; /* the second has the executable lines of the first */
    ARRAY(struct code_file) files;
    Dwfl *dwfl;    /* another one whenever the code has changed */
    bool is_known; /* to the unwinder */
    int64_t read_ns;
};

/* Once the process has gone, all stays as it was. */
void address_space_refresh(struct address_space *space);

/* For an address that is not known. Made-up code never is, so it is not tried often. */
bool address_space_refresh_if_due(struct address_space *space);

struct code_file *address_space_file(const struct address_space *space, uint64_t address);

struct code_address {
    struct code_file *file; /* or NULL */
    uint64_t offset;        /* as its file has it */
    char symbol[STACK_FRAME_LIMIT];
};

struct code_address address_space_locate(const struct address_space *space, uint64_t address);

/* Where the mapping with that address ends, or 0. */
uint64_t address_space_end_of(struct address_space *space, uint64_t address);

void address_space_close(struct address_space *space);
