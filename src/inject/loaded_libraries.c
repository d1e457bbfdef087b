#include "inject/loaded_libraries.h"

#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTBEGIN(performance-no-int-to-ptr): ELF gives its addresses as numbers. */

struct change {
    uintptr_t place, value;
    bool is_made;
};

/* Gives the page's usual protection, or 0 if it is not of this object. */
static int protection_of(const struct dl_phdr_info *object, uintptr_t place, uintptr_t page_size)
{
    int protection = 0;
    bool is_sealed = false;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        uintptr_t start = object->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD && place >= start && place < end)
            protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                         (segment->p_flags & PF_X ? PROT_EXEC : 0);
        else if (segment->p_type == PT_GNU_RELRO)
            is_sealed = place >= start - start % page_size && place < end - end % page_size;
    }
    return is_sealed ? protection & ~PROT_WRITE : protection;
}

static int change_word(struct dl_phdr_info *object, size_t size, void *context)
{
    struct change *change = context;
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    void *page = (void *)(change->place - change->place % page_size);
    int protection = protection_of(object, change->place, page_size);
    (void)size;
    if (protection && mprotect(page, page_size, protection | PROT_WRITE) == 0) {
        __atomic_store_n((uintptr_t *)change->place, change->value, __ATOMIC_RELEASE);
        mprotect(page, page_size, protection);
        change->is_made = true;
    }
    return protection != 0;
}

static bool overwrite(const void *word, uintptr_t value)
{
    struct change change = {(uintptr_t)word, value, false};
    dl_iterate_phdr(change_word, &change);
    return change.is_made;
}

static const ElfW(Dyn) * entry_of(const ElfW(Dyn) * dynamic, ElfW(Sxword) tag)
{
    while (dynamic && dynamic->d_tag != DT_NULL && dynamic->d_tag != tag)
        dynamic++;
    return dynamic && dynamic->d_tag == tag ? dynamic : NULL;
}

static uintptr_t value_of(const ElfW(Dyn) * dynamic, ElfW(Sxword) tag)
{
    const ElfW(Dyn) *entry = entry_of(dynamic, tag);
    return entry ? entry->d_un.d_val : 0;
}

struct rebinding {
    uintptr_t from, to;
    bool has_failed;
};

/* The first `skipped` relocations name no symbol, and in PyTorch they are a million. */
static void rebind_table(struct dl_phdr_info *object, struct rebinding *rebinding, uintptr_t table,
                         size_t size, size_t skipped)
{
    /* The loader has added the base to this address, unless the dynamic section is read-only. */
    const ElfW(Rela) *relocations =
        (const void *)(table < object->dlpi_addr ? table + object->dlpi_addr : table);
    for (size_t i = skipped; table && i < size / sizeof *relocations; i++) {
        struct change change = {object->dlpi_addr + relocations[i].r_offset, rebinding->to, false};
        if (ELF64_R_SYM(relocations[i].r_info) == 0 || change.place % sizeof change.place != 0 ||
            __atomic_load_n((uintptr_t *)change.place, __ATOMIC_RELAXED) != rebinding->from)
            continue;
        change_word(object, 0, &change);
        rebinding->has_failed |= !change.is_made;
    }
}

static int rebind(struct dl_phdr_info *object, size_t size, void *rebinding)
{
    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *dynamic = (const void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
        rebind_table(object, rebinding, value_of(dynamic, DT_JMPREL),
                     value_of(dynamic, DT_PLTREL) == DT_RELA ? value_of(dynamic, DT_PLTRELSZ) : 0,
                     0);
        rebind_table(object, rebinding, value_of(dynamic, DT_RELA), value_of(dynamic, DT_RELASZ),
                     value_of(dynamic, DT_RELACOUNT));
    }
    return 0;
}

bool loaded_function_divert(void *library, const char *name, void (*replacement)(void))
{
    void *original = dlsym(library, name), *found = NULL;
    struct rebinding rebinding = {(uintptr_t)original, (uintptr_t)replacement, false};
    Dl_info about;
    if (!original || !dladdr1(original, &about, &found, RTLD_DL_SYMENT) || !found)
        return false;
    const ElfW(Sym) *symbol = found;
    if (!overwrite(&symbol->st_value, symbol->st_value + rebinding.to - rebinding.from))
        return false;
    /* This also waits for a library that is being loaded, whose pages the loader still changes. */
    if ((uintptr_t)dlsym(library, name) != rebinding.to)
        return false;
    dl_iterate_phdr(rebind, &rebinding);
    return !rebinding.has_failed;
}

/* NOLINTEND(performance-no-int-to-ptr) */

/* The loader matches by the soname, which then lacks its "lib". */
void loaded_library_hide(void *library)
{
    struct link_map *map = NULL;
    const ElfW(Dyn) *soname =
        dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? entry_of(map->l_ld, DT_SONAME) : NULL;
    if (soname)
        overwrite(&soname->d_un.d_val, soname->d_un.d_val + strlen("lib"));
}
