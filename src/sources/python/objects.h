/* The few kinds of Python object that names are read from. No other value is ever kept. */
#pragma once

#include "base/buffer.h"
#include "sources/python/layout.h"

enum python_type {
    PYTHON_CODE,
    PYTHON_STRING,
    PYTHON_TYPE_COUNT,
};

/* One interpreter's objects. Zeroed, with the first two set. */
struct python_heap {
    int pid;
    struct python_layout layout;
    uint64_t types[PYTHON_TYPE_COUNT]; /* their addresses, once they have been seen */
};

bool python_is_type(struct python_heap *heap, uint64_t type_address, enum python_type type);

/* Where a string's characters are. */
struct python_string {
    uint64_t data;
    size_t length, width;
};

bool python_string_find(struct python_heap *heap, uint64_t address, struct python_string *string);

/* As UTF-8. Of one that is too long for `size`, this is the start. */
bool python_string_read(const struct python_heap *heap, struct python_string string, char *text,
                        size_t size);

/* Both of those. */
bool python_text(struct python_heap *heap, uint64_t address, char *text, size_t size);

/* The address of an attribute in an instance's own dictionary, or 0. */
uint64_t python_attribute(struct python_heap *heap, uint64_t instance, const char *name);
