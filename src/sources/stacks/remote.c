#include "sources/stacks/remote.h"

#include <errno.h>
#include <sys/uio.h>

#include "base/array.h"

/* Unlike /proc/PID/mem, this call refuses a device's memory, which a stale address may now be. */
static size_t transfer(int pid, const struct iovec *local, size_t local_count,
                       const struct iovec *remote, size_t remote_count)
{
    errno = EFAULT;
    ssize_t length = process_vm_readv(pid, local, local_count, remote, remote_count, 0);
    return (size_t)MAX(length, 0);
}

static struct iovec span_at(uint64_t address, size_t size)
{
    return (struct iovec){(void *)address, size}; /* NOLINT(performance-no-int-to-ptr) */
}

bool remote_read_pieces(int pid, const struct remote_piece *pieces, size_t count)
{
    struct iovec local[REMOTE_PIECE_LIMIT], remote[REMOTE_PIECE_LIMIT];
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        local[i] = (struct iovec){pieces[i].bytes, pieces[i].size};
        remote[i] = span_at(pieces[i].address, pieces[i].size);
        size += pieces[i].size;
    }
    return transfer(pid, local, count, remote, count) == size;
}

bool remote_read(int pid, uint64_t address, void *bytes, size_t size)
{
    return remote_read_pieces(pid, &(struct remote_piece){address, bytes, size}, 1);
}

size_t remote_read_some(int pid, uint64_t address, void *bytes, size_t size)
{
    struct iovec remote = span_at(address, size);
    return transfer(pid, &(struct iovec){bytes, size}, 1, &remote, 1);
}

uint64_t remote_word(int pid, uint64_t address)
{
    uint64_t word;
    return remote_read(pid, address, &word, sizeof word) ? word : 0;
}

void remote_copy_take(struct remote_copy *copy, int pid, const struct page_list *likely)
{
    struct iovec remote[REMOTE_PAGE_LIMIT];
    for (size_t i = 0; i < likely->count; i++) {
        remote[i] = span_at(likely->addresses[i], REMOTE_PAGE);
        copy->addresses[i] = likely->addresses[i];
    }
    struct iovec local = {copy->pages, likely->count * REMOTE_PAGE};
    copy->count = likely->count ? transfer(pid, &local, 1, remote, likely->count) / REMOTE_PAGE : 0;
    copy->pid = pid;
    copy->last = copy->used_count = 0;
    copy->has_failed = false;
    memset(copy->is_used, 0, sizeof copy->is_used);
}

/* NULL if it cannot be read, or there is no room for it. */
static const uint8_t *page_at(struct remote_copy *copy, uint64_t address)
{
    size_t position = copy->last;
    if (position >= copy->count || copy->addresses[position] != address)
        for (position = 0; position < copy->count && copy->addresses[position] != address;)
            position++;
    if (position == copy->count) {
        if (position == REMOTE_PAGE_LIMIT ||
            !remote_read(copy->pid, address, copy->pages[position], REMOTE_PAGE))
            return NULL;
        copy->addresses[copy->count++] = address;
    }
    if (!copy->is_used[position])
        copy->used[copy->used_count++] = (uint8_t)position;
    copy->is_used[position] = true;
    copy->last = position;
    return copy->pages[position];
}

uint64_t remote_copy_number(struct remote_copy *copy, uint64_t address, size_t size)
{
    uint64_t number = 0;
    bool is_sane = address >= REMOTE_PAGE && address % size == 0;
    const uint8_t *page = is_sane ? page_at(copy, address - address % REMOTE_PAGE) : NULL;
    if (page && size == sizeof number)
        memcpy(&number, page + address % REMOTE_PAGE, sizeof number);
    else if (page)
        memcpy(&number, page + address % REMOTE_PAGE, size);
    else if (!is_sane || !remote_read(copy->pid, address, &number, size))
        copy->has_failed = true;
    return number;
}

void remote_copy_list(const struct remote_copy *copy, struct page_list *used)
{
    used->count = copy->used_count;
    for (size_t i = 0; i < used->count; i++)
        used->addresses[i] = copy->addresses[copy->used[i]];
}
