#include "model/signals/public_signals.h"

#include "base/redact.h"
#include "base/text.h"

enum {
    NUMBERED_PATH_LIMIT = 4 * SERIES_LIMIT,
};

static bool has_path(const char *text)
{
    return redact_find_path(text) != NULL;
}

/* An engine shows its metrics to everyone itself. Of our own series, only frames name threads. */
static bool is_private(const struct series *series)
{
    if (series->origin == ORIGIN_ENGINE ||
        (series->origin == ORIGIN_MACHINE && series->type != SERIES_PROFILE))
        return false;
    for (size_t i = 0; i < series->tag_count; i++)
        if (has_path(series->tags[i].key) || has_path(series->tags[i].value))
            return true;
    ARRAY_EACH (frame, &series->frames)
        if (has_path(frame->name))
            return true;
    return has_path(series->name);
}

/* A hash would let others confirm a guess. A number is never given twice. */
static size_t number_of(struct signals *real, const char *text)
{
    uint64_t hash = text_hash(TEXT_HASH_SEED, text);
    size_t number = idmap_get(&real->path_numbers, hash);
    if (number != IDMAP_NONE)
        return number;
    if (real->path_numbers.count >= NUMBERED_PATH_LIMIT)
        idmap_clear(&real->path_numbers);
    idmap_put(&real->path_numbers, hash, ++real->last_path_number);
    return real->last_path_number;
}

/* The result may be in `room`. */
static const char *mask(struct signals *real, const char *text, struct buffer *room)
{
    const char *path = redact_find_path(text);
    if (!path)
        return text;
    buffer_clear(room);
    buffer_format(room, "%.*s[path %zu]", (int)(path - text), text, number_of(real, text));
    return buffer_string(room);
}

static struct series *new_with_masked_key(struct signals *real, const struct series *series)
{
    struct buffer name = {0}, tags[TAG_LIMIT][2] = {0};
    struct series_key key = {.name = mask(real, series->name, &name), .type = series->type};
    for (size_t i = 0; i < series->tag_count; i++)
        series_key_tag(&key, mask(real, series->tags[i].key, &tags[i][0]),
                       mask(real, series->tags[i].value, &tags[i][1]));
    struct series *copy = series_new(&key);
    for (size_t i = 0; i < series->tag_count; i++) {
        buffer_free(&tags[i][0]);
        buffer_free(&tags[i][1]);
    }
    buffer_free(&name);
    return copy;
}

static bool copy_values(struct signals *real, struct series *copy, const struct series *series)
{
    struct buffer name = {0};
    copy->origin = series->origin;
    copy->help = series->help;
    copy->updated_ns = series->updated_ns;
    if (series->type == SERIES_HISTOGRAM)
        series_copy_histogram(copy, series);
    copy->has_value = series->has_value;
    copy->is_real = series->is_real;
    copy->value = series->value;
    ARRAY_EACH (frame, &series->frames) {
        size_t position = series_frame(copy, mask(real, frame->name, &name));
        if (position == IDMAP_NONE)
            break;
        struct profile_frame *masked = &copy->frames.items[position];
        *masked =
            (struct profile_frame){masked->name, frame->value, frame->samples, frame->updated_ns};
    }
    buffer_free(&name);
    return copy->frames.count == series->frames.count;
}

static bool mask_series(struct public_signals *view, struct signals *real, struct series **slot)
{
    const struct series *series = *slot;
    *slot = new_with_masked_key(real, series);
    if (*slot && ARRAY_ADD(&view->masked, *slot))
        return copy_values(real, *slot, series);
    free(*slot);
    return false;
}

static bool mask_context(struct public_signals *view, struct signals *real)
{
    struct series *tagged = &(struct series){
        .name = "", .tags = real->context.tags, .tag_count = real->context.tag_count};
    if (!mask_series(view, real, &tagged))
        return false;
    for (size_t i = 0; i < tagged->tag_count; i++)
        series_key_tag(&view->signals.context, tagged->tags[i].key, tagged->tags[i].value);
    return true;
}

bool public_signals_open(struct public_signals *view, struct signals *real)
{
    *view = (struct public_signals){.signals = {.start_epoch_ns = real->start_epoch_ns,
                                                .now_ns = real->now_ns,
                                                .anchor_ns = real->anchor_ns}};
    struct signals *shown = &view->signals;
    for (size_t i = signals_first_warning(real); i < real->warning_count; i++) {
        const struct warning *warning = &real->warnings[i % WARNINGS_KEPT];
        if (!strchr(warning->text.english, '/'))
            shown->warnings[shown->warning_count++] = *warning;
    }
    if (!mask_context(view, real))
        return false;
    ARRAY_COPY(&shown->resources, &real->resources);
    ARRAY_COPY(&shown->series, &real->series);
    ARRAY_EACH (resource, &shown->resources)
        if (strcmp(resource->kind, "process") == 0)
            resource->attributes[0] = (struct tag){0};
    ARRAY_EACH (slot, &shown->series)
        if (is_private(*slot) && !mask_series(view, real, slot))
            return false;
    return shown->series.count == real->series.count;
}

void public_signals_close(struct public_signals *view)
{
    ARRAY_EACH (series, &view->masked)
        series_free(*series);
    ARRAY_FREE(&view->masked);
    ARRAY_FREE(&view->signals.series);
    ARRAY_FREE(&view->signals.resources);
}
