#include "sources/stacks/source_lines.h"

#include <dwarf.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* libdw unpacks all of a file's debugging information before it gives one line. */
    DEBUG_INFO_LIMIT = 64 << 20,
    KEPT_LIMIT = 1 << 16,
};

static bool has_small_line_table(Dwfl_Module *module)
{
    Elf *elf = dwfl_module_getelf(module, &(GElf_Addr){0});
    size_t names = 0;
    GElf_Shdr header;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && strcmp(name, ".debug_info") == 0)
            return header.sh_size < DEBUG_INFO_LIMIT / (header.sh_flags & SHF_COMPRESSED ? 4 : 1);
    }
    return false;
}

static const char *name_of(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    const char *name =
        dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    name = name ? name : dwarf_diename(function);
    return name ? name : "?";
}

static struct source_line call_of(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Files *files = NULL;
    Dwarf_Word file = 0, line = 0;
    if (dwarf_getsrcfiles(unit, &files, NULL) != 0 ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) != 0)
        return (struct source_line){0};
    return (struct source_line){NULL, dwarf_filesrc(files, file, NULL, NULL),
                                (int)(line & INT32_MAX)};
}

/* Of too many inlined functions the outermost are kept, since the inner ones are libraries'. */
static bool add_lines(struct source_lines *lines, Dwfl_Module *module, uint64_t address)
{
    struct source_line line = {0};
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, &bias), *lexical = NULL, *scopes = NULL;
    Dwfl_Line *row = dwfl_module_getsrc(module, address);
    line.file = row ? dwfl_lineinfo(row, NULL, &line.line, NULL, NULL, NULL) : NULL;
    /* The first call goes on where an inlined function is defined; the second, where it was put. */
    int count = unit && dwarf_getscopes(unit, address - bias, &lexical) > 0
                    ? dwarf_getscopes_die(lexical, &scopes)
                    : 0;
    int left = 0;
    bool is_added = true;
    for (int i = 0; i < count; i++)
        left += dwarf_tag(&scopes[i]) == DW_TAG_inlined_subroutine;
    for (int i = 0; i < count; i++) {
        if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
            continue;
        line.function = name_of(&scopes[i]);
        if (left-- <= INLINE_DEPTH_LIMIT)
            is_added &= ARRAY_ADD(&lines->found, line);
        line = call_of(unit, &scopes[i]);
    }
    free(lexical);
    free(scopes);
    return is_added && ARRAY_ADD(&lines->found, line);
}

const struct source_line *source_lines_at(struct source_lines *lines, Dwfl_Module *module,
                                          uint64_t address)
{
    if (!lines->is_asked)
        lines->has_table = has_small_line_table(module);
    lines->is_asked = true;
    if (!lines->has_table)
        return NULL;
    if (lines->found.count >= KEPT_LIMIT) {
        lines->found.count = 0;
        idmap_clear(&lines->first_by_address);
    }
    size_t first = idmap_get(&lines->first_by_address, address);
    if (first == IDMAP_NONE) {
        first = lines->found.count;
        if (!add_lines(lines, module, address))
            return NULL;
        idmap_put(&lines->first_by_address, address, first);
    }
    return &lines->found.items[first];
}

void source_lines_free(struct source_lines *lines)
{
    ARRAY_FREE(&lines->found);
    idmap_free(&lines->first_by_address);
}
