/* The input says what a program puts in its ring, which bytes it spoils, and when it is read. */
#include "scopelog/lines.h"
#include "scopelog/reader.h"
#include "views_check.h"

#include <json-c/json.h>

enum {
    SLOTS = 128,
    SIZE = sizeof(struct gpuwhy_impl_ring) + SLOTS * sizeof(struct gpuwhy_impl_slot),
};

static void check_line(const struct scopelog_event *event, void *unused)
{
    (void)unused;
    struct scopelog_text line = {0};
    scopelog_write_line(&line, event, 1, &(struct scopelog_text){0});
    struct json_tokener *tokener = json_tokener_new();
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    struct json_object *object = json_tokener_parse_ex(tokener, line.data, (int)line.length);
    if (!object || memchr(line.data, '\n', line.length) != line.data + line.length - 1)
        abort();
    json_object_put(object);
    json_tokener_free(tokener);
    free(line.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct gpuwhy_impl_ring *ring = calloc(1, SIZE);
    if (!ring)
        return 0;
    *ring =
        (struct gpuwhy_impl_ring){.slot_count = SLOTS, .pid = 1, .head = GPUWHY_IMPL_ONE_RECORD};
    struct scopelog_reader reader = {.visit = check_line};
    scopelog_reader_begin(&reader, ring, SIZE);
    for (; size >= 4; data += 4, size -= 4) {
        size_t place = offsetof(struct gpuwhy_impl_ring, head) + (data[1] | data[2] << 8);
        if (data[0] < 160)
            gpuwhy_impl_put(ring, data[0] % 8, data[2], data + 3, MIN(data[1], size - 3), NULL,
                            NULL, 0);
        else if (data[0] < 224 && place < SIZE)
            ((uint8_t *)ring)[place] = data[3];
        else
            scopelog_reader_drain(&reader, 1, data[1] % 2);
    }
    scopelog_reader_drain(&reader, 1, true);
    scopelog_reader_visit_open(&reader, SCOPELOG_UNFINISHED, 1);
    scopelog_reader_free(&reader);
    free(ring);
    return 0;
}
