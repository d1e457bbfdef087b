/* A late frame is an episode of its own, explained by the looks that were taken while it lasted. */
#pragma once

#include "analysis/attribution/context.h"

/* `context` has the program, and the steady time as its reference if there is any. */
struct finding late_frame_explain(const struct sample *sample, const struct late_frame *frame,
                                  int gpu, struct attribution_context context);
