/* Filling the ring, which is all that a scope costs its caller. Part of <gpuwhy/scope.h>. */
#ifndef GPUWHY_DETAIL_RING_H
#define GPUWHY_DETAIL_RING_H

GPUWHY_IMPL_BEGIN_C

#define GPUWHY_IMPL_BLOCK(name, tag, number) GPUWHY_IMPL_BLOCK_NUMBERED(name, tag, number)
#define GPUWHY_IMPL_BLOCK_NUMBERED(name, tag, n)                      \
    for (gpuwhy_scope gpuwhy_impl_scope##n                            \
             GPUWHY_IMPL_ENDS_ITSELF = gpuwhy_scope_begin(name, tag), \
             *gpuwhy_impl_turn##n = &gpuwhy_impl_scope##n;            \
         gpuwhy_impl_turn##n; gpuwhy_scope_end(gpuwhy_impl_turn##n), gpuwhy_impl_turn##n = NULL)

GPUWHY_IMPL_COLD uint64_t gpuwhy_impl_settle(void);

/* NULL while nothing is recorded. */
static inline struct gpuwhy_impl_ring *gpuwhy_impl_open_ring(void)
{
    uint64_t gate = GPUWHY_IMPL_ACQUIRE(gpuwhy_impl_known_scopes()->gate);
    if (!GPUWHY_IMPL_LIKELY(gate))
        gate = gpuwhy_impl_settle();
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): one word is both the switch and the address */
    return gate == GPUWHY_IMPL_SHUT ? NULL : (struct gpuwhy_impl_ring *)(uintptr_t)gate;
}

static inline struct gpuwhy_impl_slot *gpuwhy_impl_slot_at(struct gpuwhy_impl_ring *ring,
                                                           uint64_t ticket)
{
    return (struct gpuwhy_impl_slot *)(void *)(ring + 1) +
           ((uint32_t)ticket & (ring->slot_count - 1));
}

/* 2 MiB, which last a writer's round at over half a million scopes a second. */
#define GPUWHY_IMPL_WARM_SLOTS 32768U

/* The first use of a page costs as much as a hundred scopes, so that is done ahead of them. */
static inline void gpuwhy_impl_warm_ring(struct gpuwhy_impl_ring *ring, uint32_t from, uint32_t to)
{
    for (; from < to && from < ring->slot_count; from += 4096 / sizeof(struct gpuwhy_impl_slot))
        (void)GPUWHY_IMPL_GET(gpuwhy_impl_slot_at(ring, from)->ticket);
}

static inline uint32_t gpuwhy_impl_slots_for(size_t length)
{
    const size_t first_lacks = GPUWHY_IMPL_MORE_BYTES - GPUWHY_IMPL_FIRST_BYTES;
    return (uint32_t)((length + first_lacks - 1) / GPUWHY_IMPL_MORE_BYTES + 1);
}

/* Slots race by design, and readers check afterwards. ThreadSanitizer has to be told so. */
static inline void gpuwhy_impl_copy(void *to, const void *from, size_t length)
{
#ifdef GPUWHY_IMPL_UNDER_TSAN
    for (size_t i = 0; i < length; i++)
        GPUWHY_IMPL_PUT(((char *)to)[i], GPUWHY_IMPL_GET(((const char *)from)[i]));
#else
    memcpy(to, from, length);
#endif
}

/* Takes a record's slots, and gives the first, which then needs its payload and its ticket. */
static inline struct gpuwhy_impl_slot *gpuwhy_impl_claim(struct gpuwhy_impl_ring *ring, int kind,
                                                         uint64_t time_ns, size_t length,
                                                         uint64_t *ticket)
{
    *ticket = GPUWHY_IMPL_ADD(ring->head, GPUWHY_IMPL_ONE_RECORD + gpuwhy_impl_slots_for(length));
    struct gpuwhy_impl_slot *slot = gpuwhy_impl_slot_at(ring, *ticket);
    GPUWHY_IMPL_PUT(slot->ticket, 0);
    GPUWHY_IMPL_FENCE();
    GPUWHY_IMPL_PUT(slot->time_ns, time_ns);
    GPUWHY_IMPL_PUT(slot->tid, gpuwhy_impl_thread_id(ring->pid));
    GPUWHY_IMPL_PUT(slot->kind, (uint16_t)kind);
    GPUWHY_IMPL_PUT(slot->length, (uint16_t)length);
    return slot;
}

/* A record of any length: `size` bytes, and then texts. Gives its ticket. */
GPUWHY_IMPL_COLD uint64_t gpuwhy_impl_put(struct gpuwhy_impl_ring *ring, int kind, uint64_t time_ns,
                                          const void *numbers, size_t size,
                                          const char *const *texts, const size_t *limits,
                                          size_t text_count)
{
    char payload[GPUWHY_IMPL_PAYLOAD_LIMIT];
    memcpy(payload, numbers, size);
    for (size_t i = 0; i < text_count; i++) {
        size_t whole = texts[i] ? strlen(texts[i]) : 0;
        size_t length = whole < limits[i] ? whole : limits[i];
        /* Not in the middle of a character. */
        for (int back = 0; back < 3 && length < whole && (texts[i][length] & 0xc0) == 0x80; back++)
            length--;
        memcpy(payload + size, whole ? texts[i] : "", length);
        payload[size + length] = '\0';
        size += length + 1;
    }
    uint64_t ticket;
    struct gpuwhy_impl_slot *first = gpuwhy_impl_claim(ring, kind, time_ns, size, &ticket);
    size_t done = size < sizeof first->payload ? size : sizeof first->payload;
    gpuwhy_impl_copy(first->payload, payload, done);
    for (uint64_t next = ticket + 1; done < size; next++, done += GPUWHY_IMPL_MORE_BYTES) {
        struct gpuwhy_impl_slot *slot = gpuwhy_impl_slot_at(ring, next);
        size_t room = GPUWHY_IMPL_MORE_BYTES;
        GPUWHY_IMPL_PUT(slot->ticket, 0);
        GPUWHY_IMPL_FENCE();
        gpuwhy_impl_copy((char *)slot + sizeof slot->ticket, payload + done,
                         size - done < room ? size - done : room);
        GPUWHY_IMPL_RELEASE(slot->ticket, ticket);
    }
    GPUWHY_IMPL_RELEASE(first->ticket, ticket);
    return ticket;
}

GPUWHY_IMPL_COLD uint64_t gpuwhy_impl_begin_long(struct gpuwhy_impl_ring *ring, const char *name,
                                                 const char *tag)
{
    const char *const texts[] = {name, tag};
    const size_t limits[] = {GPUWHY_SCOPE_MAX_NAME, GPUWHY_SCOPE_MAX_TAG};
    return gpuwhy_impl_put(ring, GPUWHY_IMPL_BEGIN, gpuwhy_now_ns(), "", 0, texts, limits, 2);
}

static inline uint64_t gpuwhy_impl_begin(struct gpuwhy_impl_ring *ring, const char *name,
                                         const char *tag)
{
    size_t name_size = strlen(name) + 1;
    size_t tag_length = *tag ? strlen(tag) : 0;
    if (!GPUWHY_IMPL_LIKELY(name_size + tag_length <= GPUWHY_IMPL_FIRST_BYTES))
        return gpuwhy_impl_begin_long(ring, name, tag);
    uint64_t ticket;
    struct gpuwhy_impl_slot *slot = gpuwhy_impl_claim(ring, GPUWHY_IMPL_BEGIN, gpuwhy_now_ns(),
                                                      name_size + tag_length, &ticket);
    gpuwhy_impl_copy(slot->payload, name, name_size);
    if (tag_length > 0)
        gpuwhy_impl_copy(slot->payload + name_size, tag, tag_length);
    GPUWHY_IMPL_RELEASE(slot->ticket, ticket);
    return ticket;
}

static inline void gpuwhy_impl_end(uint64_t beginning, uint32_t pid)
{
    struct gpuwhy_impl_ring *ring = gpuwhy_impl_open_ring();
    /* A forked child leaves the scopes that it was born in, which are its parent's to end. */
    if (!ring || ring->pid != pid)
        return;
    uint64_t ticket;
    struct gpuwhy_impl_slot *slot =
        gpuwhy_impl_claim(ring, GPUWHY_IMPL_END, gpuwhy_now_ns(), sizeof beginning, &ticket);
    gpuwhy_impl_copy(slot->payload, &beginning, sizeof beginning);
    GPUWHY_IMPL_RELEASE(slot->ticket, ticket);
}

static inline gpuwhy_scope gpuwhy_scope_begin(const char *name, const char *tag)
{
    gpuwhy_scope scope = {0, 0};
    struct gpuwhy_impl_ring *ring = gpuwhy_impl_open_ring();
    if (!GPUWHY_IMPL_LIKELY(!ring)) {
        scope.ticket = gpuwhy_impl_begin(ring, name ? name : "", tag ? tag : "");
        scope.pid = ring->pid;
    }
    return scope;
}

static inline void gpuwhy_scope_end(gpuwhy_scope *scope)
{
    if (!GPUWHY_IMPL_LIKELY(scope->pid == 0))
        gpuwhy_impl_end(scope->ticket, scope->pid);
    scope->pid = 0;
}

static inline bool gpuwhy_is_recording(void)
{
    return gpuwhy_impl_open_ring() != NULL;
}

static inline void gpuwhy_kernel_record(const gpuwhy_kernel *kernel)
{
    struct gpuwhy_impl_ring *ring = gpuwhy_impl_open_ring();
    if (!ring)
        return;
    const gpuwhy_device *device = &kernel->device;
    const uint32_t *grid = kernel->grid, *block = kernel->block;
    struct gpuwhy_impl_launch launch = {kernel->start_ns,
                                        kernel->dyn_shared_bytes,
                                        kernel->num_regs,
                                        kernel->static_shared_bytes,
                                        kernel->local_bytes,
                                        kernel->const_bytes,
                                        device->id,
                                        device->pci_bus,
                                        device->total_mib,
                                        {grid[0], grid[1], grid[2]},
                                        {block[0], block[1], block[2]}};
    const char *const texts[] = {kernel->name, kernel->tag, kernel->error, device->name,
                                 device->uuid};
    const size_t limits[] = {GPUWHY_SCOPE_MAX_NAME, GPUWHY_SCOPE_MAX_TAG, GPUWHY_SCOPE_MAX_TAG,
                             sizeof device->name - 1, sizeof device->uuid - 1};
    gpuwhy_impl_put(ring, GPUWHY_IMPL_KERNEL, kernel->end_ns, &launch, sizeof launch, texts, limits,
                    5);
}

GPUWHY_IMPL_END_C

#endif
