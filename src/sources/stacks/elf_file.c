#include "sources/stacks/elf_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

/* Opening a device might do something. */
Elf *elf_file_open(const char *path)
{
    struct stat status;
    elf_version(EV_CURRENT);
    int fd = stat(path, &status) == 0 && S_ISREG(status.st_mode)
                 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
                 : -1;
    Elf *elf = fd >= 0 ? elf_begin(fd, ELF_C_READ_MMAP, NULL) : NULL;
    if (elf)
        elf_cntl(elf, ELF_C_FDDONE);
    if (fd >= 0)
        close(fd);
    return elf;
}

Elf *elf_file_of(const char *procfs, int pid, uint64_t start, uint64_t end, const char *name)
{
    char path[PATH_MAX];
    /* The first way also reaches a file that was deleted, but takes root. */
    Elf *elf = elf_file_open(path_format(path, "%s/%d/map_files/%llx-%llx", procfs, pid,
                                         (unsigned long long)start, (unsigned long long)end));
    return elf ? elf : elf_file_open(path_format(path, "%s/%d/root%s", procfs, pid, name));
}
