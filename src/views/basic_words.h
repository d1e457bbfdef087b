/* Numbers, times and threads, as every view writes them. */
#pragma once

#include "analysis/samples/sample.h"
#include "base/buffer.h"

void words_seconds(struct buffer *out, double seconds);
void words_nanoseconds(struct buffer *out, double ns);

/* With three significant digits, or all of a whole number. */
void words_number(struct buffer *out, double number);

/* A time if it has a unit, and else a number. */
void words_amount(struct buffer *out, double number, double unit_ns);

/* "AssetLoader (tid 812)" */
void words_task(struct buffer *out, const struct task *who);
void words_thread(struct buffer *out, const struct thread_id *who);

/* "812 B" or "1.53 MiB" */
void words_bytes(struct buffer *out, double bytes);
