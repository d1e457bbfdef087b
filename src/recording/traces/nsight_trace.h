/* The SQLite export of Nsight Systems. Its environment and its list of processes are never read. */
#pragma once

#include "model/traces/trace.h"

bool nsight_trace_read(const char *path, struct trace *trace, struct error *error);
