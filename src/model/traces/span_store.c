#include "model/traces/span_store.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum {
    RUN_SPANS = 1 << 17,
    RUN_LIMIT = 1 << 12,
};

static const char *temporary_folder(void)
{
    return text_or_null(getenv("TMPDIR")) ? getenv("TMPDIR") : "/tmp";
}

static inline int compare_spans(const void *left, const void *right)
{
    const struct trace_span *a = left, *b = right;
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
           : a->end_ns != b->end_ns   ? COMPARE(b->end_ns, a->end_ns)
           : a->kind != b->kind       ? COMPARE(a->kind, b->kind)
                                      : COMPARE(a->correlation, b->correlation);
}

/* The file has no name, so nothing is left behind, however we end. */
static int write_run(struct span_store *store)
{
    char path[PATH_MAX];
    if (store->run_count++ == RUN_LIMIT)
        return EOVERFLOW;
    if (!store->has_file) {
        path_format(path, "%s/gpuwhy-spans-XXXXXX", temporary_folder());
        if ((store->fd = mkstemp(path)) < 0)
            return errno;
        unlink(path);
        store->has_file = true;
    }
    ARRAY_SORT(&store->spans, compare_spans);
    const char *bytes = (const char *)store->spans.items;
    for (size_t left = store->spans.count * sizeof *store->spans.items; left > 0;) {
        ssize_t written = write(store->fd, bytes, left);
        if (written < 0)
            return errno;
        bytes += written;
        left -= (size_t)written;
    }
    store->spans.count = 0;
    return 0;
}

void span_store_add(struct span_store *store, const struct trace_span *span)
{
    if (store->spans.count == RUN_SPANS && !store->failure)
        store->failure = write_run(store);
    if (store->failure)
        return;
    if (store->spans.count < store->spans.capacity ||
        ARRAY_RESERVE(&store->spans, store->spans.count + 1))
        store->spans.items[store->spans.count++] = *span;
    else
        store->failure = ENOMEM;
    store->count++;
}

/* False at the end of the run. */
static bool fill_window(struct span_store *store, struct span_run *run)
{
    size_t count = (size_t)MIN(store->window, run->end_position - run->position),
           size = sizeof *run->start;
    if (count > 0 && pread(store->fd, run->start, count * size, (off_t)(run->position * size)) !=
                         (ssize_t)(count * size))
        store->failure = EIO;
    run->position += count;
    run->next = run->start;
    run->end = run->start + count;
    return count > 0 && !store->failure;
}

static void sift_down(struct span_store *store, size_t parent)
{
    struct span_run *heap = store->heap.items;
    for (size_t child; (child = 2 * parent + 1) < store->heap.count; parent = child) {
        child += child + 1 < store->heap.count &&
                 compare_spans(heap[child + 1].next, heap[child].next) < 0;
        if (compare_spans(heap[parent].next, heap[child].next) <= 0)
            return;
        struct span_run later = heap[parent];
        heap[parent] = heap[child];
        heap[child] = later;
    }
}

void span_store_rewind(struct span_store *store)
{
    if (store->has_file && !store->is_sorted && !store->failure)
        store->failure = write_run(store);
    else if (!store->is_sorted)
        ARRAY_SORT(&store->spans, compare_spans);
    store->is_sorted = true;
    store->heap.count = store->given = 0;
    if (!store->failure && !ARRAY_RESERVE(&store->heap, store->run_count + 1))
        store->failure = ENOMEM;
    if (store->failure || store->count == 0)
        return;
    struct trace_span *spans = store->spans.items;
    if (!store->has_file)
        store->heap.items[store->heap.count++] =
            (struct span_run){spans, spans, spans + store->count, 0, 0};
    store->window = RUN_SPANS / MAX(store->run_count, 16);
    for (uint64_t i = 0; i < store->run_count; i++) {
        struct span_run run = {spans + i * store->window, .position = i * RUN_SPANS,
                               .end_position = MIN((i + 1) * RUN_SPANS, store->count)};
        if (fill_window(store, &run))
            store->heap.items[store->heap.count++] = run;
    }
    for (size_t parent = store->heap.count / 2; parent-- > 0;)
        sift_down(store, parent);
}

void span_store_drop(struct span_store *store)
{
    struct span_run *first = store->heap.items;
    store->given++;
    if (++first->next == first->end && !fill_window(store, first))
        *first = store->heap.items[--store->heap.count];
    sift_down(store, 0);
}

bool span_store_check(const struct span_store *store, struct error *error)
{
    if (store->failure == ENOMEM)
        return error_out_of_memory(error);
    if (store->failure == EOVERFLOW)
        return error_set(error, "the trace has more than %d million events",
                         (int)((int64_t)RUN_SPANS * RUN_LIMIT / 1000000));
    return !store->failure ||
           error_system(error, store->failure,
                        "cannot sort the trace in %s; TMPDIR names another folder",
                        temporary_folder());
}

void span_store_free(struct span_store *store)
{
    if (store->has_file)
        close(store->fd);
    ARRAY_FREE(&store->spans);
    ARRAY_FREE(&store->heap);
    *store = (struct span_store){.failure = store->failure};
}
