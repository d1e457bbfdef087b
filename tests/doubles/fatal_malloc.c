/* Preloaded, it makes any allocation fatal once MALLOC_IS_FATAL is set. */
#include <stdlib.h>

void *libc_malloc(size_t size) __asm__("__libc_malloc");
void *libc_calloc(size_t count, size_t size) __asm__("__libc_calloc");

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

void *malloc(size_t size)
{
    if (getenv("MALLOC_IS_FATAL"))
        abort();
    return libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    if (getenv("MALLOC_IS_FATAL"))
        abort();
    return libc_calloc(count, size);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
