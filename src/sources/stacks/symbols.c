#include "sources/stacks/symbols.h"

enum {
    HUGE_TABLE_BYTES = 1 << 20
};

/* Of several names for one function, the plainest comes last. */
static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    int order = COMPARE(strspn(b->name, "_"), strspn(a->name, "_"));
    return order ? order : COMPARE(strcspn(b->name, "@"), strcspn(a->name, "@"));
}

static void add_function(struct symbols *symbols, const GElf_Sym *entry, uint64_t address,
                         const char *name)
{
    if (name && *name && GELF_ST_TYPE(entry->st_info) == STT_FUNC && entry->st_size > 0 &&
        entry->st_shndx != SHN_UNDEF)
        (void)ARRAY_ADD(&symbols->sorted, ((struct symbol){address, entry->st_size, name}));
}

/* False if it has a whole table of its own that is not huge. */
static bool read_only_exports(struct symbols *symbols, Dwfl_Module *module)
{
    GElf_Addr bias;
    GElf_Shdr header, exports = {0};
    Elf *elf = dwfl_module_getelf(module, &bias);
    Elf_Data *data = NULL;
    bool has_small_table = false;
    for (Elf_Scn *section = NULL;
         elf && (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        has_small_table |= header.sh_type == SHT_SYMTAB && header.sh_size <= HUGE_TABLE_BYTES;
        if (header.sh_type == SHT_DYNSYM) {
            exports = header;
            data = elf_getdata(section, NULL);
        }
    }
    GElf_Sym entry;
    for (int i = 0; !has_small_table && data && gelf_getsym(data, i, &entry); i++)
        add_function(symbols, &entry, entry.st_value + bias,
                     elf_strptr(elf, exports.sh_link, entry.st_name));
    return !has_small_table;
}

static void read_symbols(struct symbols *symbols, Dwfl_Module *module, bool is_frugal)
{
    symbols->is_read = true;
    int count = is_frugal && read_only_exports(symbols, module) ? 0 : dwfl_module_getsymtab(module);
    for (int i = 1; i < count; i++) {
        GElf_Sym entry;
        GElf_Addr address;
        const char *name = dwfl_module_getsym_info(module, i, &entry, &address, NULL, NULL, NULL);
        if (name)
            add_function(symbols, &entry, address, name);
    }
    ARRAY_SORT(&symbols->sorted, compare_symbols);
}

const char *symbols_find(struct symbols *symbols, Dwfl_Module *module, uint64_t address,
                         bool is_frugal)
{
    if (!symbols->is_read)
        read_symbols(symbols, module, is_frugal);
    size_t low = 0;
    for (size_t high = symbols->sorted.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (symbols->sorted.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct symbol *before = low ? &symbols->sorted.items[low - 1] : NULL;
    return before && address - before->address < before->size ? before->name : NULL;
}
