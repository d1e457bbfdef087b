#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "planted.h"

enum {
    DATA_SIZE = 128 << 20, /* of the file "data", which accuracy.py makes */
    BLOCK_SIZE = 64 << 10,
};

static _Alignas(4096) char block[4 << 20];

void spin_for(int64_t ns)
{
    for (int64_t end_ns = clock_thread_cpu() + ns; clock_thread_cpu() < end_ns;)
        for (volatile int i = 0; i < 20000; i = i + 1)
            continue;
}

void sleep_until(int64_t ns)
{
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                    &(struct timespec){ns / NS_PER_S, ns % NS_PER_S}, NULL);
}

void sleep_for(int64_t ns)
{
    nanosleep(&(struct timespec){ns / NS_PER_S, ns % NS_PER_S}, NULL);
}

static off_t next_offset(void)
{
    static _Thread_local uint64_t position;
    position = position * 6364136223846793005U + (uint64_t)gettid() * 2 + 1;
    return (off_t)(position >> 33) % (DATA_SIZE / BLOCK_SIZE) * BLOCK_SIZE;
}

static void read_directly(int64_t end_ns)
{
    int fd = open("data", O_RDONLY | O_DIRECT | O_CLOEXEC);
    while (clock_now() < end_ns)
        if (pread(fd, block, BLOCK_SIZE, next_offset()) < 0)
            abort();
    close(fd);
}

/* In a cgroup with little memory, the kernel does the evicting. */
static void read_mapped(int64_t end_ns, bool evicts)
{
    static volatile char *data;
    static int fd;
    if (!data) {
        fd = open("data", O_RDONLY | O_CLOEXEC);
        data = mmap(NULL, DATA_SIZE, PROT_READ, MAP_SHARED, fd, 0);
        madvise((char *)data, DATA_SIZE, evicts ? MADV_RANDOM : MADV_NORMAL);
    }
    while (clock_now() < end_ns) {
        off_t offset = next_offset();
        (void)data[offset];
        if (evicts) {
            madvise((char *)data + offset, BLOCK_SIZE, MADV_DONTNEED);
            posix_fadvise(fd, offset, BLOCK_SIZE, POSIX_FADV_DONTNEED);
        }
    }
}

static void write_checkpoint(int64_t end_ns)
{
    int fd = open("checkpoint", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    for (off_t count = 0; clock_now() < end_ns; count++)
        if (pwrite(fd, block, sizeof block, count % 16 * (off_t)sizeof block) < 0 || fsync(fd) != 0)
            abort();
    close(fd);
}

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static void ask_server(int64_t ns)
{
    const char *port = getenv("PLANTED_PORT");
    struct sockaddr_in address = loopback(port ? (int)strtol(port, NULL, 10) : 0);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        write(fd, &ns, sizeof ns) < 0 || read(fd, &ns, sizeof ns) < 0)
        abort();
    close(fd);
}

_Noreturn void serve_slowly(void)
{
    struct sockaddr_in address = loopback(0);
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, length) != 0 || listen(listener, 16) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &length) != 0)
        abort();
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    for (int64_t ns;;) {
        int fd = accept(listener, NULL, NULL);
        if (fork() == 0) {
            sleep_for(read(fd, &ns, sizeof ns) > 0 ? ns : 0);
            _exit(write(fd, &ns, sizeof ns) < 0);
        }
        close(fd);
    }
}

void work_slowly(const char *how, int64_t ns)
{
    if (strcmp(how, "cpu") == 0)
        spin_for(ns);
    else if (strcmp(how, "read") == 0)
        read_directly(clock_now() + ns);
    else if (strcmp(how, "mmap") == 0 || strcmp(how, "thrash") == 0)
        read_mapped(clock_now() + ns, *how == 'm');
    else if (strcmp(how, "write") == 0)
        write_checkpoint(clock_now() + ns);
    else if (strcmp(how, "net") == 0)
        ask_server(ns);
    else if (strcmp(how, "sleep") == 0)
        sleep_for(ns);
}
