#include "model/signals/signals.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

/* Long enough for a scrape to see the last values of a process that has ended. */
static const int64_t machine_series_life_ns = 60 * NS_PER_S;

void signals_init(struct signals *signals)
{
    *signals = (struct signals){0};
    pthread_mutex_init(&signals->lock, NULL);
}

static void clear_series(struct signals *signals)
{
    ARRAY_EACH (series, &signals->series)
        series_free(*series);
    signals->series.count = 0;
    idmap_clear(&signals->by_identity);
}

void signals_free(struct signals *signals)
{
    clear_series(signals);
    ARRAY_EACH (resource, &signals->resources)
        resource_free(resource);
    ARRAY_FREE(&signals->series);
    ARRAY_FREE(&signals->resources);
    idmap_free(&signals->by_identity);
    idmap_free(&signals->resource_by_identity);
    idmap_free(&signals->path_numbers);
    pthread_mutex_destroy(&signals->lock);
}

/* With the origin in the identity, no source can change another's series under it. */
static uint64_t identity_of(const struct series_key *key, enum series_origin origin)
{
    return series_identity(key) * 11 + origin;
}

struct series *signals_find(const struct signals *signals, const struct series_key *key,
                            enum series_origin origin)
{
    size_t position = idmap_get(&signals->by_identity, identity_of(key, origin));
    struct series *series = position == IDMAP_NONE ? NULL : signals->series.items[position];
    return series && series->type == key->type && series->origin == origin ? series : NULL;
}

struct series *signals_series(struct signals *signals, const struct series_key *key,
                              enum series_origin origin)
{
    struct series *known = signals_find(signals, key, origin);
    if (known)
        return known;
    /* Those without tags are few, and the count of drops is among them. */
    bool is_spared = origin == ORIGIN_MACHINE && key->tag_count == 0;
    bool has_room = (is_spared || signals->series.count < SERIES_LIMIT) &&
                    ARRAY_RESERVE(&signals->series, signals->series.count + 1);
    struct series *series = has_room ? series_new(key) : NULL;
    if (!series) {
        struct error text;
        error_set(&text, "there are more than %d series; further ones are dropped", SERIES_LIMIT);
        if (!signals->has_been_full)
            signals_warn_of_loss(signals, &text);
        signals->has_been_full = true;
        signals->dropped_series++;
        return NULL;
    }
    series->identity = identity_of(key, origin);
    series->origin = origin;
    series->updated_ns = signals->now_ns;
    idmap_put(&signals->by_identity, series->identity, signals->series.count);
    signals->series.items[signals->series.count++] = series;
    return series;
}

struct series *signals_machine_series(struct signals *signals, const struct series_key *key,
                                      const char *help)
{
    struct series *series = signals_series(signals, key, ORIGIN_MACHINE);
    if (series) {
        series->help = help;
        series->updated_ns = signals->now_ns;
    }
    return series;
}

static void set_value(const struct signals *signals, struct series *series, bool is_real,
                      union amount value)
{
    if (!series)
        return;
    /* Bits are compared, so that a NaN which stays one is no change. */
    if (!series->has_value || series->value.whole != value.whole)
        series->updated_ns = signals->now_ns;
    series->has_value = true;
    series->is_real = is_real;
    series->value = value;
}

void signals_set_real(const struct signals *signals, struct series *series, double value)
{
    set_value(signals, series, true, (union amount){.real = value});
}

void signals_set_whole(const struct signals *signals, struct series *series, uint64_t value)
{
    set_value(signals, series, false, (union amount){.whole = value});
}

void signals_set_frame(const struct signals *signals, struct series *profile, size_t position,
                       uint64_t value, uint64_t samples)
{
    struct profile_frame *frame =
        profile && position != IDMAP_NONE ? &profile->frames.items[position] : NULL;
    if (!frame || (frame->value == value && frame->samples == samples))
        return;
    frame->value = value;
    frame->samples = samples;
    frame->updated_ns = profile->updated_ns = signals->now_ns;
}

static void take_series(struct signals *signals, struct series *from)
{
    struct series_key key = {.name = from->name, .type = from->type, .tag_count = from->tag_count};
    memcpy(key.tags, from->tags, from->tag_count * sizeof *from->tags);
    struct series *series = signals_series(signals, &key, from->origin);
    if (!series)
        return;
    series->taken_ns = signals->now_ns;
    if (from->has_value)
        set_value(signals, series, from->is_real, from->value);
    if (series->histogram.count != from->histogram.count)
        series->updated_ns = signals->now_ns;
    struct histogram replaced = series->histogram;
    series->is_real = from->is_real;
    series->histogram = from->histogram;
    from->histogram = replaced;
    ARRAY_EACH (frame, &from->frames)
        signals_set_frame(signals, series, series_frame(series, frame->name), frame->value,
                          frame->samples);
}

void signals_take(struct signals *signals, struct signals *from)
{
    ARRAY_EACH (series, &from->series)
        take_series(signals, *series);
    signals->dropped_series += from->dropped_series;
    from->dropped_series = 0;
    clear_series(from);
}

bool signals_have_probes(const struct signals *signals)
{
    ARRAY_EACH (series, &signals->series)
        if ((*series)->origin != ORIGIN_MACHINE)
            return true;
    return false;
}

void signals_remove(struct signals *signals, series_test *is_unwanted)
{
    size_t kept = 0;
    ARRAY_EACH (slot, &signals->series) {
        if (is_unwanted(*slot, signals))
            series_free(*slot);
        else
            signals->series.items[kept++] = *slot;
    }
    if (kept == signals->series.count)
        return;
    signals->series.count = kept;
    idmap_clear(&signals->by_identity);
    for (size_t i = 0; i < kept; i++)
        idmap_put(&signals->by_identity, signals->series.items[i]->identity, i);
}

void signals_forget_old(struct signals *signals)
{
    size_t ended = 0;
    size_t expired = 0;
    int64_t oldest_ns = signals->now_ns - machine_series_life_ns;
    ARRAY_EACH (series, &signals->series) {
        ended += (*series)->holders == 0;
        expired += (*series)->origin == ORIGIN_MACHINE && (*series)->updated_ns < oldest_ns;
    }
    size_t excess = ended > ENDED_SERIES_LIMIT ? ended - ENDED_SERIES_LIMIT / 2 : 0;
    if (excess == 0 && expired == 0)
        return;

    size_t kept = 0;
    idmap_clear(&signals->by_identity);
    ARRAY_EACH (slot, &signals->series) {
        struct series *series = *slot;
        bool is_expired = series->origin == ORIGIN_MACHINE && series->updated_ns < oldest_ns;
        /* One that changed in this tick has yet to be recorded. */
        bool is_excess = excess > 0 && series->holders == 0 && series->updated_ns < signals->now_ns;
        if (is_expired || is_excess) {
            excess -= is_excess;
            signals->dropped_series += series->origin == ORIGIN_PROBE;
            series_free(series);
        } else {
            idmap_put(&signals->by_identity, series->identity, kept);
            signals->series.items[kept++] = series;
        }
    }
    signals->series.count = kept;
}

void signals_warn(struct signals *signals, const struct error *text)
{
    signals->warnings[signals->warning_count++ % WARNINGS_KEPT] =
        (struct warning){*text, signals->now_ns, false};
}

void signals_warn_of_loss(struct signals *signals, const struct error *text)
{
    signals_warn(signals, text);
    signals->warnings[(signals->warning_count - 1) % WARNINGS_KEPT].is_of_loss = true;
}

const struct series **signals_sorted(const struct signals *signals)
{
    const struct series **sorted = calloc(signals->series.count + 1, sizeof *sorted);
    for (size_t i = 0; sorted && i < signals->series.count; i++)
        sorted[i] = signals->series.items[i];
    if (sorted)
        array_sort(sorted, signals->series.count, sizeof *sorted, series_compare);
    return sorted;
}

/* The part of signals.h that says what the series are of: hosts, processes and devices. */

void resource_free(struct resource *resource)
{
    for (size_t i = 0; i < COUNT_OF(resource->tags); i++) {
        free((void *)resource->tags[i].value);
        free((void *)resource->attributes[i].value);
    }
}

static uint64_t resource_identity(const char *kind, struct tag first)
{
    return text_hash(text_hash(TEXT_HASH_SEED, kind), first.value ? first.value : "");
}

static void forget_old_resources(struct signals *signals)
{
    size_t kept = 0;
    size_t excess = RESOURCE_LIMIT / 2;
    /* Those of the previous tick may be about to be seen again in this one. */
    int64_t latest_ns = 0;
    ARRAY_EACH (resource, &signals->resources)
        if (resource->last_seen_ns < signals->now_ns)
            latest_ns = MAX(latest_ns, resource->last_seen_ns);
    idmap_clear(&signals->resource_by_identity);
    ARRAY_EACH (resource, &signals->resources) {
        if (excess > 0 && resource->last_seen_ns < latest_ns) {
            excess--;
            resource_free(resource);
        } else {
            idmap_put(&signals->resource_by_identity,
                      resource_identity(resource->kind, resource->tags[0]), kept);
            signals->resources.items[kept++] = *resource;
        }
    }
    signals->resources.count = kept;
}

static struct tag copy_tag(struct tag tag)
{
    char *value = tag.key && tag.value ? strdup(tag.value) : NULL;
    return (struct tag){value ? tag.key : NULL, value};
}

struct resource *signals_resource(struct signals *signals, const char *kind, struct tag first,
                                  struct tag second)
{
    uint64_t identity = resource_identity(kind, first);
    size_t position = idmap_get(&signals->resource_by_identity, identity);
    if (position == IDMAP_NONE) {
        if (signals->resources.count == RESOURCE_LIMIT)
            forget_old_resources(signals);
        position = signals->resources.count;
        struct resource *added = position < RESOURCE_LIMIT ? ARRAY_PUSH(&signals->resources) : NULL;
        if (!added)
            return NULL;
        *added = (struct resource){
            kind, {copy_tag(first), copy_tag(second)}, .first_seen_ns = signals->now_ns};
        idmap_put(&signals->resource_by_identity, identity, position);
    }
    signals->resources.items[position].last_seen_ns = signals->now_ns;
    return &signals->resources.items[position];
}

struct resource *signals_process(struct signals *signals, int pid, int root_pid)
{
    char own[16], root[16];
    snprintf(own, sizeof own, "%d", pid);
    snprintf(root, sizeof root, "%d", root_pid);
    return signals_resource(signals, "process", (struct tag){"process.pid", own},
                            (struct tag){"process.root_pid", root});
}

void resource_describe(struct resource *resource, const char *key, const char *value)
{
    for (size_t i = 0; resource && i + 1 < COUNT_OF(resource->attributes); i++) {
        struct tag *attribute = &resource->attributes[i];
        if (attribute->key && strcmp(attribute->key, key) != 0)
            continue;
        if (!attribute->key || strcmp(attribute->value, value) != 0) {
            free((void *)attribute->value);
            *attribute = copy_tag((struct tag){key, value});
        }
        return;
    }
}
