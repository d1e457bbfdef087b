/* Findings and losses, as docs/explain.schema.json describes them. */
#pragma once

#include "views/words.h"

/* To a ten-thousandth, and null for NaN. */
void json_rounded(struct buffer *out, const char *key, double number);

/* The members `seconds` and `uses`. */
void uses_json(struct buffer *out, const double uses[USE_COUNT], bool is_exact);

/* An imported trace's are exact, and keep their nanoseconds. */
void json_seconds(struct buffer *out, const char *key, double seconds, bool is_exact);

/* The members of an episode's object. */
void finding_json_members(struct buffer *out, const struct finding *finding);

/* An object of `losses`. `account_s` is what its share is of. */
void loss_json(struct buffer *out, const struct explained *explained, const struct loss *loss,
               double account_s);
