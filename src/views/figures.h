/* The names and units of what a finding can cite. */
#pragma once

#include "analysis/finding.h"
#include "base/buffer.h"

/* For JSON. It ends in the unit. */
const char *figure_key(int figure);
const char *figure_label(int figure);

/* Without its label: "3% (usually 92%)". */
void words_evidence(struct buffer *out, const struct evidence *evidence);
