/*
 * Which thread feeds the GPU. The driver does not say, so it is the one, of a process on that GPU,
 * that is most likely by its place in the program and whose time best fits the loss.
 */
#pragma once

#include "analysis/attribution/context.h"

/* NULL if no thread of a process on the GPU was recorded. */
const struct profiled_thread *feeder_choose(const struct attribution_context *context);

/* `wanted` is a thread's name or id. */
bool task_is_named(const char *wanted, const struct task *who);
