/* The least that a recorder of system and disk figures could do. Usage: bare_reads SAMPLES FILE */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static const char *const paths[] = {"/proc/stat",         "/proc/meminfo",
                                        "/proc/pressure/cpu", "/proc/pressure/memory",
                                        "/proc/pressure/io",  "/proc/diskstats"};
    enum {
        COUNT = sizeof paths / sizeof *paths
    };
    static char text[65536];
    int fds[COUNT];
    int output = argc == 3 ? open(argv[2], O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
    if (output < 0)
        return 2;
    for (int i = 0; i < COUNT; i++)
        fds[i] = open(paths[i], O_RDONLY);

    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        sleep(1);
        for (int i = 0; i < COUNT; i++)
            if (fds[i] >= 0 && pread(fds[i], text, sizeof text, 0) < 0)
                return 1;
        if (write(output, text, 100) != 100)
            return 1;
    }
    return 0;
}
