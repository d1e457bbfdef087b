/* From a copy of a thread's registers and stack to its frames, without frame pointers. */
#pragma once

#include "model/freezes/stacks.h"
#include "sources/stacks/address_space.h"

enum {
    DWARF_REGISTER_LIMIT = 33,
    COPIED_PAGE = 4096,
};

struct stack_copy {
    bool is_32_bit;
    uint64_t instruction;
    uint64_t registers[DWARF_REGISTER_LIMIT];
    uint64_t known_registers; /* a bit for each */
    uint64_t address;         /* of the first byte */
    const uint8_t *bytes;
    size_t size;    /* of at most 64 pages */
    uint64_t pages; /* a bit for each that could be read */
};

/* The address of an instruction in each frame, from the innermost out. */
struct unwound {
    uint64_t addresses[STACK_DEPTH_LIMIT];
    size_t depth;
    bool is_cut;
};

/* False if the address space cannot be read. */
bool unwind(struct address_space *space, const struct stack_copy *copy, size_t depth_limit,
            struct unwound *unwound);

/* Gives a stack as model/freezes/stacks.h has it, for the caller to free; or NULL. */
char *unwind_to_text(struct address_space *space, const struct stack_copy *copy);
