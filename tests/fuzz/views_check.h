/* Whatever was read, the documents made of it must be text that a client can take. */
#pragma once

#include "base/text.h"
#include "views/json/signals_json.h"
#include "views/prometheus/prometheus.h"
#include "views/text/signals_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Also frees it. */
static inline void check_text(struct buffer *out)
{
    if (strlen(buffer_string(out)) != out->length)
        abort();
    for (const char *at = buffer_string(out); *at;) {
        uint32_t character = text_next_character(&at);
        if (character != '\n' && !text_is_printable(character))
            abort();
    }
    buffer_free(out);
}

static inline void check_views(const struct signals *signals)
{
    struct buffer out = {0};
    signals_json(&out, signals);
    prometheus_text(&out, signals);
    signals_text(&out, signals, 5);
    check_text(&out);
}
