#include "views/text/stack_times_text.h"

#include "base/text.h"
#include "base/translate.h"
#include "views/basic_words.h"
#include "views/code_words.h"
#include "views/terminal.h"
#include "views/text/stacks_text.h"

static const char no_stack[] = "[no stack]";

/* Counts are microseconds, so that many small ones add up. */
static void count(struct stack_tally *groups, struct buffer *name, double seconds)
{
    if (seconds >= 1e-6)
        stack_tally_add(groups, &(struct thread_id){0}, buffer_string(name),
                        (uint64_t)MIN(1e6 * seconds, 1e18));
    buffer_clear(name);
}

static void name_line(struct buffer *name, const struct stack_time *time)
{
    if (time->stack)
        words_frame(name, &stack_telling_frame(time->stack)->frame);
    else
        buffer_text(name, no_stack);
    buffer_format(name, "  [%s]", time->who.name);
}

static void name_folded(struct buffer *name, const struct stack_time *time)
{
    const struct stack *levels[STACK_DEPTH_LIMIT];
    struct buffer frame = {0};
    text_append_clean(name, time->who.name, '_', ";");
    for (size_t level = 0, depth = stack_unfold(time->stack, levels); level < MAX(depth, 1);
         level++) {
        buffer_clear(&frame);
        if (depth)
            words_frame(&frame, &levels[level]->frame);
        buffer_char(name, ';');
        text_append_clean(name, depth ? buffer_string(&frame) : no_stack, '_', ";");
    }
    buffer_free(&frame);
}

static struct stack_tally group(const struct stack_times *times, bool by_loss,
                                void (*namer)(struct buffer *, const struct stack_time *))
{
    struct stack_tally groups = {0};
    struct buffer name = {0};
    ARRAY_EACH (time, &times->list) {
        namer(&name, time);
        count(&groups, &name, by_loss ? time->lost_s : time->seconds);
    }
    buffer_text(&name, no_stack);
    count(&groups, &name, by_loss && times->unplaced_s >= 0.001 ? times->unplaced_s : 0);
    buffer_free(&name);
    stack_tally_sort(&groups);
    return groups;
}

void stack_times_table(struct buffer *out, const struct stack_times *times, bool by_loss,
                       size_t top)
{
    struct stack_tally groups = group(times, by_loss, name_line);
    if (groups.total > 0)
        buffer_format(out, "%s%s\n", out->length ? "\n" : "",
                      by_loss ? _("Lines, by the GPU time that they lost:")
                              : _("Lines, by the time that threads spent there:"));
    stacks_text_rows(out, &groups, true, top);
    stack_tally_free(&groups);
}

void stack_times_folded(struct buffer *out, const struct stack_times *times, bool by_loss)
{
    struct stack_tally groups = group(times, by_loss, name_folded);
    uint64_t unit = times->is_exact ? 1 : 1000;
    ARRAY_EACH (one, &groups.stacks)
        if (one->count >= unit / 2)
            buffer_format(out, "%s %llu\n", one->frames,
                          (unsigned long long)((one->count + unit / 2) / unit));
    stack_tally_free(&groups);
}
