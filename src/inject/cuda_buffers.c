#include "inject/cuda_buffers.h"

#include <gpuwhy/probe.h>

enum {
    BYTE_LIMIT = 64 << 20,
    RECORD_BYTES = 256, /* more than any of ours takes */
    FEWEST_RECORDS = 4,
    /* That is 1 MiB, from which size on NVIDIA finds the requests cheap. */
    MOST_RECORDS = 4096,
    SMALLEST_SIZE = 16 << 10,
    FILLING_NS = 100000000,
};

struct loan {
    struct loan *next;
    uint64_t lent_ns;
    size_t size;
    uint64_t bytes[]; /* the first word is the kind of a record, or 0 while there is none */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct loan *oldest, **after_newest = &oldest;
static size_t lent_bytes;

/* It only doubles, since after a burst a large buffer could take long to fill. */
static size_t next_record_limit(uint64_t now_ns)
{
    static uint64_t asked_ns, limit = FEWEST_RECORDS / 2;
    uint64_t at_this_rate = limit * FILLING_NS / (now_ns - asked_ns + 1);
    limit = at_this_rate < 2 * limit ? at_this_rate : 2 * limit;
    limit = limit < FEWEST_RECORDS ? FEWEST_RECORDS : limit > MOST_RECORDS ? MOST_RECORDS : limit;
    asked_ns = now_ns;
    return limit;
}

struct cuda_buffer cuda_buffers_lend(void)
{
    struct cuda_buffer buffer = {0};
    pthread_mutex_lock(&lock);
    uint64_t now_ns = gpuwhy_now_ns();
    size_t records = next_record_limit(now_ns);
    size_t size = records * RECORD_BYTES < SMALLEST_SIZE ? SMALLEST_SIZE : records * RECORD_BYTES;
    struct loan *loan = malloc(sizeof *loan + size);
    if (loan) {
        *loan = (struct loan){NULL, now_ns, size};
        loan->bytes[0] = 0;
        *after_newest = loan;
        after_newest = &loan->next;
        GPUWHY_IMPL_TAKE(lent_bytes, size);
        buffer = (struct cuda_buffer){(uint8_t *)loan->bytes, size, records};
    }
    pthread_mutex_unlock(&lock);
    return buffer;
}

bool cuda_buffers_are_exhausted(void)
{
    return GPUWHY_IMPL_GET(lent_bytes) >= BYTE_LIMIT;
}

void cuda_buffers_take_back(const uint8_t *bytes)
{
    pthread_mutex_lock(&lock);
    struct loan **link = &oldest;
    while (*link && (const uint8_t *)(*link)->bytes != bytes)
        link = &(*link)->next;
    struct loan *loan = *link;
    if (loan) {
        *link = loan->next;
        after_newest = loan->next ? after_newest : link;
        GPUWHY_IMPL_TAKE(lent_bytes, -loan->size);
    }
    pthread_mutex_unlock(&lock);
    free(loan);
}

uint64_t cuda_buffers_out_since(void)
{
    pthread_mutex_lock(&lock);
    struct loan *loan = oldest;
    while (loan && !GPUWHY_IMPL_GET(loan->bytes[0]))
        loan = loan->next;
    uint64_t since_ns = loan ? loan->lent_ns : gpuwhy_now_ns();
    pthread_mutex_unlock(&lock);
    return since_ns;
}
