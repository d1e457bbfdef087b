#include "sources/kernel/freeze/registers.h"

#include <asm/unistd.h>
#include <stdio.h>

#include "base/text.h"

struct call_name {
    int number;
    const char *name;
};

/* All but the counts are positions in struct pt_regs, in words. */
struct layout {
    unsigned words, call, stack, instruction;
    uint8_t arguments[6];
    unsigned dwarf_count;
    uint8_t dwarf[DWARF_REGISTER_LIMIT];
};

/* A row that matches nothing comes first, since the rest may be empty. */
static const struct call_name native_names[] = {
    {-1, ""},
#include <native_calls.inc>
};
static const struct call_name narrow_names[] = {
    {-1, ""},
#include <i386_calls.inc>
};

/* clang-format off */
#if defined(__x86_64__)
enum { R15, R14, R13, R12, BP, BX, R11, R10, R9, R8, AX, CX, DX, SI, DI, CALL, IP, CS, FLAGS, SP, SS };
static const struct layout native = {
    SS + 1, CALL, SP, IP, {DI, SI, DX, R10, R8, R9},
    17, {AX, DX, CX, BX, SI, DI, BP, SP, R8, R9, R10, R11, R12, R13, R14, R15, IP}};
static const struct layout narrow = {
    SS + 1, CALL, SP, IP, {BX, CX, DX, SI, DI, BP}, 9, {AX, CX, DX, BX, SP, BP, SI, DI, IP}};
#define IS_32_BIT(words) (((words)[CS] & 0xffff) == 0x23)
#elif defined(__aarch64__)
/* The result overwrites x0, so the kernel keeps a copy. */
enum { SP = 31, PC, STATE, FIRST_X0, CALL };
static const struct layout native = {
    CALL + 1, CALL, SP, PC, {FIRST_X0, 1, 2, 3, 4, 5},
    32, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24,
         25, 26, 27, 28, 29, 30, SP}};
static const struct layout narrow = {CALL + 1, CALL, SP, PC, {FIRST_X0, 1, 2, 3, 4, 5}, 0, {0}};
#define IS_32_BIT(words) (((words)[STATE] & 0x10) != 0)
#else
static const struct layout native, narrow;
#define IS_32_BIT(words) (!(words))
#endif
/* clang-format on */

bool registers_describe(struct freeze_shared *shared)
{
    shared->register_bytes = 8 * native.words;
    shared->call_offset = 8 * native.call;
    shared->stack_offset = 8 * native.stack;
    return native.words > 0;
}

bool registers_are_32_bit(const struct record *record)
{
    return IS_32_BIT(record->registers);
}

static const struct layout *layout_of(const struct record *record)
{
    return registers_are_32_bit(record) ? &narrow : &native;
}

void registers_name_call(int number, bool is_32_bit, char name[CALL_NAME_SIZE])
{
    const struct call_name *names = is_32_bit ? narrow_names : native_names;
    snprintf(name, CALL_NAME_SIZE, "syscall_%d", number);
    for (size_t i = 0; i < (is_32_bit ? COUNT_OF(narrow_names) : COUNT_OF(native_names)); i++)
        if (names[i].number == MAX(number, -1))
            text_copy(name, CALL_NAME_SIZE, names[i].name);
}

struct system_call registers_call(const struct record *record)
{
    const struct layout *layout = layout_of(record);
    struct system_call call = {(int32_t)record->registers[layout->call], layout == &narrow,
                               .first_argument_offset = 8U * layout->arguments[0]};
    registers_name_call(call.number, call.is_32_bit, call.name);
    for (size_t i = 0; i < COUNT_OF(call.arguments); i++)
        call.arguments[i] =
            record->registers[layout->arguments[i]] & (call.is_32_bit ? UINT32_MAX : UINT64_MAX);
    return call;
}

struct stack_copy registers_stack(const struct record *record)
{
    const struct layout *layout = layout_of(record);
    struct stack_copy copy = {layout == &narrow,
                              record->registers[native.instruction],
                              .known_registers = (UINT64_C(1) << layout->dwarf_count) - 1,
                              .address = record->stack_address,
                              .bytes = record->stack,
                              .size = (size_t)STACK_PAGES * STACK_PAGE,
                              .pages = record->pages};
    for (unsigned i = 0; i < layout->dwarf_count; i++)
        copy.registers[i] = record->registers[layout->dwarf[i]];
    return copy;
}
