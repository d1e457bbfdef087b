/* What code that was compiled against Debian 12's glibc calls, and glibc 2.28 lacks. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __i386__

/* For the 32-bit Vulkan layer. Before 2.33, glibc's headers gave it another name. */
int fstat64(int descriptor, struct stat64 *status)
{
    return (int)syscall(SYS_fstat64, descriptor, status);
}

#else

/* For libevent. Like glibc's, they have no way to fail. */
void arc4random_buf(void *room, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = getrandom((char *)room + done, size - done, 0);
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            abort();
    }
}

uint32_t arc4random(void)
{
    uint32_t number;
    arc4random_buf(&number, sizeof number);
    return number;
}

#endif
