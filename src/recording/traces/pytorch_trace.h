/* The JSON of PyTorch's profiler, in the spellings from 2021 on. */
#pragma once

#include "model/traces/trace.h"

bool pytorch_trace_read(const char *path, struct trace *trace, struct error *error);
