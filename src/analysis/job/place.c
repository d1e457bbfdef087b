#include "analysis/job/place.h"

#include "base/file.h"
#include "base/text.h"

enum {
    KNOWN_LIMIT = 2048
};

static enum stance stance_of_wait(enum wait_kind kind)
{
    bool may_be_for_rank = kind == WAIT_FUTEX || kind == WAIT_SEMAPHORE || kind == WAIT_PIPE ||
                           kind == WAIT_SOCKET || kind == WAIT_PIPE_WRITE || kind == WAIT_NETWORK ||
                           kind == WAIT_POLL || kind == WAIT_POLL_NETWORK;
    return may_be_for_rank ? STANCE_BLOCKED : STANCE_OWN;
}

struct place place_of_wait(enum wait_kind kind)
{
    return (struct place){1 + (uint64_t)kind, stance_of_wait(kind), .kind = kind};
}

/* Hosts may keep one program in different folders, so only the file's name goes into the key. */
void place_set_frame(struct place *place, const char *function, const char *file, int line)
{
    size_t length = strlen(file);
    TEXT_COPY(place->function, function);
    TEXT_COPY(place->file, file + length - MIN(length, sizeof place->file - 1));
    place->line = line;
    place->key = text_hash(text_hash(TEXT_HASH_SEED, function), path_last_part(file));
}

static struct known_place work_out(struct sites *sites, const struct stack *stack)
{
    struct collective_call found = collective_call_of(stack);
    struct known_place known = {{.site = sites_take(sites, stack, 0)}, found.meeting};
    const struct code_frame *frame = &found.caller->frame;
    place_set_frame(&known.place, frame->function, frame->file, frame->line);
    if (found.meeting == MEETING_BACKWARD)
        TEXT_COPY(known.place.collective, "backward");
    else if (found.call && found.call->author == AUTHOR_SYSTEM)
        TEXT_COPY(known.place.collective, "Barrier.wait");
    else if (found.call && (!found.call->frame.is_native || found.caller->frame.is_native))
        TEXT_COPY(known.place.collective, found.call->frame.function);
    return known;
}

static struct known_place look_up(struct place_cache *cache, struct sites *sites,
                                  const struct stack *stack)
{
    size_t position = idmap_get(&cache->by_stack, stack->hash);
    if (position != IDMAP_NONE)
        return cache->places.items[position];
    if (cache->places.count == KNOWN_LIMIT) {
        cache->places.count = 0;
        idmap_clear(&cache->by_stack);
    }
    struct known_place known = work_out(sites, stack);
    if (ARRAY_ADD(&cache->places, known))
        idmap_put(&cache->by_stack, stack->hash, cache->places.count - 1);
    return known;
}

struct place place_of_row(struct place_cache *cache, struct sites *sites,
                          const struct stack_row *row, bool has_backward_thread)
{
    if (!row->stack)
        return place_of_wait(row->kind);
    struct known_place known = look_up(cache, sites, row->stack);
    struct place place = known.place;
    const struct site *site = sites_get(sites, place.site);
    enum routine routine = site_routine(site);
    enum meeting meeting = meeting_while(known.meeting, row->kind, has_backward_thread);
    /* Only a few samples of a line have the native frames that tell what it calls. */
    if (!known.meeting && site && !site->routine && site->native_routine == ROUTINE_COLLECTIVE)
        meeting = MEETING_COLLECTIVE;
    place.kind = row->kind;
    place.is_rendezvous = meeting == MEETING_RENDEZVOUS;
    if (meeting == MEETING_COLLECTIVE || meeting == MEETING_POINT_TO_POINT)
        place.stance = meeting == MEETING_COLLECTIVE ? STANCE_COLLECTIVE : STANCE_POINT_TO_POINT;
    else if (place.is_rendezvous || routine == ROUTINE_IMPORT)
        place.stance = STANCE_SETTING_UP;
    else if (!routine && known.meeting != MEETING_BACKWARD)
        place.stance = stance_of_wait(row->kind);
    if (meeting)
        place.key = text_hash(place.key + (uint64_t)place.line, place.collective);
    else
        place.collective[0] = '\0';
    return place;
}

void place_cache_free(struct place_cache *cache)
{
    ARRAY_FREE(&cache->places);
    idmap_free(&cache->by_stack);
}
