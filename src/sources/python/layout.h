/* Where CPython keeps what a stack is read from, for each version, on 64-bit Linux. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    OLDEST_PYTHON = 9,        /* the first minor version of Python 3 that is known */
    DEBUG_OFFSETS_WORDS = 96, /* of _Py_DebugOffsets, which starts the runtime from 3.13 on */
};

/* All but the first two are offsets in bytes. A field that a version lacks has 0. */
struct python_layout {
    int minor;
    bool is_free_threaded;
    struct {
        int interpreters, gil_holder;
    } runtime;
    struct {
        int next, threads, collecting;
        int gil, gil_holder; /* a pointer to it, or its field within this */
    } interpreter;
    struct {
        int next, frame, id, native_id; /* in 3.11 and 3.12, `frame` leads to a C frame */
    } thread;
    int cframe_frame, gil_holder;
    struct {
        int previous, code, instruction, locals, bytecode_index;
        int state; /* whether it executes, and from 3.11 on who owns it */
    } frame;
    struct {
        int name, file, names, lines, first_line, bytecode, bytecode_copies;
    } code;
    struct {
        int type, size, bytes_data, tuple_items;
    } object;
    struct {
        int length, state, ascii_data, compact_data;
    } string;
    struct {
        int name, dict_offset, cached_keys;
    } type;
    struct {
        int keys, values, before_instance, values_items;
        int keys_size, keys_kind, keys_count, keys_indices;
    } dict;
};

/* NULL for a version that is not known. */
const struct python_layout *python_layout_of(int minor, bool is_free_threaded);

/*
 * Takes the offsets that an interpreter publishes, since those may move between two releases of
 * one version. False if they are not of a known version, or make no sense.
 */
bool python_layout_published(struct python_layout *layout,
                             const uint64_t words[DEBUG_OFFSETS_WORDS]);

/* As PY_VERSION_HEX, or 0 if the words are not those offsets. */
uint32_t python_published_version(const uint64_t words[DEBUG_OFFSETS_WORDS]);
