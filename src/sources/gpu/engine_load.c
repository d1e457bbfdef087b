#include "sources/gpu/engine_load.h"

#include <stdio.h>

#include "base/array.h"
#include "base/text.h"

void engine_load_add(struct engine_load *load, const char *name, double percent)
{
    size_t place = 0;
    while (place < load->count && strcmp(load->engines[place].name, name) != 0)
        place++;
    load->is_known = true;
    if (place == ENGINE_LIMIT)
        return;
    load->count = MAX(load->count, place + 1);
    TEXT_COPY(load->engines[place].name, name);
    /* Jobs that overlap on an engine are each charged in full. */
    load->engines[place].percent = MIN(load->engines[place].percent + percent, 100);
}

void engine_load_merge(struct engine_load *load, const struct engine_load *other)
{
    load->is_known |= other->is_known;
    for (size_t i = 0; i < other->count; i++)
        engine_load_add(load, other->engines[i].name, other->engines[i].percent);
}

struct value engine_load_peak(const struct engine_load *load)
{
    double peak = 0;
    for (size_t i = 0; i < load->count; i++)
        peak = MAX(peak, load->engines[i].percent);
    return load->is_known ? measured(peak) : absent(ABSENT_UNSUPPORTED);
}

void engine_load_describe(const struct engine_load *load, char *text, size_t size)
{
    size_t length = 0;
    text[0] = '\0';
    for (size_t i = 0; i < load->count && length + ENGINE_NAME_SIZE + sizeof " :100" <= size; i++)
        if (load->engines[i].percent >= 0.5)
            length +=
                (size_t)snprintf(text + length, size - length, "%s%s:%d", length ? " " : "",
                                 load->engines[i].name, (int)(load->engines[i].percent + 0.5));
}
