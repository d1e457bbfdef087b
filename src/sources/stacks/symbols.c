#include "sources/stacks/symbols.h"

/* Of several names for one function, the plainest comes last. */
static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    int order = COMPARE(strspn(b->name, "_"), strspn(a->name, "_"));
    return order ? order : COMPARE(strcspn(b->name, "@"), strcspn(a->name, "@"));
}

static void read_symbols(struct symbols *symbols, Dwfl_Module *module)
{
    symbols->is_read = true;
    for (int i = 1, count = dwfl_module_getsymtab(module); i < count; i++) {
        GElf_Sym entry;
        GElf_Addr address;
        const char *name = dwfl_module_getsym_info(module, i, &entry, &address, NULL, NULL, NULL);
        if (name && *name && GELF_ST_TYPE(entry.st_info) == STT_FUNC && entry.st_size > 0 &&
            entry.st_shndx != SHN_UNDEF)
            (void)ARRAY_ADD(&symbols->sorted, ((struct symbol){address, entry.st_size, name}));
    }
    ARRAY_SORT(&symbols->sorted, compare_symbols);
}

const char *symbols_find(struct symbols *symbols, Dwfl_Module *module, uint64_t address)
{
    if (!symbols->is_read)
        read_symbols(symbols, module);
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
