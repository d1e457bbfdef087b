#include "inject/nvtx_names.h"

enum {
    KEPT_BYTES_LIMIT = 2 << 20,
    BUCKETS = 4096,
    TOTALLED_LIMIT = 256,
};

struct kept_text {
    struct kept_text *next;
    gpuwhy_probe_entry *durations; /* NULL until a range has this name */
    char text[];
};

static struct kept_text *buckets[BUCKETS];

/* Adds it if it is missing, while `*bytes` is below the limit. May give NULL. */
static struct kept_text *find(const char *text, size_t *bytes)
{
    size_t length = strnlen(text, NVTX_TEXT_SIZE);
    struct kept_text **bucket = &buckets[gpuwhy_impl_hash(text, length, 0) % BUCKETS];
    struct kept_text *fresh = NULL;
    for (struct kept_text *first = GPUWHY_IMPL_ACQUIRE(*bucket);;) {
        for (struct kept_text *known = first; known; known = known->next) {
            if (strncmp(known->text, text, NVTX_TEXT_SIZE) == 0) {
                free(fresh);
                return known;
            }
        }
        size_t size = sizeof *fresh + length + 1;
        if (!fresh &&
            (!bytes || GPUWHY_IMPL_GET(*bytes) > KEPT_BYTES_LIMIT || !(fresh = calloc(1, size))))
            return NULL;
        memcpy(fresh->text, text, length);
        fresh->next = first;
        if (GPUWHY_IMPL_SWAP(*bucket, first, fresh)) {
            GPUWHY_IMPL_TAKE(*bytes, size);
            return fresh;
        }
    }
}

const char *nvtx_keep(const char *text)
{
    static size_t bytes;
    const struct kept_text *kept = text && *text ? find(text, &bytes) : NULL;
    return kept ? kept->text : text && *text ? "(other)" : "";
}

/* The recorder's own series of scopes have no source, and may have the same names. */
static gpuwhy_probe_entry *register_durations(const char *name)
{
    return gpuwhy_probe_register("scope_duration_nanoseconds", GPUWHY_HISTOGRAM,
                                 (const char *[]){"scope", "source"},
                                 (const char *[]){name, "nvtx"}, 2);
}

gpuwhy_probe_entry *nvtx_durations_of(const char *name)
{
    static size_t bytes, count;
    static gpuwhy_probe_entry *others;
    bool has_room = GPUWHY_IMPL_GET(count) < TOTALLED_LIMIT;
    struct kept_text *kept = find(name, has_room ? &bytes : NULL);
    gpuwhy_probe_entry *durations = kept ? GPUWHY_IMPL_ACQUIRE(kept->durations) : NULL;
    if (!durations && kept && has_room && (durations = register_durations(kept->text))) {
        gpuwhy_probe_entry *none = NULL;
        GPUWHY_IMPL_TAKE(count, GPUWHY_IMPL_SWAP(kept->durations, none, durations));
    }
    if (!durations && !(durations = GPUWHY_IMPL_ACQUIRE(others)))
        GPUWHY_IMPL_RELEASE(others, durations = register_durations("(other)"));
    return durations;
}
