/* Opens the ELF files that another process has mapped, also in a container. */
#pragma once

#include <libelf.h>
#include <stdint.h>

/* NULL unless it is a regular file. */
Elf *elf_file_open(const char *path);

/* The file of the mapping from `start` to `end`, which has that name in the process. */
Elf *elf_file_of(const char *procfs, int pid, uint64_t start, uint64_t end, const char *name);
