#include "analysis/code/sites.h"

#include <math.h>
#include <stdatomic.h>

#include "base/median.h"
#include "base/text.h"

enum {
    SLOT_BITS = 13,
    SITE_LIMIT = (1 << SLOT_BITS) - 1,
    KNOWN_STACK_LIMIT = 65536,
};

struct sites {
    atomic_int users;
    ARRAY(struct site) slots; /* a free one has no line */
    ARRAY(size_t) free_slots;
    struct idmap slot_by_key, site_by_stack;
    struct stack_table table;
    uint64_t uses;
    size_t kept_after_tidying;
};

struct sites *sites_new(void)
{
    return sites_share(calloc(1, sizeof(struct sites)));
}

struct sites *sites_share(struct sites *sites)
{
    if (sites)
        sites->users++;
    return sites;
}

void sites_release(struct sites *sites)
{
    if (!sites || --sites->users > 0)
        return;
    ARRAY_FREE(&sites->slots);
    ARRAY_FREE(&sites->free_slots);
    idmap_free(&sites->slot_by_key);
    idmap_free(&sites->site_by_stack);
    stack_table_free(&sites->table);
    free(sites);
}

/* An id is its slot plus one, under the number of sites that the slot has had. */
static struct site *find(const struct sites *sites, site_id id)
{
    size_t slot = (size_t)(id & SITE_LIMIT) - 1;
    struct site *site = sites && slot < sites->slots.count ? &sites->slots.items[slot] : NULL;
    return site && site->id == id && site->line ? site : NULL;
}

const struct site *sites_get(const struct sites *sites, site_id id)
{
    return find(sites, id);
}

/* Keeps the quarter that had most time and the quarter that was used last, and so their callers. */
static void forget_minor_sites(struct sites *sites)
{
    size_t count = sites->slots.count;
    double *seconds = calloc(2 * count, sizeof *seconds), *uses = seconds + count;
    if (!seconds)
        return;
    for (size_t i = 0; i < count; i++) {
        seconds[i] = sites->slots.items[i].seconds;
        uses[i] = (double)sites->slots.items[i].used;
    }
    array_sort(seconds, count, sizeof *seconds, compare_doubles);
    array_sort(uses, count, sizeof *uses, compare_doubles);
    idmap_clear(&sites->slot_by_key);
    idmap_clear(&sites->site_by_stack);
    sites->free_slots.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct site *site = &sites->slots.items[i];
        if (site->seconds > seconds[count * 3 / 4] || (double)site->used > uses[count * 3 / 4])
            idmap_put(&sites->slot_by_key, site->key, i);
        else if (ARRAY_ADD(&sites->free_slots, i))
            *site = (struct site){.id = site->id};
    }
    free(seconds);
}

/* Examples come and go, and leave their frames behind in the table. */
static void tidy_table(struct sites *sites)
{
    struct stack_table table = {0};
    ARRAY_EACH (site, &sites->slots) {
        site->line = stack_table_copy(&table, site->line);
        site->example =
            stack_table_is_full(&table) ? site->line : stack_table_copy(&table, site->example);
    }
    stack_table_free(&sites->table);
    sites->table = table;
    sites->kept_after_tidying = table.kept.count;
}

static uint64_t extend(uint64_t hash, uint64_t more)
{
    return (hash ^ more ^ hash >> 31) * UINT64_C(0x9e3779b97f4a7c15) + 1;
}

static struct site *find_or_add(struct sites *sites, const struct site *caller,
                                const struct code_frame *frame, const struct stack *level,
                                enum routine routine)
{
    uint64_t call = extend(caller ? caller->key : routine, frame->name_hash);
    struct site site = {.caller = caller ? caller->id : 0,
                        .routine = routine,
                        /* Any allocation may set the collector off. */
                        .function = routine == ROUTINE_COLLECTOR ? 1 : call,
                        .key = extend(call, (uint64_t)frame->line)};
    size_t slot = idmap_get(&sites->slot_by_key, site.key);
    if (slot != IDMAP_NONE)
        return &sites->slots.items[slot];
    site.line = stack_table_push(&sites->table, NULL, frame);
    site.example = stack_table_copy(&sites->table, level);
    site.is_in_loader = stack_is_in_loader(level);
    if (sites->free_slots.count > 0)
        slot = sites->free_slots.items[--sites->free_slots.count];
    else if (sites->slots.count < SITE_LIMIT && ARRAY_PUSH(&sites->slots))
        slot = sites->slots.count - 1;
    if (slot == IDMAP_NONE || !site.line)
        return NULL;
    site.id = ((sites->slots.items[slot].id | SITE_LIMIT) + 1) | (site_id)(slot + 1);
    sites->slots.items[slot] = site;
    idmap_put(&sites->slot_by_key, site.key, slot);
    return &sites->slots.items[slot];
}

/* Until Python 3.12 each has a frame of its own, and a generator expression still has. */
static bool is_comprehension(const struct code_frame *frame)
{
    return *frame->function == '<' &&
           (text_ends_with(frame->function, "comp>") || strcmp(frame->function, "<genexpr>") == 0);
}

/*
 * Without the native frames that a few samples of a Python line have beneath it. The gap in a deep
 * stack has no file, and may be among those.
 */
static const struct stack *python_part(const struct stack *stack)
{
    const struct stack *level = stack;
    while (level && (level->frame.is_native || !*level->frame.file))
        level = level->caller;
    return level ? level : stack;
}

static site_id site_of(struct sites *sites, const struct stack *stack)
{
    const struct stack *levels[STACK_DEPTH_LIMIT], *telling = stack_telling_frame(stack);
    enum routine routine = routine_between(python_part(stack), telling);
    const struct site *site = NULL;
    const struct stack *last = NULL;
    struct code_frame frame = {0};
    for (size_t i = 0, depth = stack_unfold(telling, levels); i < depth; i++) {
        const struct stack *level = levels[i];
        if (level->author != telling->author || level->frame.is_native != telling->frame.is_native)
            continue;
        bool is_same_function =
            last && is_comprehension(&level->frame) && strcmp(level->frame.file, frame.file) == 0;
        if (last && !is_same_function && !(site = find_or_add(sites, site, &frame, last, routine)))
            return 0;
        frame = is_same_function ? frame : level->frame;
        frame.line = level->frame.line;
        last = level;
    }
    site = last ? find_or_add(sites, site, &frame, stack, routine) : NULL;
    return site ? site->id : 0;
}

/* Running votes, in which one that has most of the time wins. */
static void vote(struct sites *sites, struct site *site, const struct stack *stack, double seconds)
{
    const struct stack *python = python_part(stack);
    bool agrees = site->example && python_part(site->example)->hash == python->hash;
    site->example_margin += agrees ? seconds : -seconds;
    if (site->example_margin < 0 || (agrees && python != stack))
        site->example = stack_table_copy(&sites->table, stack);
    site->example_margin = fabs(site->example_margin);
    if (python == stack)
        return;
    enum routine routine = routine_between(stack, python);
    site->native_routine = site->native_margin > 0 ? site->native_routine : routine;
    site->native_margin += routine == site->native_routine ? 1 : -1;
}

site_id sites_take(struct sites *sites, const struct stack *stack, double seconds)
{
    if (!sites || !stack)
        return 0;
    if (sites->slots.count - sites->free_slots.count > SITE_LIMIT - STACK_DEPTH_LIMIT)
        forget_minor_sites(sites);
    if (stack_table_is_full(&sites->table) &&
        sites->table.kept.count > sites->kept_after_tidying * 3 / 2)
        tidy_table(sites);
    if (sites->site_by_stack.count >= KNOWN_STACK_LIMIT)
        idmap_clear(&sites->site_by_stack);
    size_t id = idmap_get(&sites->site_by_stack, stack->hash);
    if (id == IDMAP_NONE) {
        id = site_of(sites, stack);
        idmap_put(&sites->site_by_stack, stack->hash, id);
    }
    struct site *site = find(sites, (site_id)id);
    if (site && seconds > 0)
        vote(sites, site, stack, seconds);
    for (sites->uses++; site; site = find(sites, site->caller)) {
        site->seconds += seconds;
        site->used = sites->uses;
    }
    return (site_id)id;
}

static size_t list_path(const struct sites *sites, site_id id, const struct site **path)
{
    size_t depth = 0;
    for (const struct site *site; depth < STACK_DEPTH_LIMIT && (site = find(sites, id));
         id = site->caller)
        path[depth++] = site;
    return depth;
}

int sites_compare(const struct sites *sites, site_id a, site_id b)
{
    const struct site *a_path[STACK_DEPTH_LIMIT], *b_path[STACK_DEPTH_LIMIT];
    size_t a_depth = list_path(sites, a, a_path), b_depth = list_path(sites, b, b_path);
    while (a_depth > 0 && b_depth > 0) {
        const struct code_frame *left = &a_path[--a_depth]->line->frame;
        const struct code_frame *right = &b_path[--b_depth]->line->frame;
        if (!frames_share_function(left, right))
            return COMPARE(left->name_hash, right->name_hash);
        if (left->line != right->line)
            return COMPARE(left->line, right->line);
    }
    return COMPARE(a_depth, b_depth);
}
