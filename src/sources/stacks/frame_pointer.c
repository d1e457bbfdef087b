#include "sources/stacks/frame_pointer.h"

#include <dwarf.h>

#include "sources/stacks/remote.h"

enum {
    RBP =
        6, /* in DWARF for x86-64. On arm64 the return address is missing too, so nothing helps. */
    DIRECT_CALL = 0xe8,
    LARGEST_STACK = 64 << 20,
};

static bool needs_frame_pointer(const struct address_space *space, uint64_t address)
{
    const struct code_file *file = address_space_file(space, address);
    Dwarf_Addr bias;
    Dwarf_CFI *rules = file && file->module ? dwfl_module_eh_cfi(file->module, &bias) : NULL;
    Dwarf_Frame *frame = NULL;
    Dwarf_Op *operations;
    size_t count;
    bool needs = rules && dwarf_cfi_addrframe(rules, address - bias, &frame) == 0 &&
                 dwarf_frame_cfa(frame, &operations, &count) == 0 && count == 1 &&
                 operations->atom == DW_OP_bregx && operations->number == RBP;
    free(frame);
    return needs;
}

/* Locals hold return addresses that earlier calls left, so the call must be able to lead here. */
static bool may_return_to(const struct address_space *space, uint64_t callee, uint64_t address)
{
    const struct code_file *file = address_space_file(space, address);
    uint8_t code[7];
    int32_t distance;
    if (!file || address < file->code_start + sizeof code || address >= file->code_end ||
        !remote_read(space->tid, address - sizeof code, code, sizeof code))
        return false;
    /* An indirect call is 0xff and a byte with 2 in its middle bits, and has two to seven bytes. */
    for (size_t i = 0; i + 1 < sizeof code && code[2] != DIRECT_CALL; i++)
        if (code[i] == 0xff && (code[i + 1] >> 3 & 7) == 2)
            return true;
    memcpy(&distance, code + 3, sizeof distance);
    struct code_address target = address_space_locate(space, address + (uint64_t)(int64_t)distance);
    struct code_address own = address_space_locate(space, callee);
    /* A call into another file goes through a stub without a name. */
    return code[2] == DIRECT_CALL &&
           (own.file == file ? strcmp(target.symbol, own.symbol) == 0 : !*target.symbol);
}

static uint64_t word_at(const struct stack_copy *copy, size_t offset)
{
    uint64_t word;
    memcpy(&word, copy->bytes + offset, sizeof word);
    return word;
}

void frame_pointer_recover(struct address_space *space, struct stack_copy *copy, size_t depth_limit,
                           struct unwound *unwound)
{
    uint64_t stuck = unwound->addresses[unwound->depth - 1];
    if (!(copy->known_registers >> (RBP + 1) & 1) || unwound->depth == depth_limit ||
        !needs_frame_pointer(space, stuck))
        return;
    unwound->is_cut = true;
    /* Its frame starts above the address by which its callee returns to it. */
    size_t offset = 0;
    while (unwound->depth > 1 && offset + 8 <= copy->size && word_at(copy, offset) != stuck + 1)
        offset += 8;
    /* A frame pointer leads to the caller's, and to the return address beside that. */
    for (; offset + 16 <= copy->size; offset += 8) {
        uint64_t here = copy->address + offset;
        bool may_be_outer = word_at(copy, offset) - here < LARGEST_STACK;
        if (here % 16 != 0 || !may_return_to(space, stuck, word_at(copy, offset + 8)) ||
            (!may_be_outer && needs_frame_pointer(space, word_at(copy, offset + 8) - 1)))
            continue;
        copy->registers[RBP] = here;
        copy->known_registers |= 1 << RBP;
        unwind(space, copy, depth_limit, unwound);
        return;
    }
}
