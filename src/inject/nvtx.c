/*
 * Totals NVTX ranges by name, here, so that the totals are exact at any rate. Each is also a scope,
 * with its domain as the tag, from which the recorder learns where a thread is.
 *
 * Nothing here calls malloc, or uses a library's TLS, which does. A thread's first malloc has glibc
 * reserve 64 MiB for it, which `ulimit -v` counts.
 */

#include "inject/nvtx_abi.h"
#include "inject/untagged.h"

static uint64_t *gpuwhy_impl_thread_word(void);
#define GPUWHY_IMPL_HAS_OWN_THREAD_WORD
#define GPUWHY_NO_WRITER
#include <gpuwhy/scope.h>

/* The texts that NVTX's handles stand for, and the totals of the ranges of each name. */

enum {
    NVTX_TEXT_SIZE = GPUWHY_SCOPE_MAX_NAME + 8
};

enum {
    KEPT_BYTES_LIMIT = 2 << 20,
    CHUNK_SIZE = 32 << 10,
    BUCKETS = 4096,
    TOTALLED_LIMIT = 256,
};

struct kept_text {
    struct kept_text *next;
    gpuwhy_probe_entry *durations; /* NULL until a range has this name */
    char text[];
};

static struct kept_text *buckets[BUCKETS];

/* Its chunks are mapped as they are needed, since mlockall() would fill them all. */
struct pool {
    size_t used;
    char *chunks[KEPT_BYTES_LIMIT / CHUNK_SIZE];
};

static void *map_zeroed(size_t size)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return bytes == MAP_FAILED ? NULL : bytes;
}

/* Zeroed, or NULL. */
static struct kept_text *take_from(struct pool *pool, size_t length)
{
    const size_t alignment = _Alignof(struct kept_text);
    size_t size = (sizeof(struct kept_text) + length + alignment) / alignment * alignment, at;
    do {
        if (!pool || GPUWHY_IMPL_GET(pool->used) >= KEPT_BYTES_LIMIT)
            return NULL;
        at = GPUWHY_IMPL_TAKE(pool->used, size);
    } while (at + size > KEPT_BYTES_LIMIT || at % CHUNK_SIZE + size > CHUNK_SIZE);
    char **place = &pool->chunks[at / CHUNK_SIZE], *none = NULL;
    char *fresh = GPUWHY_IMPL_ACQUIRE(*place) ? NULL : map_zeroed(CHUNK_SIZE);
    if (fresh && !GPUWHY_IMPL_SWAP(*place, none, fresh))
        munmap(fresh, CHUNK_SIZE);
    char *chunk = GPUWHY_IMPL_ACQUIRE(*place);
    return chunk ? (void *)(chunk + at % CHUNK_SIZE) : NULL;
}

/* Adds it if it is missing, and there is a pool with room. May give NULL. */
static struct kept_text *find(const char *text, struct pool *pool)
{
    size_t length = strnlen(text, NVTX_TEXT_SIZE);
    struct kept_text **bucket = &buckets[gpuwhy_impl_hash(text, length, 0) % BUCKETS];
    struct kept_text *fresh = NULL;
    for (struct kept_text *first = GPUWHY_IMPL_ACQUIRE(*bucket);;) {
        for (struct kept_text *known = first; known; known = known->next)
            if (strncmp(known->text, text, NVTX_TEXT_SIZE) == 0)
                return known;
        if (!fresh && !(fresh = take_from(pool, length)))
            return NULL;
        memcpy(fresh->text, text, length);
        fresh->next = first;
        if (GPUWHY_IMPL_SWAP(*bucket, first, fresh))
            return fresh;
    }
}

/* Handles of domains and strings last for good, so equal texts share one. A handle is the text. */
static const char *nvtx_keep(const char *text)
{
    static struct pool pool;
    const struct kept_text *kept = text && *text ? find(text, &pool) : NULL;
    return kept ? kept->text : text && *text ? "(other)" : "";
}

/* The recorder's own series of scopes have no source, and may have the same names. */
static gpuwhy_probe_entry *register_durations(const char *name)
{
    return gpuwhy_probe_register("scope_duration_nanoseconds", GPUWHY_HISTOGRAM,
                                 (const char *[]){"scope", "source"},
                                 (const char *[]){name, "nvtx"}, 2);
}

/* The histogram of that name's durations. Past 256 names, it is that of "(other)". */
static gpuwhy_probe_entry *nvtx_durations_of(const char *name)
{
    static struct pool pool;
    static size_t count;
    static gpuwhy_probe_entry *others;
    bool has_room = GPUWHY_IMPL_GET(count) < TOTALLED_LIMIT;
    struct kept_text *kept = find(name, has_room ? &pool : NULL);
    gpuwhy_probe_entry *durations = kept ? GPUWHY_IMPL_ACQUIRE(kept->durations) : NULL;
    if (!durations && kept && has_room && (durations = register_durations(kept->text))) {
        gpuwhy_probe_entry *none = NULL;
        GPUWHY_IMPL_TAKE(count, GPUWHY_IMPL_SWAP(kept->durations, none, durations));
    }
    if (!durations && !(durations = GPUWHY_IMPL_ACQUIRE(others)))
        GPUWHY_IMPL_RELEASE(others, durations = register_durations("(other)"));
    return durations;
}

enum {
    DEPTH_LIMIT = 256,
    STARTED_LIMIT = 4096, /* open at once */
};

struct range {
    gpuwhy_scope scope;
    uint64_t start_ns;
    gpuwhy_probe_entry *durations;
};

/* Each domain has levels of its own, but few threads use more than one. */
struct stack {
    uint64_t thread_word;
    size_t depth, excess;
    struct {
        const char *domain;
        struct range range;
    } ranges[DEPTH_LIMIT];
};

static pthread_key_t stack_key;

static void free_stack(void *stack)
{
    munmap(stack, sizeof(struct stack));
}

/* NULL when memory is short. */
static struct stack *own_stack(void)
{
    struct stack *stack = pthread_getspecific(stack_key);
    if (stack)
        return stack;
    stack = map_zeroed(sizeof *stack);
    if (stack && pthread_setspecific(stack_key, stack) != 0)
        free_stack(stack);
    return pthread_getspecific(stack_key);
}

/* Threads without a stack may then be taken for one another. */
static uint64_t *gpuwhy_impl_thread_word(void)
{
    static uint64_t shared_word;
    struct stack *stack = own_stack();
    return stack ? &stack->thread_word : &shared_word;
}

/* These may end on any thread. An id is never used again, and gives the place. */
static struct started_range {
    uint64_t id; /* 0 while the place is free */
    struct range range;
} started[STARTED_LIMIT];

/* To UTF-8, whatever the program's locale. */
static const char *narrow(const wchar_t *wide, char text[NVTX_TEXT_SIZE])
{
    size_t length = 0;
    memset(text, 0, NVTX_TEXT_SIZE);
    for (; wide && *wide && length + 4 < NVTX_TEXT_SIZE; wide++) {
        uint32_t character = (uint32_t)*wide <= 0x10ffff ? (uint32_t)*wide : 0xfffd;
        int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
        text[length++] = (char)((more ? 0xff80U >> more : 0) | character >> 6 * more);
        while (more-- > 0)
            text[length++] = (char)(0x80 | (character >> 6 * more & 0x3f));
    }
    return text;
}

static const char *keep_wide(const wchar_t *wide)
{
    char text[NVTX_TEXT_SIZE];
    return nvtx_keep(narrow(wide, text));
}

static const char *register_narrow(const char *domain, const char *text)
{
    (void)domain;
    return nvtx_keep(text);
}

static const char *register_wide(const char *domain, const wchar_t *wide)
{
    (void)domain;
    return keep_wide(wide);
}

static struct range begin(const char *domain, const struct nvtx_attributes *attributes)
{
    char text[NVTX_TEXT_SIZE];
    int type = attributes && attributes->size >= sizeof *attributes ? attributes->message_type : 0;
    const char *name = type == NVTX_WIDE ? narrow(attributes->message, text)
                       : type == NVTX_ASCII || type == NVTX_REGISTERED ? attributes->message
                                                                       : NULL;
    struct range range = {gpuwhy_scope_begin(name, domain), 0, NULL};
    range.durations = range.scope.pid ? nvtx_durations_of(name ? name : "") : NULL;
    range.start_ns = gpuwhy_now_ns();
    return range;
}

static void finish(struct range *range)
{
    static gpuwhy_probe_entry *ended;
    const struct gpuwhy_impl_ring *ring = range->scope.pid ? gpuwhy_impl_open_ring() : NULL;
    /* A forked child leaves the ranges that it was born in to its parent. */
    if (!ring || ring->pid != range->scope.pid)
        return;
    gpuwhy_record(range->durations, gpuwhy_now_ns() - range->start_ns);
    gpuwhy_scope_end(&range->scope);
    if (!GPUWHY_IMPL_ACQUIRE(ended))
        GPUWHY_IMPL_RELEASE(ended, untagged("scopes_ended", GPUWHY_COUNTER));
    gpuwhy_add(GPUWHY_IMPL_ACQUIRE(ended), 1);
}

static uint64_t domain_start(const char *domain, const struct nvtx_attributes *attributes)
{
    static uint64_t last_id;
    for (int tries = 0; tries < STARTED_LIMIT; tries++) {
        uint64_t id = GPUWHY_IMPL_TAKE(last_id, 1) + 1, free = 0;
        struct started_range *place = &started[id % STARTED_LIMIT];
        if (GPUWHY_IMPL_SWAP(place->id, free, id)) {
            place->range = begin(domain, attributes);
            return id;
        }
    }
    gpuwhy_add(untagged("nvtx_dropped_ranges", GPUWHY_COUNTER), 1);
    return 0;
}

static void domain_end(const char *domain, uint64_t id)
{
    struct started_range *place = &started[id % STARTED_LIMIT];
    struct range range = place->range;
    (void)domain;
    if (id && GPUWHY_IMPL_SWAP(place->id, id, 0))
        finish(&range);
}

static int level_in(const struct stack *stack, const char *domain)
{
    size_t level = stack->excess;
    for (size_t i = 0; i < stack->depth; i++)
        level += stack->ranges[i].domain == domain;
    return (int)(level & INT32_MAX);
}

static int domain_push(const char *domain, const struct nvtx_attributes *attributes)
{
    struct stack *stack = own_stack();
    if (!stack)
        return NVTX_NO_LEVEL;
    int level = level_in(stack, domain);
    if (stack->depth == DEPTH_LIMIT) {
        stack->excess++;
        return level;
    }
    stack->ranges[stack->depth].domain = domain;
    stack->ranges[stack->depth++].range = begin(domain, attributes);
    return level;
}

static int domain_pop(const char *domain)
{
    struct stack *stack = own_stack();
    if (!stack)
        return NVTX_NO_LEVEL;
    if (stack->excess > 0) {
        stack->excess--;
        return level_in(stack, domain);
    }
    size_t after = stack->depth;
    while (after > 0 && stack->ranges[after - 1].domain != domain)
        after--;
    if (after == 0)
        return NVTX_NO_LEVEL;
    finish(&stack->ranges[after - 1].range);
    memmove(&stack->ranges[after - 1], &stack->ranges[after],
            (stack->depth-- - after) * sizeof *stack->ranges);
    return level_in(stack, domain);
}

#define NAMED(type, text)       \
    (&(struct nvtx_attributes){ \
        .size = sizeof(struct nvtx_attributes), .message_type = type, .message = text})

static uint64_t start(const struct nvtx_attributes *attributes)
{
    return domain_start(NULL, attributes);
}

static uint64_t start_narrow(const char *text)
{
    return start(NAMED(NVTX_ASCII, text));
}

static uint64_t start_wide(const wchar_t *text)
{
    return start(NAMED(NVTX_WIDE, text));
}

static void end(uint64_t id)
{
    domain_end(NULL, id);
}

static int push(const struct nvtx_attributes *attributes)
{
    return domain_push(NULL, attributes);
}

static int push_narrow(const char *text)
{
    return push(NAMED(NVTX_ASCII, text));
}

static int push_wide(const wchar_t *text)
{
    return push(NAMED(NVTX_WIDE, text));
}

static int pop(void)
{
    return domain_pop(NULL);
}

static void fill(const struct nvtx_callbacks *callbacks, int module, nvtx_function *const *ours,
                 unsigned our_count)
{
    nvtx_function ***slots = NULL;
    unsigned count = 0;
    if (!callbacks->find_slots(module, &slots, &count))
        return;
    for (unsigned call = 0; call < count && call < our_count; call++)
        if (ours[call] && slots[call])
            *slots[call] = ours[call];
}

static bool has_key;

static void make_key(void)
{
    has_key = pthread_key_create(&stack_key, free_stack) == 0;
}

/* Each library that uses NVTX calls this for tables of its own. */
int InitializeInjectionNvtx2(nvtx_find_table *find_table)
{
    static nvtx_function *const core[NVTX_CORE_CALLS] = {
        [NVTX_START_EX] = (nvtx_function *)start,
        [NVTX_START_A] = (nvtx_function *)start_narrow,
        [NVTX_START_W] = (nvtx_function *)start_wide,
        [NVTX_END] = (nvtx_function *)end,
        [NVTX_PUSH_EX] = (nvtx_function *)push,
        [NVTX_PUSH_A] = (nvtx_function *)push_narrow,
        [NVTX_PUSH_W] = (nvtx_function *)push_wide,
        [NVTX_POP] = (nvtx_function *)pop,
    };
    static nvtx_function *const domains[NVTX_DOMAIN_CALLS] = {
        [NVTX_DOMAIN_START] = (nvtx_function *)domain_start,
        [NVTX_DOMAIN_END] = (nvtx_function *)domain_end,
        [NVTX_DOMAIN_PUSH] = (nvtx_function *)domain_push,
        [NVTX_DOMAIN_POP] = (nvtx_function *)domain_pop,
        [NVTX_REGISTER_A] = (nvtx_function *)register_narrow,
        [NVTX_REGISTER_W] = (nvtx_function *)register_wide,
        [NVTX_CREATE_DOMAIN_A] = (nvtx_function *)nvtx_keep,
        [NVTX_CREATE_DOMAIN_W] = (nvtx_function *)keep_wide,
    };
    const struct nvtx_callbacks *callbacks = find_table(NVTX_CALLBACKS_TABLE);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    if (!has_key || !callbacks || callbacks->size < sizeof *callbacks)
        return 0;
    fill(callbacks, NVTX_CORE_MODULE, core, NVTX_CORE_CALLS);
    fill(callbacks, NVTX_DOMAIN_MODULE, domains, NVTX_DOMAIN_CALLS);
    return 1;
}
