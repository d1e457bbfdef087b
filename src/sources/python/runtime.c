#include "sources/python/runtime.h"

#include <gelf.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "procfs/mapping.h"
#include "sources/stacks/elf_file.h"
#include "sources/stacks/remote.h"

enum wanted {
    WANTED_RUNTIME,
    WANTED_VERSION,
    WANTED_IN_ANY,
    WANTED_SINCE_3_9,
    WANTED_SINCE_3_10,
    WANTED_COUNT,
};

static void read_symbols(Elf *elf, Elf_Scn *section, const GElf_Shdr *header,
                         uint64_t addresses[WANTED_COUNT])
{
    static const char *const names[WANTED_COUNT] = {"_PyRuntime", "Py_Version", "Py_GetVersion",
                                                    "PyFrame_GetCode", "PyIter_Send"};
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);
        if (!name || symbol.st_shndx == SHN_UNDEF || !text_starts_with(name + (*name == '_'), "Py"))
            continue;
        for (enum wanted wanted = 0; wanted < WANTED_COUNT; wanted++)
            if (strcmp(name, names[wanted]) == 0)
                addresses[wanted] = symbol.st_value;
    }
}

/* A static program exports nothing. Its runtime has a section of its own, from 3.10 on. */
static void find_symbols(Elf *elf, uint64_t addresses[WANTED_COUNT])
{
    size_t names = 0;
    Elf_Scn *all_symbols = NULL;
    GElf_Shdr header;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && header.sh_type == SHT_DYNSYM)
            read_symbols(elf, section, &header, addresses);
        else if (name && header.sh_type == SHT_SYMTAB)
            all_symbols = section;
        else if (name && strcmp(name, ".PyRuntime") == 0)
            addresses[WANTED_RUNTIME] = header.sh_addr;
    }
    if (!addresses[WANTED_IN_ANY] && all_symbols && gelf_getshdr(all_symbols, &header))
        read_symbols(elf, all_symbols, &header, addresses);
}

/* By its code, since a file that is also mapped as plain data has a second beginning. */
static bool find_bias(Elf *elf, const struct mapping *code, uint64_t *bias)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X) ||
            segment.p_offset >= code->offset + (code->end - code->start) ||
            segment.p_offset + segment.p_filesz <= code->offset)
            continue;
        *bias = code->start - code->offset - (segment.p_vaddr - segment.p_offset);
        return true;
    }
    return false;
}

static struct python_runtime unknown(const char *version)
{
    struct python_runtime runtime = {.presence = PYTHON_UNKNOWN_VERSION};
    TEXT_COPY(runtime.version, version);
    return runtime;
}

static struct python_runtime judge(int pid, const uint64_t addresses[WANTED_COUNT], uint64_t bias)
{
    struct python_runtime runtime = {PYTHON_FOUND, .address = bias + addresses[WANTED_RUNTIME]};
    uint64_t words[DEBUG_OFFSETS_WORDS] = {0};
    if (addresses[WANTED_IN_ANY] && !addresses[WANTED_SINCE_3_9])
        return unknown("3.8 or older");
    remote_read(pid, runtime.address, words, sizeof words);
    uint32_t version = python_published_version(words);
    if (!version && addresses[WANTED_VERSION])
        version = (uint32_t)remote_word(pid, bias + addresses[WANTED_VERSION]);
    else if (!version && addresses[WANTED_SINCE_3_9])
        version = 3U << 24 | (addresses[WANTED_SINCE_3_10] ? 10U : 9U) << 16;
    int minor = (int)(version >> 16 & 0xff);
    const struct python_layout *layout = version >> 24 == 3 ? python_layout_of(minor, false) : NULL;
    if (layout)
        runtime.layout = *layout;
    if (!layout || !addresses[WANTED_RUNTIME] ||
        (minor >= 13 && !python_layout_published(&runtime.layout, words))) {
        char text[sizeof runtime.version];
        snprintf(text, sizeof text, "%u.%d.%u", version >> 24, minor, version >> 8 & 0xff);
        return unknown(version ? text : "?");
    }
    /* An extension may have brought a libpython along, which is never started. */
    if (!remote_word(pid, runtime.address + (uint64_t)runtime.layout.runtime.interpreters))
        runtime.presence = PYTHON_ABSENT;
    return runtime;
}

static struct python_runtime examine(int pid, Elf *elf, const struct mapping *code)
{
    uint64_t addresses[WANTED_COUNT] = {0}, bias;
    if (elf)
        find_symbols(elf, addresses);
    if ((!addresses[WANTED_RUNTIME] && !addresses[WANTED_IN_ANY]) || !find_bias(elf, code, &bias))
        return (struct python_runtime){.presence = PYTHON_ABSENT};
    struct python_runtime runtime =
        gelf_getclass(elf) == ELFCLASS64 ? judge(pid, addresses, bias) : unknown("32-bit");
    runtime.code_start = code->start;
    runtime.code_end = code->end;
    return runtime;
}

struct python_runtime python_runtime_find(const char *procfs, int pid)
{
    char line[PATH_MAX + 128], path[PATH_MAX], program[PATH_MAX] = "";
    struct python_runtime best = {.presence = PYTHON_ABSENT};
    if (readlink(path_format(path, "%s/%d/exe", procfs, pid), program, sizeof program - 1) < 0)
        return best;
    FILE *maps = fopen(path_format(line, "%s/%d/maps", procfs, pid), "re");
    bool is_ruled_out = maps != NULL;
    while (maps && best.presence != PYTHON_FOUND && fgets(line, sizeof line, maps)) {
        line[strcspn(line, "\n")] = '\0';
        struct mapping code = mapping_of(line);
        if (!code.is_code || !code.is_file)
            continue;
        bool is_program = strcmp(code.path, program) == 0;
        const char *name = path_last_part(code.path);
        if (!is_program && !text_starts_with(name, "libpython") &&
            !text_starts_with(name, "python"))
            continue;
        /* That link also reaches a file that has been deleted. */
        Elf *elf = is_program ? elf_file_open(path)
                              : elf_file_of(procfs, pid, code.start, code.end, code.path);
        struct python_runtime runtime = examine(pid, elf, &code);
        best = runtime.presence == PYTHON_ABSENT ? best : runtime;
        is_ruled_out &= elf && !runtime.code_end;
        elf_end(elf);
    }
    if (maps)
        fclose(maps);
    best.is_ruled_out = is_ruled_out;
    best.is_program = text_starts_with(path_last_part(program), "python");
    return best;
}
