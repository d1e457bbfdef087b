#include "scopelog/reader.h"

enum {
    /* Its thread may only have been preempted; but one that was killed must not block the rest. */
    SCOPELOG_WAIT_LIMIT = 8,
    SCOPELOG_WAIT_LIMIT_NS = 200000000,
    SCOPELOG_TEXT_COUNT = 5
};

/* A copy of one, with NUL bytes enough after it to end every text. */
struct scopelog_record {
    uint64_t ticket;
    int64_t time_ns;
    int tid, kind;
    size_t length;
    char payload[GPUWHY_IMPL_PAYLOAD_LIMIT + GPUWHY_IMPL_MORE_BYTES +
                 sizeof(struct gpuwhy_impl_launch)];
};

static inline const struct gpuwhy_impl_slot *scopelog_slot(const struct scopelog_reader *reader,
                                                           uint64_t ticket)
{
    return (const struct gpuwhy_impl_slot *)(const void *)(reader->ring + 1) +
           ((uint32_t)ticket & (reader->slot_count - 1));
}

static inline uint32_t scopelog_backlog(const struct scopelog_reader *reader)
{
    return (uint32_t)(GPUWHY_IMPL_ACQUIRE(reader->ring->head) - reader->next);
}

/* Far from the ends of the type, so that sums and differences cannot overflow. */
static inline int64_t scopelog_time(uint64_t time_ns)
{
    return (int64_t)(time_ns & UINT64_MAX >> 3);
}

SCOPELOG_API bool scopelog_reader_begin(struct scopelog_reader *reader, const void *memory,
                                        size_t size)
{
    reader->ring = (const struct gpuwhy_impl_ring *)memory;
    if (size < sizeof *reader->ring)
        return false;
    uint32_t count = reader->slot_count = GPUWHY_IMPL_GET(reader->ring->slot_count);
    reader->next = GPUWHY_IMPL_ONE_RECORD;
    return count >= 128 && count <= 1U << 20 && (count & (count - 1)) == 0 &&
           count <= (size - sizeof *reader->ring) / sizeof(struct gpuwhy_impl_slot);
}

SCOPELOG_API void scopelog_reader_skip(struct scopelog_reader *reader)
{
    reader->next = GPUWHY_IMPL_ACQUIRE(reader->ring->head);
}

SCOPELOG_API struct scopelog_event scopelog_reader_event(const struct scopelog_reader *reader,
                                                         enum scopelog_kind kind, int64_t time_ns)
{
    struct scopelog_event event = {kind,    reader->pid, 0,           0,  0,  time_ns,
                                   time_ns, 0,           reader->app, "", "", NULL};
    return event;
}

static inline void scopelog_visit_scope(const struct scopelog_reader *reader,
                                        enum scopelog_kind kind,
                                        const struct scopelog_open_scope *scope, int64_t time_ns)
{
    struct scopelog_event event =
        scopelog_reader_event(reader, kind, time_ns > scope->start_ns ? time_ns : scope->start_ns);
    event.tid = scope->tid;
    event.depth = scope->depth;
    event.id = scope->id;
    event.start_ns = scope->start_ns;
    event.name = scope->name;
    event.tag = scope->name + strlen(scope->name) + 1;
    reader->visit(&event, reader->context);
}

SCOPELOG_API void scopelog_reader_visit_open(const struct scopelog_reader *reader,
                                             enum scopelog_kind kind, int64_t now_ns)
{
    for (size_t i = 0; i < reader->open_count; i++) {
        const struct scopelog_open_scope *scope =
            &reader->open[kind == SCOPELOG_UNFINISHED ? reader->open_count - 1 - i : i];
        if (kind != SCOPELOG_SAMPLE || scope->start_ns <= now_ns)
            scopelog_visit_scope(reader, kind, scope, kind == SCOPELOG_BEGIN ? 0 : now_ns);
    }
}

static inline void scopelog_lose(struct scopelog_reader *reader, uint64_t events)
{
    reader->lost += events;
    reader->has_lost = reader->has_lost || events > 0;
}

static inline bool scopelog_make_room(struct scopelog_reader *reader)
{
    if (reader->open_count < reader->open_room)
        return true;
    size_t room = reader->open_room ? 2 * reader->open_room : 16;
    void *grown =
        room <= SCOPELOG_OPEN_LIMIT ? realloc(reader->open, room * sizeof *reader->open) : NULL;
    if (!grown)
        return false;
    reader->open = (struct scopelog_open_scope *)grown;
    reader->open_room = room;
    return true;
}

static inline void scopelog_take_begin(struct scopelog_reader *reader,
                                       const struct scopelog_record *record)
{
    char *name = scopelog_make_room(reader) ? (char *)malloc(record->length + 2) : NULL;
    if (!name) {
        scopelog_lose(reader, 1);
        return;
    }
    memcpy(name, record->payload, record->length + 2);
    /* The record's number, so every reader of the ring gives the same. This one does not wrap. */
    reader->last_id += (uint32_t)(record->ticket / GPUWHY_IMPL_ONE_RECORD - reader->last_id);
    struct scopelog_open_scope scope = {
        record->ticket, reader->last_id, record->time_ns, record->tid, 0, name};
    for (size_t i = 0; i < reader->open_count; i++)
        scope.depth += reader->open[i].tid == record->tid;
    reader->open[reader->open_count++] = scope;
    scopelog_visit_scope(reader, SCOPELOG_BEGIN, &scope, scope.start_ns);
}

static inline void scopelog_take_end(struct scopelog_reader *reader,
                                     const struct scopelog_record *record)
{
    uint64_t ticket;
    memcpy(&ticket, record->payload, sizeof ticket);
    size_t after = reader->open_count;
    while (after > 0 && reader->open[after - 1].ticket != ticket)
        after--;
    /* Unless its beginning was lost, it began before the logs did. */
    if (after == 0) {
        scopelog_lose(reader, reader->has_lost);
        return;
    }
    struct scopelog_open_scope *scope = &reader->open[after - 1];
    scopelog_visit_scope(reader, SCOPELOG_END, scope, record->time_ns);
    free(scope->name);
    memmove(scope, scope + 1, (reader->open_count-- - after) * sizeof *scope);
}

static inline const char *scopelog_next_text(const char **cursor)
{
    const char *text = *cursor;
    *cursor += strlen(text) + 1;
    return text;
}

static inline void scopelog_take_kernel(const struct scopelog_reader *reader,
                                        const struct scopelog_record *record)
{
    struct gpuwhy_impl_launch launch;
    if (record->length < sizeof launch)
        return;
    memcpy(&launch, record->payload, sizeof launch);
    const char *texts = record->payload + sizeof launch;
    gpuwhy_kernel kernel = gpuwhy_unknown_kernel();
    struct scopelog_event event = scopelog_reader_event(reader, SCOPELOG_KERNEL, record->time_ns);
    event.name = scopelog_next_text(&texts);
    event.tag = scopelog_next_text(&texts);
    kernel.error = scopelog_next_text(&texts);
    snprintf(kernel.device.name, sizeof kernel.device.name, "%.95s", scopelog_next_text(&texts));
    snprintf(kernel.device.uuid, sizeof kernel.device.uuid, "%.95s", texts);
    memcpy(kernel.grid, launch.grid, sizeof kernel.grid);
    memcpy(kernel.block, launch.block, sizeof kernel.block);
    kernel.dyn_shared_bytes = launch.dyn_shared_bytes;
    kernel.num_regs = launch.num_regs;
    kernel.static_shared_bytes = launch.static_shared_bytes;
    kernel.local_bytes = launch.local_bytes;
    kernel.const_bytes = launch.const_bytes;
    kernel.device.id = launch.device_id;
    kernel.device.pci_bus = launch.pci_bus;
    kernel.device.total_mib = launch.total_mib;
    if (scopelog_time(launch.start_ns) < event.time_ns)
        event.start_ns = scopelog_time(launch.start_ns);
    event.tid = record->tid;
    event.kernel = &kernel;
    reader->visit(&event, reader->context);
}

static inline void scopelog_take(struct scopelog_reader *reader,
                                 const struct scopelog_record *record)
{
    struct scopelog_event event = scopelog_reader_event(reader, SCOPELOG_SHUTDOWN, record->time_ns);
    if (record->kind == GPUWHY_IMPL_BEGIN) {
        scopelog_take_begin(reader, record);
    } else if (record->kind == GPUWHY_IMPL_END && record->length >= sizeof record->ticket) {
        scopelog_take_end(reader, record);
    } else if (record->kind == GPUWHY_IMPL_KERNEL) {
        scopelog_take_kernel(reader, record);
    } else if (record->kind == GPUWHY_IMPL_INIT && record->length >= sizeof event.amount) {
        const char *texts = record->payload + sizeof event.amount;
        memcpy(&event.amount, record->payload, sizeof event.amount);
        snprintf(reader->app, sizeof reader->app, "%.255s", scopelog_next_text(&texts));
        event.kind = SCOPELOG_INIT;
        event.name = texts;
        reader->visit(&event, reader->context);
    } else if (record->kind == GPUWHY_IMPL_SHUTDOWN) {
        reader->visit(&event, reader->context);
    }
}

/* Gives its slots; or 0 if it is not written yet, or was overwritten before the copy was done. */
static inline uint32_t scopelog_copy_next(const struct scopelog_reader *reader,
                                          struct scopelog_record *record)
{
    const struct gpuwhy_impl_slot *first = scopelog_slot(reader, reader->next);
    if (GPUWHY_IMPL_ACQUIRE(first->ticket) != reader->next)
        return 0;
    record->ticket = reader->next;
    record->time_ns = scopelog_time(GPUWHY_IMPL_GET(first->time_ns));
    record->tid = (int)(GPUWHY_IMPL_GET(first->tid) & INT32_MAX);
    record->kind = GPUWHY_IMPL_GET(first->kind);
    record->length = GPUWHY_IMPL_GET(first->length);
    if (record->length > GPUWHY_IMPL_PAYLOAD_LIMIT)
        return 0;
    uint32_t slots = gpuwhy_impl_slots_for(record->length);
    gpuwhy_impl_copy(record->payload, first->payload, GPUWHY_IMPL_FIRST_BYTES);
    for (size_t i = 1; i < slots; i++)
        gpuwhy_impl_copy(
            record->payload + GPUWHY_IMPL_FIRST_BYTES + (i - 1) * GPUWHY_IMPL_MORE_BYTES,
            (const char *)scopelog_slot(reader, reader->next + i) + sizeof first->ticket,
            GPUWHY_IMPL_MORE_BYTES);
    memset(record->payload + record->length, 0, SCOPELOG_TEXT_COUNT);
    GPUWHY_IMPL_FENCE();
    /* A thread that slept through a whole lap can write into any one of them. */
    for (uint32_t i = 0; i < slots; i++)
        if (GPUWHY_IMPL_GET(scopelog_slot(reader, reader->next + i)->ticket) != reader->next)
            return 0;
    return slots;
}

/*
 * Goes on at the next record that is whole, and not about to be overwritten. Gives the slots seen.
 */
static inline uint32_t scopelog_catch_up(struct scopelog_reader *reader, int64_t now_ns)
{
    uint64_t head = GPUWHY_IMPL_ACQUIRE(reader->ring->head);
    uint32_t backlog = (uint32_t)(head - reader->next);
    uint32_t first = backlog > reader->slot_count ? backlog - reader->slot_count / 4 * 3 : 1;
    uint64_t found = head;
    uint32_t ahead = first;
    for (; ahead < backlog && found == head; ahead++) {
        uint64_t ticket = GPUWHY_IMPL_ACQUIRE(scopelog_slot(reader, reader->next + ahead)->ticket);
        if (ticket && (uint32_t)(ticket - reader->next) == ahead &&
            ticket - reader->next < head - reader->next)
            found = ticket;
    }
    scopelog_lose(reader, (found - reader->next) / GPUWHY_IMPL_ONE_RECORD);
    reader->next = found;
    while (reader->forgets_on_loss && reader->open_count > 0) {
        const struct scopelog_open_scope *scope = &reader->open[--reader->open_count];
        scopelog_visit_scope(reader, SCOPELOG_END, scope, now_ns);
        free(scope->name);
    }
    return ahead - first + 1;
}

/* Drains may follow each other at once, and one may follow a time in which all threads stood. */
static inline bool scopelog_has_waited_enough(struct scopelog_reader *reader, int64_t now_ns)
{
    if (reader->waits == 0)
        reader->first_wait_ns = now_ns;
    reader->waits += reader->waits <= SCOPELOG_WAIT_LIMIT;
    return reader->waits > SCOPELOG_WAIT_LIMIT &&
           now_ns - reader->first_wait_ns >= SCOPELOG_WAIT_LIMIT_NS;
}

SCOPELOG_API uint32_t scopelog_reader_drain(struct scopelog_reader *reader, int64_t now_ns,
                                            bool is_last)
{
    struct scopelog_record record;
    uint32_t backlog = scopelog_backlog(reader);
    uint32_t start = (uint32_t)reader->next;
    /* Writers that are faster than the reader, or hostile, must not keep it here. */
    for (uint32_t work = 0;
         (uint32_t)reader->next - start < backlog && work < 2 * reader->slot_count;) {
        uint32_t slots = scopelog_copy_next(reader, &record);
        if (slots > 0) {
            scopelog_take(reader, &record);
            reader->next += GPUWHY_IMPL_ONE_RECORD + slots;
            work += slots;
        } else if (is_last || scopelog_backlog(reader) > reader->slot_count ||
                   scopelog_has_waited_enough(reader, now_ns)) {
            work += scopelog_catch_up(reader, now_ns);
        } else {
            break;
        }
        reader->waits = 0;
    }
    if (reader->lost > 0) {
        struct scopelog_event event = scopelog_reader_event(reader, SCOPELOG_OVERFLOW, now_ns);
        event.amount = reader->lost;
        reader->lost = 0;
        reader->visit(&event, reader->context);
    }
    return (uint32_t)reader->next - start;
}

SCOPELOG_API void scopelog_reader_free(struct scopelog_reader *reader)
{
    while (reader->open_count > 0)
        free(reader->open[--reader->open_count].name);
    free(reader->open);
    reader->open = NULL;
    reader->open_room = 0;
}
