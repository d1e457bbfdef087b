/* Names and lines, by the address of a code object and an instruction in it. */
#pragma once

#include "model/stacks/stack.h"
#include "sources/python/objects.h"

struct instruction {
    struct code_frame frame; /* its names last until the cache is trimmed */
    bool is_return;
    const char *built_in; /* the method that it calls, if that is known to wait for a GPU */
};

/* Zeroed is empty. */
struct code_cache {
    ARRAY(struct python_code) codes;
    struct idmap code_by_address;
    ARRAY(struct instruction) instructions;
    struct idmap instruction_by_place;
};

/* Where a frame stands. */
struct frame_position {
    uint64_t code;
    int64_t offset; /* in bytes; negative before its first instruction */
    bool is_innermost;
};

/* False if that is no code object, or has no such instruction. */
bool code_cache_find(struct code_cache *cache, struct python_heap *heap,
                     struct frame_position position, int64_t now_ns,
                     struct instruction *instruction);

/* Empties it if it has grown too large. */
void code_cache_trim(struct code_cache *cache);
void code_cache_free(struct code_cache *cache);
