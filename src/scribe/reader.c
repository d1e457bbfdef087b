#include "scribe/reader.h"

enum {
    /* Its thread may only have been preempted; but one that was killed must not block the rest. */
    SCRIBE_WAIT_LIMIT = 8,
    SCRIBE_WAIT_LIMIT_NS = 200000000,
    SCRIBE_TEXT_COUNT = 5
};

/* A copy of one, with NUL bytes enough after it to end every text. */
struct scribe_record {
    uint64_t ticket;
    int64_t time_ns;
    int tid, kind;
    size_t length;
    char payload[GPUWHY_IMPL_PAYLOAD_LIMIT + GPUWHY_IMPL_MORE_BYTES +
                 sizeof(struct gpuwhy_impl_launch)];
};

static inline const struct gpuwhy_impl_slot *scribe_slot(const struct scribe_reader *reader,
                                                         uint64_t ticket)
{
    return (const struct gpuwhy_impl_slot *)(const void *)(reader->ring + 1) +
           ((uint32_t)ticket & (reader->slot_count - 1));
}

static inline uint32_t scribe_backlog(const struct scribe_reader *reader)
{
    return (uint32_t)(GPUWHY_IMPL_ACQUIRE(reader->ring->head) - reader->next);
}

/* Far from the ends of the type, so that sums and differences cannot overflow. */
static inline int64_t scribe_time(uint64_t time_ns)
{
    return (int64_t)(time_ns & UINT64_MAX >> 3);
}

SCRIBE_API bool scribe_reader_begin(struct scribe_reader *reader, const void *memory, size_t size)
{
    reader->ring = (const struct gpuwhy_impl_ring *)memory;
    if (size < sizeof *reader->ring)
        return false;
    uint32_t count = reader->slot_count = GPUWHY_IMPL_GET(reader->ring->slot_count);
    reader->next = GPUWHY_IMPL_ONE_RECORD;
    return count >= 128 && count <= 1U << 20 && (count & (count - 1)) == 0 &&
           count <= (size - sizeof *reader->ring) / sizeof(struct gpuwhy_impl_slot);
}

SCRIBE_API void scribe_reader_skip(struct scribe_reader *reader)
{
    reader->next = GPUWHY_IMPL_ACQUIRE(reader->ring->head);
}

SCRIBE_API struct scribe_event scribe_reader_event(const struct scribe_reader *reader,
                                                   enum scribe_kind kind, int64_t time_ns)
{
    struct scribe_event event = {kind,    reader->pid, 0,           0,  0,  time_ns,
                                 time_ns, 0,           reader->app, "", "", NULL};
    return event;
}

static inline void scribe_visit_scope(const struct scribe_reader *reader, enum scribe_kind kind,
                                      const struct scribe_open_scope *scope, int64_t time_ns)
{
    struct scribe_event event =
        scribe_reader_event(reader, kind, time_ns > scope->start_ns ? time_ns : scope->start_ns);
    event.tid = scope->tid;
    event.depth = scope->depth;
    event.id = scope->id;
    event.start_ns = scope->start_ns;
    event.name = scope->name;
    event.tag = scope->name + strlen(scope->name) + 1;
    reader->visit(&event, reader->context);
}

SCRIBE_API void scribe_reader_visit_open(const struct scribe_reader *reader, enum scribe_kind kind,
                                         int64_t now_ns)
{
    for (size_t i = 0; i < reader->open_count; i++) {
        const struct scribe_open_scope *scope =
            &reader->open[kind == SCRIBE_UNFINISHED ? reader->open_count - 1 - i : i];
        if (kind != SCRIBE_SAMPLE || scope->start_ns <= now_ns)
            scribe_visit_scope(reader, kind, scope, kind == SCRIBE_BEGIN ? 0 : now_ns);
    }
}

static inline void scribe_lose(struct scribe_reader *reader, uint64_t events)
{
    reader->lost += events;
    reader->has_lost = reader->has_lost || events > 0;
}

static inline bool scribe_make_room(struct scribe_reader *reader)
{
    if (reader->open_count < reader->open_room)
        return true;
    size_t room = reader->open_room ? 2 * reader->open_room : 16;
    void *grown =
        room <= SCRIBE_OPEN_LIMIT ? realloc(reader->open, room * sizeof *reader->open) : NULL;
    if (!grown)
        return false;
    reader->open = (struct scribe_open_scope *)grown;
    reader->open_room = room;
    return true;
}

static inline void scribe_take_begin(struct scribe_reader *reader,
                                     const struct scribe_record *record)
{
    char *name = scribe_make_room(reader) ? (char *)malloc(record->length + 2) : NULL;
    if (!name) {
        scribe_lose(reader, 1);
        return;
    }
    memcpy(name, record->payload, record->length + 2);
    /* The record's number, so every reader of the ring gives the same. This one does not wrap. */
    reader->last_id += (uint32_t)(record->ticket / GPUWHY_IMPL_ONE_RECORD - reader->last_id);
    struct scribe_open_scope scope = {
        record->ticket, reader->last_id, record->time_ns, record->tid, 0, name};
    for (size_t i = 0; i < reader->open_count; i++)
        scope.depth += reader->open[i].tid == record->tid;
    reader->open[reader->open_count++] = scope;
    scribe_visit_scope(reader, SCRIBE_BEGIN, &scope, scope.start_ns);
}

static inline void scribe_take_end(struct scribe_reader *reader, const struct scribe_record *record)
{
    uint64_t ticket;
    memcpy(&ticket, record->payload, sizeof ticket);
    size_t after = reader->open_count;
    while (after > 0 && reader->open[after - 1].ticket != ticket)
        after--;
    /* Unless its beginning was lost, it began before the logs did. */
    if (after == 0) {
        scribe_lose(reader, reader->has_lost);
        return;
    }
    struct scribe_open_scope *scope = &reader->open[after - 1];
    scribe_visit_scope(reader, SCRIBE_END, scope, record->time_ns);
    free(scope->name);
    memmove(scope, scope + 1, (reader->open_count-- - after) * sizeof *scope);
}

static inline const char *scribe_next_text(const char **cursor)
{
    const char *text = *cursor;
    *cursor += strlen(text) + 1;
    return text;
}

static inline void scribe_take_kernel(const struct scribe_reader *reader,
                                      const struct scribe_record *record)
{
    struct gpuwhy_impl_launch launch;
    if (record->length < sizeof launch)
        return;
    memcpy(&launch, record->payload, sizeof launch);
    const char *texts = record->payload + sizeof launch;
    gpuwhy_kernel kernel = gpuwhy_unknown_kernel();
    struct scribe_event event = scribe_reader_event(reader, SCRIBE_KERNEL, record->time_ns);
    event.name = scribe_next_text(&texts);
    event.tag = scribe_next_text(&texts);
    kernel.error = scribe_next_text(&texts);
    snprintf(kernel.device.name, sizeof kernel.device.name, "%.95s", scribe_next_text(&texts));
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
    if (scribe_time(launch.start_ns) < event.time_ns)
        event.start_ns = scribe_time(launch.start_ns);
    event.tid = record->tid;
    event.kernel = &kernel;
    reader->visit(&event, reader->context);
}

static inline void scribe_take(struct scribe_reader *reader, const struct scribe_record *record)
{
    struct scribe_event event = scribe_reader_event(reader, SCRIBE_SHUTDOWN, record->time_ns);
    if (record->kind == GPUWHY_IMPL_BEGIN) {
        scribe_take_begin(reader, record);
    } else if (record->kind == GPUWHY_IMPL_END && record->length >= sizeof record->ticket) {
        scribe_take_end(reader, record);
    } else if (record->kind == GPUWHY_IMPL_KERNEL) {
        scribe_take_kernel(reader, record);
    } else if (record->kind == GPUWHY_IMPL_INIT && record->length >= sizeof event.amount) {
        const char *texts = record->payload + sizeof event.amount;
        memcpy(&event.amount, record->payload, sizeof event.amount);
        snprintf(reader->app, sizeof reader->app, "%.255s", scribe_next_text(&texts));
        event.kind = SCRIBE_INIT;
        event.name = texts;
        reader->visit(&event, reader->context);
    } else if (record->kind == GPUWHY_IMPL_SHUTDOWN) {
        reader->visit(&event, reader->context);
    }
}

/* Gives its slots; or 0 if it is not written yet, or was overwritten before the copy was done. */
static inline uint32_t scribe_copy_next(const struct scribe_reader *reader,
                                        struct scribe_record *record)
{
    const struct gpuwhy_impl_slot *first = scribe_slot(reader, reader->next);
    if (GPUWHY_IMPL_ACQUIRE(first->ticket) != reader->next)
        return 0;
    record->ticket = reader->next;
    record->time_ns = scribe_time(GPUWHY_IMPL_GET(first->time_ns));
    record->tid = (int)(GPUWHY_IMPL_GET(first->tid) & INT32_MAX);
    record->kind = GPUWHY_IMPL_GET(first->kind);
    record->length = GPUWHY_IMPL_GET(first->length);
    if (record->length > GPUWHY_IMPL_PAYLOAD_LIMIT)
        return 0;
    uint32_t slots = gpuwhy_impl_slots_for(record->length);
    gpuwhy_impl_copy(record->payload, first->payload, GPUWHY_IMPL_FIRST_BYTES);
    for (size_t i = 1; i < slots; i++)
        gpuwhy_impl_copy(record->payload + GPUWHY_IMPL_FIRST_BYTES +
                             (i - 1) * GPUWHY_IMPL_MORE_BYTES,
                         (const char *)scribe_slot(reader, reader->next + i) + sizeof first->ticket,
                         GPUWHY_IMPL_MORE_BYTES);
    memset(record->payload + record->length, 0, SCRIBE_TEXT_COUNT);
    GPUWHY_IMPL_FENCE();
    /* A thread that slept through a whole lap can write into any one of them. */
    for (uint32_t i = 0; i < slots; i++)
        if (GPUWHY_IMPL_GET(scribe_slot(reader, reader->next + i)->ticket) != reader->next)
            return 0;
    return slots;
}

/*
 * Goes on at the next record that is whole, and not about to be overwritten. Gives the slots seen.
 */
static inline uint32_t scribe_catch_up(struct scribe_reader *reader, int64_t now_ns)
{
    uint64_t head = GPUWHY_IMPL_ACQUIRE(reader->ring->head);
    uint32_t backlog = (uint32_t)(head - reader->next);
    uint32_t first = backlog > reader->slot_count ? backlog - reader->slot_count / 4 * 3 : 1;
    uint64_t found = head;
    uint32_t ahead = first;
    for (; ahead < backlog && found == head; ahead++) {
        uint64_t ticket = GPUWHY_IMPL_ACQUIRE(scribe_slot(reader, reader->next + ahead)->ticket);
        if (ticket && (uint32_t)(ticket - reader->next) == ahead &&
            ticket - reader->next < head - reader->next)
            found = ticket;
    }
    scribe_lose(reader, (found - reader->next) / GPUWHY_IMPL_ONE_RECORD);
    reader->next = found;
    while (reader->forgets_on_loss && reader->open_count > 0) {
        const struct scribe_open_scope *scope = &reader->open[--reader->open_count];
        scribe_visit_scope(reader, SCRIBE_END, scope, now_ns);
        free(scope->name);
    }
    return ahead - first + 1;
}

/* Drains may follow each other at once, and one may follow a time in which all threads stood. */
static inline bool scribe_has_waited_enough(struct scribe_reader *reader, int64_t now_ns)
{
    if (reader->waits == 0)
        reader->first_wait_ns = now_ns;
    reader->waits += reader->waits <= SCRIBE_WAIT_LIMIT;
    return reader->waits > SCRIBE_WAIT_LIMIT &&
           now_ns - reader->first_wait_ns >= SCRIBE_WAIT_LIMIT_NS;
}

SCRIBE_API uint32_t scribe_reader_drain(struct scribe_reader *reader, int64_t now_ns, bool is_last)
{
    struct scribe_record record;
    uint32_t backlog = scribe_backlog(reader);
    uint32_t start = (uint32_t)reader->next;
    /* Writers that are faster than the reader, or hostile, must not keep it here. */
    for (uint32_t work = 0;
         (uint32_t)reader->next - start < backlog && work < 2 * reader->slot_count;) {
        uint32_t slots = scribe_copy_next(reader, &record);
        if (slots > 0) {
            scribe_take(reader, &record);
            reader->next += GPUWHY_IMPL_ONE_RECORD + slots;
            work += slots;
        } else if (is_last || scribe_backlog(reader) > reader->slot_count ||
                   scribe_has_waited_enough(reader, now_ns)) {
            work += scribe_catch_up(reader, now_ns);
        } else {
            break;
        }
        reader->waits = 0;
    }
    if (reader->lost > 0) {
        struct scribe_event event = scribe_reader_event(reader, SCRIBE_OVERFLOW, now_ns);
        event.amount = reader->lost;
        reader->lost = 0;
        reader->visit(&event, reader->context);
    }
    return (uint32_t)reader->next - start;
}

SCRIBE_API void scribe_reader_free(struct scribe_reader *reader)
{
    while (reader->open_count > 0)
        free(reader->open[--reader->open_count].name);
    free(reader->open);
    reader->open = NULL;
    reader->open_room = 0;
}
