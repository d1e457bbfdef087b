/* `gpuwhy report`: one page that needs nothing else. Its text is all there without a script. */
#pragma once

#include <stdbool.h>

#include "analysis/timeline.h"
#include "views/words.h"

void report_html(struct buffer *out, const struct account *account,
                 const struct timeline *timeline);
bool report_has_charts(void);
