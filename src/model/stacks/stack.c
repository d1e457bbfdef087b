#include "model/stacks/stack.h"

#include "base/file.h"
#include "base/text.h"

static bool starts_with_any(const char *text, const char *const *starts)
{
    for (; *starts; starts++)
        if (text_starts_with(text, *starts))
            return true;
    return false;
}

/* PREFIX/lib/python3.12/, with lib64 or a t for free threads; or PREFIX/lib/python312.zip. */
static bool is_standard_library(const char *path)
{
    for (const char *at = path; (at = strstr(at, "/python3")); at++) {
        size_t before = (size_t)(at - path);
        const char *version = at + strlen("/python3");
        const char *end = version + strspn(version, ".0123456789t");
        bool is_in_lib = (before >= 3 && strncmp(at - 3, "lib", 3) == 0) ||
                         (before >= 5 && strncmp(at - 5, "lib64", 5) == 0);
        if (is_in_lib && (*end == '/' || text_starts_with(end, "zip")))
            return true;
    }
    return false;
}

static const char *const installed[] = {
    "site-packages/", "dist-packages/",  ".egg/", "/torchinductor_",
    "/.triton/",      "include/gpuwhy/", NULL,
};

static enum author author_of_python(const struct code_frame *frame)
{
    /* Code that was typed or piped in, or is a notebook's cell. Libraries make up other names. */
    static const char *const typed[] = {"<stdin>", "<ipython-input", "<python-input", "<console>",
                                        NULL};
    const char *file = frame->file;
    if (*file == '<')
        return starts_with_any(file, typed)    ? AUTHOR_USER
               : strcmp(file, "<string>") == 0 ? AUTHOR_PACKAGE
                                               : AUTHOR_SYSTEM;
    if (text_has_any(file, installed))
        return AUTHOR_PACKAGE;
    if (is_standard_library(file))
        return AUTHOR_SYSTEM;
    /* Such as bin/torchrun, which pip writes to call a package. */
    const char *name = path_last_part(file);
    bool is_launcher = name - file >= 4 && strncmp(name - 4, "bin/", 4) == 0 &&
                       !strchr(name, '.') && strcmp(frame->function, "<module>") == 0;
    return is_launcher ? AUTHOR_PACKAGE : AUTHOR_USER;
}

static enum author author_of_native(const struct code_frame *frame)
{
    static const char *const runtimes[] = {
        "libc.so", "libc-",     "ld-",      "libpthread", "libm.so",   "libm-",   "libdl",
        "librt",   "libstdc++", "libgcc_s", "libc++",     "libpython", "python3", NULL};
    static const char *const system_folders[] = {"/usr/", "/lib", "/bin/", "/sbin/", "/nix/", NULL};
    static const char *const start_up[] = {"_start", "__libc_", NULL};
    const char *name = path_last_part(frame->file);
    if (frame->line == 0 &&
        (starts_with_any(name, runtimes) || starts_with_any(frame->function, start_up)))
        return AUTHOR_SYSTEM;
    if (starts_with_any(frame->file, system_folders) || text_has_any(frame->file, installed))
        return AUTHOR_PACKAGE;
    /* Nothing tells the user's own library from one that was bundled, except its lines. */
    return frame->line == 0 && strstr(name, ".so") ? AUTHOR_PACKAGE : AUTHOR_USER;
}

enum author author_of(const struct code_frame *frame)
{
    if (!*frame->file || *frame->file == '[')
        return AUTHOR_SYSTEM;
    return frame->is_native ? author_of_native(frame) : author_of_python(frame);
}

enum {
    /* These take about 4 MiB. */
    KEPT_LIMIT = 32768,
    BLOCK_LIMIT = 24,
};

static uint64_t mix(uint64_t hash, uint64_t more)
{
    hash = (hash ^ more) * UINT64_C(0x9e3779b97f4a7c15);
    return (hash ^ hash >> 29) + 1;
}

struct code_frame code_frame_of(const char *function, const char *file, int line, bool is_native)
{
    uint64_t hash = mix(text_hash(TEXT_HASH_SEED, function), is_native);
    return (struct code_frame){function, file, text_hash(hash, file), line, is_native};
}

uint64_t code_frame_hash(const struct code_frame *frame)
{
    return mix(frame->name_hash, (uint64_t)frame->line);
}

static uint64_t hash_of(uint64_t caller_hash, const struct code_frame *frame)
{
    return mix(mix(caller_hash, 0), code_frame_hash(frame));
}

static const void *find(const struct stack_table *table, uint64_t hash)
{
    size_t position = idmap_get(&table->by_hash, hash);
    return position == IDMAP_NONE ? NULL : table->kept.items[position];
}

static const void *keep(struct stack_table *table, uint64_t hash, const void *bytes, size_t size)
{
    const void *copy = text_pool_copy(&table->pool, bytes, size);
    bool is_kept = copy && ARRAY_ADD(&table->kept, copy) &&
                   idmap_put(&table->by_hash, hash, table->kept.count - 1);
    return is_kept ? copy : NULL;
}

/* The lowest bit of a key tells a name from a stack, whatever the hashes. */
static const char *keep_name(struct stack_table *table, const char *name, size_t size)
{
    char cut[FILE_NAME_SIZE];
    text_copy(cut, size, name);
    uint64_t key = text_hash(TEXT_HASH_SEED, cut) | 1;
    const char *known = find(table, key);
    return known ? known : keep(table, key, cut, strlen(cut) + 1);
}

static size_t depth_of(const struct stack *stack)
{
    size_t depth = 0;
    for (; stack; stack = stack->caller)
        depth++;
    return depth;
}

const struct stack *stack_table_push(struct stack_table *table, const struct stack *caller,
                                     const struct code_frame *frame)
{
    struct stack stack = {caller, *frame, hash_of(caller ? caller->hash : 0, frame), AUTHOR_SYSTEM};
    const struct stack *known = find(table, stack.hash << 1);
    if (known || depth_of(caller) == STACK_DEPTH_LIMIT)
        return known;
    stack.frame.function = keep_name(table, frame->function, FUNCTION_NAME_SIZE);
    stack.frame.file = keep_name(table, frame->file, FILE_NAME_SIZE);
    if (!stack.frame.function || !stack.frame.file)
        return NULL;
    stack.author = author_of(&stack.frame);
    return keep(table, stack.hash << 1, &stack, sizeof stack);
}

const struct stack *stack_table_add(struct stack_table *table, const struct code_frame *frames,
                                    size_t depth)
{
    const struct code_frame *chosen[STACK_DEPTH_LIMIT];
    struct code_frame gap;
    size_t count = MIN(depth, STACK_DEPTH_LIMIT);
    for (size_t level = 0; level < count; level++)
        chosen[level] = &frames[(level < STACK_DEPTH_LIMIT / 2 ? depth : count) - 1 - level];
    if (depth > count) {
        gap = code_frame_of(STACK_GOES_ON, "", 0, false);
        chosen[STACK_DEPTH_LIMIT / 2] = &gap;
    }
    uint64_t hash = 0;
    for (size_t level = 0; level < count; level++)
        hash = hash_of(hash, chosen[level]);
    const struct stack *stack = count ? find(table, hash << 1) : NULL;
    if (stack)
        return stack;
    for (size_t level = 0; level < count; level++)
        if (!(stack = stack_table_push(table, stack, chosen[level])))
            break;
    return stack;
}

const struct stack *stack_table_copy(struct stack_table *table, const struct stack *stack)
{
    const struct stack *levels[STACK_DEPTH_LIMIT];
    const struct stack *copy = stack ? find(table, stack->hash << 1) : NULL;
    size_t depth = copy || !stack ? 0 : stack_unfold(stack, levels);
    for (size_t level = 0; level < depth; level++)
        if (!(copy = stack_table_push(table, copy, &levels[level]->frame)))
            break;
    return copy;
}

const struct stack *stack_table_add_text(struct stack_table *table, const char *text)
{
    struct stack_frame lines[STACK_DEPTH_LIMIT + 1];
    const struct stack *stack = NULL;
    for (size_t depth = MIN(stack_split(text, lines), STACK_DEPTH_LIMIT); depth-- > 0;) {
        char function[FUNCTION_NAME_SIZE], file[FILE_NAME_SIZE];
        text_copy_span(function, sizeof function, lines[depth].text, lines[depth].function_length);
        text_copy_span(file, sizeof file, lines[depth].file, lines[depth].file_length);
        struct code_frame frame = code_frame_of(function, file, 0, true);
        if (!(stack = stack_table_push(table, stack, &frame)))
            break;
    }
    return stack;
}

bool stack_table_is_full(const struct stack_table *table)
{
    return table->kept.count >= KEPT_LIMIT || table->pool.block >= BLOCK_LIMIT;
}

void stack_table_free(struct stack_table *table)
{
    text_pool_free(&table->pool);
    ARRAY_FREE(&table->kept);
    idmap_free(&table->by_hash);
}

size_t stack_unfold(const struct stack *stack, const struct stack *levels[STACK_DEPTH_LIMIT])
{
    size_t depth = depth_of(stack);
    for (size_t level = depth; stack; stack = stack->caller)
        levels[--level] = stack;
    return depth;
}

const struct stack *stack_telling_frame(const struct stack *stack)
{
    const struct stack *best = stack;
    for (; stack; stack = stack->caller) {
        /* In a Python program, native frames only say what a line was doing. */
        bool is_made_up = best->frame.is_native || *best->frame.file == '[';
        bool is_python = !stack->frame.is_native && *stack->frame.file != '[' && *stack->frame.file;
        if (is_python ? is_made_up || stack->author > best->author
                      : is_made_up && stack->author > best->author)
            best = stack;
    }
    return best;
}
