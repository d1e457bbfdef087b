/* The band under top's verdict: one bar of where the GPU time went, and the largest losses. */
#pragma once

#include "views/top/canvas.h"

/* The first row is the bar's. With two more, the last has the remedy. */
void draw_account(struct area area, const struct explanation *explanation);
