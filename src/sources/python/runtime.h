/*
 * Finds CPython in a process: in its executable or in libpython, with or without debugging symbols.
 */
#pragma once

#include "sources/python/layout.h"

enum python_presence {
    PYTHON_ABSENT, /* or not started yet */
    PYTHON_FOUND,
    PYTHON_UNKNOWN_VERSION,
};

struct python_runtime {
    enum python_presence presence;
    char version[24];  /* of one that is not known */
    bool is_program;   /* python itself, and not another program that has it built in */
    bool is_ruled_out; /* none of its code is an interpreter, started or not */
    uint64_t address;
    uint64_t code_start, code_end; /* of the interpreter's own machine code */
    struct python_layout layout;
};

/* It reads files, and so may block. */
struct python_runtime python_runtime_find(const char *procfs, int pid);
