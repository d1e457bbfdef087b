#include "sources/stacks/unwind.h"

#include "base/file.h"

/* libdw keeps its callbacks' argument for good, so this stands in for it. */
static _Thread_local struct walk {
    const struct stack_copy *copy;
    size_t depth_limit;
    struct unwound *unwound;
} walk;

static pid_t no_more_threads(Dwfl *dwfl, void *unused, void **thread)
{
    (void)dwfl, (void)unused, (void)thread;
    return 0;
}

static bool any_thread(Dwfl *dwfl, pid_t tid, void *unused, void **thread)
{
    (void)dwfl, (void)tid, (void)unused, (void)thread;
    return true;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *unused)
{
    (void)dwfl, (void)unused;
    const struct stack_copy *copy = walk.copy;
    size_t size = copy->is_32_bit ? 4 : 8;
    uint64_t offset = address - copy->address;
    *word = 0;
    if (offset < copy->size && size <= copy->size - offset &&
        copy->pages >> offset / COPIED_PAGE & 1 &&
        copy->pages >> (offset + size - 1) / COPIED_PAGE & 1)
        return memcpy(word, copy->bytes + offset, size) != NULL;
    walk.unwound->is_cut = true;
    return false;
}

static bool set_registers(Dwfl_Thread *thread, void *unused)
{
    (void)unused;
    bool is_set = true;
    dwfl_thread_state_register_pc(thread, walk.copy->instruction);
    for (int i = 0; i < DWARF_REGISTER_LIMIT; i++)
        if (walk.copy->known_registers >> i & 1)
            is_set &= dwfl_thread_state_registers(thread, i, 1, &walk.copy->registers[i]);
    return is_set;
}

static int take_frame(Dwfl_Frame *frame, void *unused)
{
    (void)unused;
    struct unwound *unwound = walk.unwound;
    Dwarf_Addr address;
    bool is_exact;
    if (!dwfl_frame_pc(frame, &address, &is_exact))
        return DWARF_CB_ABORT;
    /* A return address may already be in the next function. */
    unwound->addresses[unwound->depth++] = address - !is_exact;
    unwound->is_cut |= unwound->depth == walk.depth_limit;
    return unwound->depth < walk.depth_limit ? DWARF_CB_OK : DWARF_CB_ABORT;
}

bool unwind(struct address_space *space, const struct stack_copy *copy, size_t depth_limit,
            struct unwound *unwound)
{
    static const Dwfl_Thread_Callbacks callbacks = {no_more_threads, any_thread, read_word,
                                                    set_registers,   NULL,       NULL};
    if (!address_space_file(space, copy->instruction))
        address_space_refresh_if_due(space);
    if (!space->dwfl || !copy->pages)
        return false;
    space->is_known =
        space->is_known || dwfl_attach_state(space->dwfl, NULL, space->pid, &callbacks, NULL);
    unwound->depth = unwound->is_cut = 0;
    walk = (struct walk){copy, depth_limit, unwound};
    dwfl_getthread_frames(space->dwfl, space->pid, take_frame, NULL);
    walk = (struct walk){0};
    unwound->is_cut |= unwound->depth == 0;
    if (unwound->depth == 0)
        unwound->addresses[unwound->depth++] = copy->instruction;
    return true;
}

char *unwind_to_text(struct address_space *space, const struct stack_copy *copy)
{
    struct unwound unwound;
    struct buffer frames = {0};
    if (!unwind(space, copy, STACK_DEPTH_LIMIT, &unwound))
        return NULL;
    for (size_t i = 0; i < unwound.depth; i++) {
        struct code_address place = address_space_locate(space, unwound.addresses[i]);
        stack_append_frame(&frames, *place.symbol ? place.symbol : NULL,
                           place.file ? path_last_part(place.file->path) : "", place.offset);
    }
    buffer_text(&frames, unwound.is_cut ? "\n" STACK_GOES_ON : "");
    char *stack = strdup(buffer_string(&frames));
    buffer_free(&frames);
    return stack;
}
