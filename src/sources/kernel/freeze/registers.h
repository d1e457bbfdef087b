/* A thread's saved registers, as this machine's kernel lays them out. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/freezes/freeze.h"
#include "sources/kernel/bpf/freeze_abi.h"
#include "sources/stacks/unwind.h"

struct system_call {
    int number; /* negative outside one */
    bool is_32_bit;
    char name[CALL_NAME_SIZE];
    uint64_t arguments[6];
    uint32_t first_argument_offset; /* among the registers */
};

/* Tells the programs where they are. False on a processor that is not known. */
bool registers_describe(struct freeze_shared *shared);

bool registers_are_32_bit(const struct record *record);
struct system_call registers_call(const struct record *record);
void registers_name_call(int number, bool is_32_bit, char name[CALL_NAME_SIZE]);

/* It borrows the record's stack. */
struct stack_copy registers_stack(const struct record *record);
