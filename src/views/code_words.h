/* Lines of code and stacks in words. Names are in them as they are, for each view to escape. */
#pragma once

#include "analysis/explanation.h"

/* With a C++ name as the source has it. */
void words_function(struct buffer *out, const struct code_frame *frame);

/* "decode (data.py:41)" */
void words_frame(struct buffer *out, const struct code_frame *frame);

/* ", in decode (data.py:41), decoding"; or nothing. */
void words_code(struct buffer *out, const struct finding *finding);

/* That of its costliest line, or else of its waiter; or NULL. */
const struct stack *finding_stack(const struct finding *finding);

/* A line for each frame, from the innermost out. Long runs of others' frames are cut short. */
void words_stack(struct buffer *out, const struct stack *stack);

/* What to do about that routine, or NULL. It is translated. */
const char *advice_for_code(const struct finding *finding);

/* Whether what kept stacks from us is the reason that something which matters has no line. */
bool stacks_are_missed(const struct explanation *explanation, const struct finding *culprit);

/* A paragraph for each thing that did, with its remedy. Each ends with a NUL byte. */
void words_withheld_stacks(struct buffer *out, const struct explanation *explanation);
