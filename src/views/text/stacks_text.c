#include "views/text/stacks_text.h"

#include "base/text.h"
#include "base/translate.h"
#include "views/freeze_words.h"
#include "views/terminal.h"
#include "views/words.h"

typedef void stack_namer(struct buffer *name, const struct counted_stack *stack);

static void name_thread(struct buffer *name, const struct counted_stack *stack)
{
    words_thread(name, &stack->who);
}

static void name_library(struct buffer *name, const struct counted_stack *stack)
{
    const char *frames = stack->frames;
    struct stack_frame frame;
    if (stack_next_frame(&frames, &frame))
        buffer_bytes(name, frame.file, frame.file_length);
}

static void name_user_frame(struct buffer *name, const struct counted_stack *stack)
{
    const char *frames = stack->frames;
    for (struct stack_frame frame; !name->length && stack_next_frame(&frames, &frame);)
        if (!text_starts_with(frame.file, STACK_KERNEL))
            freeze_words_frame(name, &frame, true);
}

static void name_folded(struct buffer *name, const struct counted_stack *stack)
{
    struct stack_frame frames[STACK_DEPTH_LIMIT + 1];
    struct buffer function = {0};
    size_t depth = stack_split(stack->frames, frames);
    text_append_clean(name, stack->who.name, '_', ";");
    while (depth-- > 0) {
        buffer_clear(&function);
        freeze_words_frame(&function, &frames[depth], false);
        buffer_char(name, ';');
        text_append_clean(name, buffer_string(&function), '_', ";");
    }
    buffer_free(&function);
}

static struct stack_tally group(const struct stack_tally *samples, stack_namer *namer)
{
    struct stack_tally groups = {0};
    struct buffer name = {0};
    ARRAY_EACH (stack, &samples->stacks) {
        buffer_clear(&name);
        namer(&name, stack);
        stack_tally_add(&groups, &(struct thread_id){0},
                        name.length ? buffer_string(&name) : "[unknown]", stack->count);
    }
    buffer_free(&name);
    stack_tally_sort(&groups);
    return groups;
}

void stacks_text_rows(struct buffer *out, const struct stack_tally *groups, bool counts_us,
                      size_t top)
{
    for (size_t i = 0; i < MIN(groups->stacks.count, top); i++) {
        const struct counted_stack *one = &groups->stacks.items[i];
        if (counts_us && groups->total < 1000000)
            buffer_format(out, "%7.2f ms", (double)one->count / 1e3);
        else if (counts_us)
            buffer_format(out, "%8.2f s", (double)one->count / 1e6);
        else
            buffer_format(out, "%8llu", (unsigned long long)one->count);
        buffer_format(out, " %5.1f%%  ", 100.0 * (double)one->count / (double)groups->total);
        terminal_text(out, one->frames);
        buffer_char(out, '\n');
    }
    if (groups->stacks.count > top) {
        buffer_format(out, "%*s", counts_us ? 19 : 17, "");
        buffer_format(out, _("and %zu more"), groups->stacks.count - top);
        buffer_char(out, '\n');
    }
}

static void append_groups(struct buffer *out, const char *title, const struct stack_tally *samples,
                          stack_namer *namer, size_t top)
{
    struct stack_tally groups = group(samples, namer);
    buffer_format(out, "\n%s\n", title);
    stacks_text_rows(out, &groups, false, top);
    stack_tally_free(&groups);
}

void stacks_text(struct buffer *out, const struct stack_tally *samples, size_t top)
{
    buffer_format(out, "%s: %llu\n", _("samples"), (unsigned long long)samples->total);
    append_groups(out, _("by thread:"), samples, name_thread, top);
    append_groups(out, _("by library:"), samples, name_library, top);
    append_groups(out, _("by first frame outside the kernel:"), samples, name_user_frame, top);
}

void stacks_folded(struct buffer *out, const struct stack_tally *samples)
{
    struct stack_tally groups = group(samples, name_folded);
    ARRAY_EACH (one, &groups.stacks)
        buffer_format(out, "%s %llu\n", one->frames, (unsigned long long)one->count);
    stack_tally_free(&groups);
}
