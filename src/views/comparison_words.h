/* A comparison in words. Names are in them as they are, for each view to escape. */
#pragma once

#include "analysis/comparing/comparison.h"
#include "views/words.h"

/* Marked with N_. */
extern const char *const difference_groups[GROUP_COUNT];
extern const char *const difference_outcomes[];

/* "12% slower (10 to 14)." */
void words_change(struct buffer *out, const struct comparison *comparison);

/* That, and what it comes from: "9 points: new in tokenize (train.py:17)." */
void words_answer(struct buffer *out, const struct comparison *comparison);

/* Those that are worth telling: none, unless the change is beyond the noise. */
size_t contributions_told(const struct comparison *comparison);
void words_contribution(struct buffer *out, const struct comparison *comparison,
                        const struct contribution *one);

/* What was measured, and what that cannot show. Each paragraph ends with a NUL byte. */
void words_measurement(struct buffer *out, const struct comparison *comparison);

/* "Passed." or "Failed.", and why; or nothing without a threshold. */
void words_gate(struct buffer *out, const struct comparison *comparison);

/* The cells of a row, after its name and its measure. */
enum difference_cell {
    CELL_OF_A,
    CELL_OF_B,
    CELL_OF_CHANGE,
    CELL_OF_NOISE,
    CELL_OF_OUTCOME,
    DIFFERENCE_CELL_COUNT,
};

void words_difference(struct buffer *out, const struct difference *difference,
                      enum difference_cell cell);
