/*
 * The paths of nested spans that a trace's threads were in, each kept once. Their number is
 * bounded.
 */
#pragma once

#include "model/stacks/stack.h"
#include "model/traces/trace_names.h"

/* 0 is the path of a thread that is in nothing. */
typedef uint32_t path_id;

#define NO_NAME UINT32_MAX

/* What a loss is told by. Paths that differ only in a library's frames have the same. */
struct path_place {
    uint32_t operation; /* the outermost operator, or NO_NAME */
    uint32_t call;      /* the outermost, or NO_NAME */
    uint32_t scope;     /* the innermost annotation, or NO_NAME */
    path_id function;   /* that of the innermost frame of the user's, or 0 */
    enum role role;
};

struct call_path {
    path_id parent;
    uint32_t name;
    struct path_place place;
    uint8_t depth;
    bool has_frames;
    const struct stack *stack; /* once it has been asked for */
};

/* Zeroed, with the first set. */
struct call_paths {
    struct trace_names *names;
    ARRAY(struct call_path) list;
    struct idmap by_step;
    struct stack_table stacks;
};

/* The path that a span of that name leads to. Past the limits, that is its parent. */
path_id call_paths_enter(struct call_paths *paths, path_id parent, uint32_t name);

const struct call_path *call_paths_get(const struct call_paths *paths, path_id id);

/* With operators, annotations and calls as frames too. */
const struct stack *call_paths_stack(struct call_paths *paths, path_id id);

uint64_t path_place_key(struct path_place place);
void call_paths_free(struct call_paths *paths);
