/* Typed growable arrays. A zeroed array is an empty one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof((fixed_array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(number, lowest, highest) MIN(MAX(number, lowest), highest)

#define ARRAY(type)      \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

#define ARRAY_RESERVE(array, wanted) \
    array_reserve(&(array)->items, &(array)->capacity, (wanted), sizeof *(array)->items)

/* Appends a zeroed item and gives its address, or NULL when memory is short. */
#define ARRAY_PUSH(array) \
    array_push(&(array)->items, &(array)->count, &(array)->capacity, sizeof *(array)->items)

/* Appends a copy, and gives false when memory is short. The item must not be one of its own. */
#define ARRAY_ADD(array, ...)                    \
    (ARRAY_RESERVE(array, (array)->count + 1) && \
     ((array)->items[(array)->count] = (__VA_ARGS__), ++(array)->count))

/* The same by address, which is quicker for large items that come by the million. */
#define ARRAY_APPEND(array, item)                                                              \
    array_append(&(array)->items, &(array)->count, &(array)->capacity, sizeof *(array)->items, \
                 1 ? (item) : (array)->items)

/* Into an empty array, which stays so when memory is short. */
#define ARRAY_COPY(array, source)                                      \
    (void)((source)->count && ARRAY_RESERVE(array, (source)->count) && \
           memcpy((array)->items, (source)->items,                     \
                  ((array)->count = (source)->count) * sizeof *(array)->items))

#define ARRAY_FREE(array) (free((array)->items), memset((array), 0, sizeof *(array)))

#define ARRAY_SORT(array, compare) \
    array_sort((array)->items, (array)->count, sizeof *(array)->items, (compare))

/* Declares `item` as a pointer to each element in turn. */
#define ARRAY_EACH(item, array)                              \
    for (__typeof__(*(array)->items) *item = (array)->items; \
         (array)->count > 0 && item < (array)->items + (array)->count; item++)

bool array_reserve(void *items_address, size_t *capacity, size_t wanted, size_t item_size);
void *array_push(void *items_address, size_t *count, size_t *capacity, size_t item_size);
bool array_append(void *items_address, size_t *count, size_t *capacity, size_t item_size,
                  const void *item);
void array_sort(void *items, size_t count, size_t item_size,
                int (*compare)(const void *, const void *));

/* The usual three-way result, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
