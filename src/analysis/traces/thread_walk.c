#include "analysis/traces/thread_walk.h"

enum {
    NESTING_LIMIT = 1024,
    OPEN_SPAN_LIMIT = 1 << 17,
    TIME_LIMIT = 1 << 17,
};

bool thread_walk_begin(struct thread_walk *walk, size_t thread_count)
{
    walk->threads = calloc(thread_count + 1, sizeof *walk->threads);
    walk->thread_count = walk->threads ? thread_count : 0;
    return walk->threads != NULL;
}

/* Most spans hold no gap, so a path is looked up only when it is needed. */
static path_id path_of(struct thread_walk *walk, struct walked_thread *thread)
{
    struct open_span *spans = thread->spans.items;
    for (size_t i = thread->known_paths; i < thread->spans.count; i++)
        spans[i].path = call_paths_enter(&walk->paths, i ? spans[i - 1].path : 0, spans[i].name);
    thread->known_paths = thread->spans.count;
    return thread->spans.count ? spans[thread->spans.count - 1].path : 0;
}

static void count_time(struct thread_walk *walk, uint16_t thread, path_id path, int64_t from_ns,
                       int64_t until_ns, bool is_lost)
{
    from_ns = MAX(from_ns, walk->from_ns);
    until_ns = MIN(until_ns, walk->until_ns);
    if (from_ns >= until_ns)
        return;
    uint64_t key = (uint64_t)thread << 32 | path;
    if (walk->times.count >= TIME_LIMIT && !idmap_has(&walk->time_by_path, key))
        key -= path, path = 0;
    if (!idmap_has(&walk->time_by_path, key) &&
        ARRAY_ADD(&walk->times, (struct path_time){thread, .path = path}))
        idmap_put(&walk->time_by_path, key, walk->times.count - 1);
    size_t position = idmap_get(&walk->time_by_path, key);
    if (position < walk->times.count)
        *(is_lost ? &walk->times.items[position].lost_ns : &walk->times.items[position].ns) +=
            (double)(until_ns - from_ns);
}

void thread_walk_count_loss(struct thread_walk *walk, uint16_t thread, path_id path,
                            int64_t from_ns, int64_t until_ns)
{
    if (walk->keeps_times)
        count_time(walk, thread, path, from_ns, until_ns, true);
}

static void pass_time(struct thread_walk *walk, struct walked_thread *thread, int64_t now_ns)
{
    if (walk->keeps_times && thread->spans.count > 0)
        count_time(walk, (uint16_t)(thread - walk->threads), path_of(walk, thread),
                   thread->since_ns, now_ns, false);
    thread->since_ns = now_ns;
}

static int64_t next_end_ns(const struct walked_thread *thread, size_t count)
{
    return count ? thread->spans.items[count - 1].earliest_end_ns : INT64_MAX;
}

static void leave_spans(struct thread_walk *walk, struct walked_thread *thread, int64_t now_ns)
{
    for (int64_t end_ns;
         thread->spans.count && (end_ns = next_end_ns(thread, thread->spans.count)) <= now_ns;) {
        struct open_span *spans = thread->spans.items;
        size_t ended = thread->spans.count - 1;
        while (spans[ended].end_ns != end_ns)
            ended--;
        pass_time(walk, thread, end_ns);
        thread->known_paths = MIN(thread->known_paths, ended);
        thread->spans.count--;
        walk->open_spans--;
        for (size_t i = ended; i < thread->spans.count; i++) {
            spans[i] = spans[i + 1];
            spans[i].earliest_end_ns = MIN(spans[i].end_ns, next_end_ns(thread, i));
        }
    }
}

void thread_walk_enter(struct thread_walk *walk, const struct trace_span *span)
{
    struct walked_thread *thread = &walk->threads[span->row];
    leave_spans(walk, thread, span->start_ns);
    pass_time(walk, thread, span->start_ns);
    struct open_span open = {
        span->end_ns, MIN(span->end_ns, next_end_ns(thread, thread->spans.count)), span->name, 0};
    walk->open_spans += thread->spans.count < NESTING_LIMIT && walk->open_spans < OPEN_SPAN_LIMIT &&
                        ARRAY_ADD(&thread->spans, open);
}

path_id thread_walk_path(struct thread_walk *walk, uint16_t thread, int64_t now_ns,
                         int64_t *until_ns)
{
    if (thread >= walk->thread_count)
        return 0;
    struct walked_thread *walked = &walk->threads[thread];
    leave_spans(walk, walked, now_ns);
    *until_ns = MIN(*until_ns, next_end_ns(walked, walked->spans.count));
    return path_of(walk, walked);
}

void thread_walk_free(struct thread_walk *walk)
{
    for (size_t i = 0; i < walk->thread_count; i++)
        ARRAY_FREE(&walk->threads[i].spans);
    free(walk->threads);
    ARRAY_FREE(&walk->times);
    idmap_free(&walk->time_by_path);
    call_paths_free(&walk->paths);
}
