/* `gpuwhy report`: one page that needs nothing else. Its text is all there without a script. */
#pragma once

#include <stdbool.h>

#include "analysis/totals/stack_times.h"
#include "analysis/totals/timeline.h"
#include "views/words.h"

enum {
    EPISODES_LISTED = 200
};

/* What the flame graphs are drawn from. */
struct flames {
    const struct stack_times *lost;

    /* Samples from perf, with a window for each of these episodes. */
    episode_picks episodes;
    struct stack_window *windows;
};

void report_html(struct buffer *out, const struct explained *whole,
                 const struct explained *explained, const struct timeline *timeline,
                 const struct flames *flames);
bool report_has_charts(void);
