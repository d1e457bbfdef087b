/* The whole screen, as a function of its size, the user's choices and the live state. */
#pragma once

#include "views/top/canvas.h"
#include "views/top/state.h"

void top_draw(struct canvas *canvas, int width, int height, struct top_state *state,
              const struct live_state *live);
