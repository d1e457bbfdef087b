/* Tries every backend, and every field of every card, for about a second. */
#pragma once

#include "model/checkup.h"
#include "model/roots.h"
#include "sources/gpu/discovery.h"

void gpu_checkup(struct checkup *checkup, const struct roots *roots, bool tries_grbm);
