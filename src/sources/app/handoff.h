/*
 * The socket on which the programs under `run` hand over their probe memory. Once it is mapped
 * here, it outlives the program, however that ends.
 */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "sources/app/probe_region.h"

struct handoff;

/* Starts no thread, so that the command can still be forked. */
struct handoff *handoff_open(struct error *error);

/* The value that GPUWHY_SOCKET must have in the command's environment. */
const char *handoff_invitation(const struct handoff *handoff);

/* Accepts on a thread: the kernel holds only so many descriptors in flight. */
bool handoff_start(struct handoff *handoff, struct error *error);

/*
 * Adds all that has been sent so far. Gives true, and the latest reason, if some could not be used.
 */
bool handoff_take(struct handoff *handoff, region_list *regions, struct error *problem);

void handoff_close(struct handoff *handoff);
