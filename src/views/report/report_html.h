/* `gpuwhy report`: one page that needs nothing else. Its text is all there without a script. */
#pragma once

#include <stdbool.h>

#include "analysis/totals/stack_times.h"
#include "analysis/totals/timeline.h"
#include "views/words.h"

/* Near the start of each. By this policy it can fetch nothing, whatever is in a name. */
#define REPORT_MARK "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"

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
