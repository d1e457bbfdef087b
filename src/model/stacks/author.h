/* Tells the user's own code from a package's and the system's, by the name of its file. */
#pragma once

#include "model/stacks/stack.h"

enum author author_of(const struct code_frame *frame);
