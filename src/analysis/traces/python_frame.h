/* A Python frame as PyTorch's profiler names it: "torch/nn/linear.py(124): forward". */
#pragma once

#include "model/stacks/stack.h"

struct python_frame {
    char function[FUNCTION_NAME_SIZE], file[FILE_NAME_SIZE];
};

/*
 * The frame borrows its names from `names`. The profiler cuts sys.path off each file, so one of a
 * well-known package or of the standard library gets a folder again that says so.
 */
struct code_frame python_frame_parse(const char *text, struct python_frame *names);
