#include "model/scopes/scope_events.h"

#include "base/idmap.h"

/* An event mostly repeats the texts of the one before. */
static bool keep(struct text_pool *pool, const char **text, const char *before)
{
    bool is_empty = !**text;
    *text = strcmp(*text, before) == 0 ? before : text_pool_keep(pool, *text);
    return is_empty || **text;
}

static bool keep_kernel(struct text_pool *pool, struct scopelog_event *event)
{
    gpuwhy_kernel kernel = *event->kernel;
    bool is_kept = keep(pool, &kernel.error, "");
    event->kernel = text_pool_copy(pool, &kernel, sizeof kernel);
    return is_kept && event->kernel;
}

bool scope_events_add(struct scope_events *events, const struct scopelog_event *event)
{
    size_t count = events->list.count;
    struct scopelog_event own = *event;
    struct scopelog_event last = count ? events->list.items[count - 1]
                                       : (struct scopelog_event){.app = "", .name = "", .tag = ""};
    bool is_whole = keep(&events->texts, &own.app, last.app);
    is_whole &= keep(&events->texts, &own.name, last.name);
    is_whole &= keep(&events->texts, &own.tag, last.tag);
    is_whole &= !own.kernel || keep_kernel(&events->texts, &own);
    return ((is_whole && count < SCOPE_EVENT_LIMIT) || own.kind == SCOPELOG_OVERFLOW) &&
           ARRAY_ADD(&events->list, own);
}

struct span {
    int64_t duration_ns;
    size_t first, last; /* places in the list */
};

static int compare_spans(const void *left, const void *right)
{
    return COMPARE(((const struct span *)right)->duration_ns,
                   ((const struct span *)left)->duration_ns);
}

void scope_events_thin(struct scope_events *events, size_t count)
{
    if (events->list.count <= count)
        return;
    struct scopelog_event *items = events->list.items;
    struct idmap beginnings = {0};
    ARRAY(struct span) spans = {0};
    for (size_t i = 0; i < events->list.count; i++) {
        uint64_t key = (uint64_t)items[i].pid << 40 ^ items[i].id;
        if (items[i].kind == SCOPELOG_BEGIN)
            idmap_put(&beginnings, key, i);
        size_t first = items[i].kind == SCOPELOG_END ? idmap_get(&beginnings, key) : IDMAP_NONE;
        if (first != IDMAP_NONE || items[i].kernel)
            (void)ARRAY_ADD(
                &spans, ((struct span){items[i].time_ns - items[i].start_ns, MIN(first, i), i}));
    }
    ARRAY_SORT(&spans, compare_spans);
    for (size_t i = count; i < spans.count; i++)
        items[spans.items[i].first].kind = items[spans.items[i].last].kind = SCOPELOG_KIND_COUNT;
    size_t kept = 0;
    ARRAY_EACH (event, &events->list)
        if (event->kind != SCOPELOG_KIND_COUNT)
            items[kept++] = *event;
    events->list.count = kept;
    ARRAY_FREE(&spans);
    idmap_free(&beginnings);
}

void scope_events_clear(struct scope_events *events)
{
    events->list.count = 0;
    text_pool_clear(&events->texts);
}

void scope_events_free(struct scope_events *events)
{
    ARRAY_FREE(&events->list);
    text_pool_free(&events->texts);
}
