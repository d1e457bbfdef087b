/* Reads the link of every descriptor of every process once, and prints the CPU time in ms. */
#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/scan.h"

static void visit_process(const char *name, void *procfs)
{
    char path[PATH_MAX];
    DIR *listing =
        is_digit(*name) ? opendir(path_format(path, "%s/%s/fd", (char *)procfs, name)) : NULL;
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (readlinkat(dirfd(listing), entry->d_name, path, sizeof path) < 0)
            continue;
    if (listing)
        closedir(listing);
}

int main(int argc, char **argv)
{
    if (argc != 2 || file_list(argv[1], visit_process, argv[1]) != 0)
        return 1;
    printf("%f\n", (double)clock_own_cpu() / NS_PER_MS);
    return 0;
}
