#include "sources/stacks/address_space.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/scan.h"
#include "base/text.h"
#include "model/stacks/stack.h"
#include "procfs/mapping.h"
#include "sources/stacks/elf_file.h"

enum {
    MAPS_LIMIT = 64 << 20,
    VDSO_LIMIT = 64 << 10,
};

static const char vdso_name[] = "[vdso]";

/* Without the right to trace, ours will do: it is the same for all of one width. */
static Elf *open_vdso(const struct address_space *space, struct code_file *file)
{
    char path[PATH_MAX];
    size_t size = MIN(file->end - file->start, VDSO_LIMIT);
    int fd = open(path_format(path, "%s/%d/mem", space->procfs, space->tid), O_RDONLY | O_CLOEXEC);
    file->image = calloc(1, size);
    bool is_read = file->image && pread(fd, file->image, size, (off_t)file->start) > 0;
    if (fd >= 0)
        close(fd);
    const void *ours = (void *)getauxval(AT_SYSINFO_EHDR); /* NOLINT(performance-no-int-to-ptr) */
    if (file->image && !is_read && ours && file->start > UINT32_MAX)
        is_read = memcpy(file->image, ours, size) != NULL;
    return is_read ? elf_memory(file->image, size) : NULL;
}

static int find_elf(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr start,
                    char **file_name, Elf **elf)
{
    (void)module, (void)file_name;
    const struct address_space *space = *context;
    struct code_file *file = address_space_file(space, start);
    if (!file)
        return -1;
    *elf = strcmp(name, vdso_name) == 0
               ? open_vdso(space, file)
               : elf_file_of(space->procfs, space->tid, file->code_start, file->code_end, name);
    return -1;
}

static void forget_files(struct address_space *space)
{
    dwfl_end(space->dwfl);
    ARRAY_EACH (file, &space->files) {
        free(file->path);
        free(file->image);
        ARRAY_FREE(&file->symbols.sorted);
        source_lines_free(&file->lines);
    }
    ARRAY_FREE(&space->files);
    space->dwfl = NULL;
    space->is_known = false;
}

static void drop_last_unless_code(struct address_space *space)
{
    struct code_file *last =
        space->files.count ? &space->files.items[space->files.count - 1] : NULL;
    if (last && (!last->code_end || !last->path)) {
        free(last->path);
        space->files.count--;
    }
}

/* A file is the mappings in a row that have its name. */
static void list_files(struct address_space *space)
{
    struct code_file *file = NULL;
    for (const char *line = buffer_string(&space->maps); line; line = scan_next_line(line)) {
        struct mapping mapping = mapping_of(line);
        if (!mapping.is_file && !text_starts_with(mapping.path, vdso_name))
            continue;
        if (!file || !file->path || strlen(file->path) != mapping.path_length ||
            memcmp(file->path, mapping.path, mapping.path_length) != 0) {
            drop_last_unless_code(space);
            if (!(file = ARRAY_PUSH(&space->files)))
                return;
            *file = (struct code_file){mapping.start,
                                       .path = strndup(mapping.path, mapping.path_length)};
        }
        file->end = mapping.end;
        if (mapping.is_code) {
            file->code_start = mapping.start;
            file->code_end = mapping.end;
        }
    }
    drop_last_unless_code(space);
}

static void open_files(struct address_space *space)
{
    /* The usual search for debugging information would ask servers too. */
    static const Dwfl_Callbacks callbacks = {find_elf, dwfl_build_id_find_debuginfo, NULL, NULL};
    if (!(space->dwfl = dwfl_begin(&callbacks)))
        return;
    ARRAY_EACH (file, &space->files)
        file->module = dwfl_report_module(space->dwfl, file->path, file->start, file->end);
    dwfl_report_end(space->dwfl, NULL, NULL);
    ARRAY_EACH (file, &space->files) {
        void **context = NULL;
        if (!dwfl_module_info(file->module, &context, NULL, NULL, NULL, NULL, NULL, NULL))
            continue;
        *context = space;
        dwfl_module_getelf(file->module, &(GElf_Addr){0});
    }
}

static void read_maps(const struct address_space *space, struct buffer *all, struct buffer *code)
{
    char path[PATH_MAX], *line = NULL;
    size_t size = 0;
    FILE *maps = fopen(path_format(path, "%s/%d/maps", space->procfs, space->tid), "re");
    while (maps && all->length < MAPS_LIMIT && getline(&line, &size, maps) > 0) {
        buffer_text(all, line);
        buffer_text(code, mapping_of(line).is_code ? line : "");
    }
    free(line);
    if (maps)
        fclose(maps);
}

void address_space_refresh(struct address_space *space)
{
    struct buffer all = {0}, code = {0};
    read_maps(space, &all, &code);
    space->read_ns = clock_now();
    if (code.length == 0 || all.failed || code.failed) {
        buffer_free(&all);
        buffer_free(&code);
        return;
    }
    bool has_changed = strcmp(buffer_string(&code), buffer_string(&space->code_maps)) != 0;
    buffer_free(&space->maps);
    buffer_free(&space->code_maps);
    space->maps = all;
    space->code_maps = code;
    if (!has_changed)
        return;
    forget_files(space);
    list_files(space);
    open_files(space);
}

bool address_space_refresh_if_due(struct address_space *space)
{
    bool is_due = !space->read_ns || clock_now() - space->read_ns > NS_PER_S / 4;
    if (is_due)
        address_space_refresh(space);
    return is_due;
}

struct code_file *address_space_file(const struct address_space *space, uint64_t address)
{
    ARRAY_EACH (file, &space->files)
        if (file->start <= address && address < file->end)
            return file;
    return NULL;
}

static bool is_frugal(const struct address_space *space, const struct code_file *file)
{
    return space->frugality == FRUGAL_WITH_ALL ||
           (space->frugality == FRUGAL_WITH_RUNTIMES &&
            author_of(&(struct code_frame){"", file->path, .is_native = true}) == AUTHOR_SYSTEM);
}

struct code_address address_space_locate(const struct address_space *space, uint64_t address)
{
    struct code_address place = {address_space_file(space, address), address, ""};
    struct code_file *file = place.file;
    if (!file)
        return place;
    GElf_Addr bias = file->start;
    bool is_elf = file->module && dwfl_module_getelf(file->module, &bias);
    const char *name =
        is_elf ? symbols_find(&file->symbols, file->module, address, is_frugal(space, file)) : NULL;
    if (name)
        text_copy_span(place.symbol, sizeof place.symbol, name, strcspn(name, "@"));
    place.offset -= bias;
    return place;
}

uint64_t address_space_end_of(struct address_space *space, uint64_t address)
{
    for (const char *line = buffer_string(&space->maps); line; line = scan_next_line(line))
        if (mapping_of(line).end > address)
            return mapping_of(line).end;
    return 0;
}

void address_space_close(struct address_space *space)
{
    forget_files(space);
    buffer_free(&space->maps);
    buffer_free(&space->code_maps);
    *space = (struct address_space){0};
}
