#include "base/array.h"

#include <stdint.h>

bool array_reserve(void *items_address, size_t *capacity, size_t wanted, size_t item_size)
{
    if (wanted <= *capacity)
        return true;
    size_t grown = MAX(wanted, *capacity + *capacity / 2 + 4);
    if (grown > SIZE_MAX / item_size)
        return false;

    /* The caller's pointer has its own type, so it is copied rather than cast. */
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = realloc(items, grown * item_size);
    if (!items)
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = grown;
    return true;
}

void *array_push(void *items_address, size_t *count, size_t *capacity, size_t item_size)
{
    if (!array_reserve(items_address, capacity, *count + 1, item_size))
        return NULL;
    char *items;
    memcpy(&items, items_address, sizeof items);
    return memset(items + (*count)++ * item_size, 0, item_size);
}

bool array_append(void *items_address, size_t *count, size_t *capacity, size_t item_size,
                  const void *item)
{
    char *items;
    if (*count == *capacity && !array_reserve(items_address, capacity, *count + 1, item_size))
        return false;
    memcpy(&items, items_address, sizeof items);
    memcpy(items + (*count)++ * item_size, item, item_size);
    return true;
}

void array_sort(void *items, size_t count, size_t item_size,
                int (*compare)(const void *, const void *))
{
    /* qsort may not be given the null pointer of an empty array. */
    if (count > 1)
        qsort(items, count, item_size, compare);
}
