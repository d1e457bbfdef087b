#include "base/idmap.h"

#include <stdlib.h>
#include <string.h>

struct idmap_slot {
    uint64_t id;
    size_t position_plus_one; /* 0 marks a free slot */
};

static struct idmap_slot *slot_for(const struct idmap *map, uint64_t id)
{
    size_t mask = map->capacity - 1;
    size_t index = (size_t)((id ^ id >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32) & mask;
    while (map->slots[index].position_plus_one && map->slots[index].id != id)
        index = (index + 1) & mask;
    return &map->slots[index];
}

size_t idmap_get(const struct idmap *map, uint64_t id)
{
    return map->count ? slot_for(map, id)->position_plus_one - 1 : IDMAP_NONE;
}

static bool grow(struct idmap *map)
{
    struct idmap grown = {.capacity = map->capacity ? map->capacity * 2 : 16, .count = map->count};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].position_plus_one)
            *slot_for(&grown, map->slots[i].id) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

bool idmap_put(struct idmap *map, uint64_t id, size_t position)
{
    if (map->count >= map->capacity / 4 * 3 && !grow(map))
        return false;
    struct idmap_slot *slot = slot_for(map, id);
    map->count += !slot->position_plus_one;
    *slot = (struct idmap_slot){id, position + 1};
    return true;
}

bool idmap_copy(struct idmap *target, const struct idmap *source)
{
    idmap_clear(target);
    for (const struct idmap_slot *slot = source->slots; target->count < source->count; slot++)
        if (slot->position_plus_one && !idmap_put(target, slot->id, slot->position_plus_one - 1))
            return false;
    return true;
}

void idmap_clear(struct idmap *map)
{
    if (map->count)
        memset(map->slots, 0, map->capacity * sizeof *map->slots);
    map->count = 0;
}

void idmap_free(struct idmap *map)
{
    free(map->slots);
    *map = (struct idmap){0};
}
