/* Call stacks, interned. A stack is its innermost frame and its caller, which is a stack too. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/idmap.h"
#include "base/text_pool.h"
#include "model/freezes/stacks.h"

enum {
    FUNCTION_NAME_SIZE = 256,
    FILE_NAME_SIZE = 512,
};

/* The files of frames that stand for something without a frame of its own. */
#define STACK_BUILT_IN "[built-in]"
#define STACK_COLLECTOR "[garbage collector]"

struct code_frame {
    const char *function, *file; /* of native code without a line, the file is its ELF file */
    uint64_t name_hash;          /* of those two */
    int line;                    /* or 0 */
    bool is_native;
};

/* Whose code it is. A later one says more to the user. */
enum author {
    AUTHOR_SYSTEM, /* the standard library, libc, the kernel */
    AUTHOR_PACKAGE,
    AUTHOR_USER,
};

/* NULL is a stack that is not known. */
struct stack {
    const struct stack *caller;
    struct code_frame frame;
    uint64_t hash; /* of all its frames, and so the same in every table */
    enum author author;
};

/* Zeroed is empty. Its stacks never change, and stay where they are until it is freed. */
struct stack_table {
    struct text_pool pool;
    ARRAY(const void *) kept; /* stacks and names */
    struct idmap by_hash;
};

/* It borrows the names. */
struct code_frame code_frame_of(const char *function, const char *file, int line, bool is_native);
uint64_t code_frame_hash(const struct code_frame *frame);

/* NULL past the depth limit, or when memory is short. */
const struct stack *stack_table_push(struct stack_table *table, const struct stack *caller,
                                     const struct code_frame *frame);

/* From the innermost frame out. Of too many, those in the middle are left out. */
const struct stack *stack_table_add(struct stack_table *table, const struct code_frame *frames,
                                    size_t depth);

/* From another table. */
const struct stack *stack_table_copy(struct stack_table *table, const struct stack *stack);

/* Of native frames as model/freezes/stacks.h has them. */
const struct stack *stack_table_add_text(struct stack_table *table, const char *text);

/* Its owner should then start another. */
bool stack_table_is_full(const struct stack_table *table);
void stack_table_free(struct stack_table *table);

/* Lists the stack and its callers, from the outermost in, and gives how many they are. */
size_t stack_unfold(const struct stack *stack, const struct stack *levels[STACK_DEPTH_LIMIT]);

/* The innermost frame of the user's; or else of a package; or else of the system. */
const struct stack *stack_telling_frame(const struct stack *stack);

/* Whether the frames are of one function, at any two lines. */
static inline bool frames_share_function(const struct code_frame *a, const struct code_frame *b)
{
    return a->name_hash == b->name_hash;
}

/* Tells the user's own code from a package's and the system's, by the name of its file. */
enum author author_of(const struct code_frame *frame);
