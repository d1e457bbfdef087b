#include "sources/stacks/perf_snapshot.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    RING_BYTES = 64 << 10, /* a whole number of pages on every machine */
    /* The timer repeats while the thread is in the kernel, so a shorter one would slow it there. */
    TIMER_NS = 200000,
    PATIENCE_NS = 3000000,
};

/* The registers that unwinding needs, in perf's order, with their numbers there and in DWARF. */
#if defined(__x86_64__)
static const struct {
    int perf, dwarf;
} wanted[] = {{1, 3}, {6, 6}, {7, 7}, {8, 16}};
#else
static const struct {
    int perf, dwarf;
} wanted[] = {{29, 29}, {30, 30}, {31, 31}, {32, -1}};
#endif
enum {
    STACK_POINTER = 2,
    PROGRAM_COUNTER = 3,
};

struct sample_start {
    struct perf_event_header header;
    uint64_t abi, registers[COUNT_OF(wanted)], stack_size;
};

static void set_register(struct stack_copy *copy, size_t position, uint64_t value)
{
    int number = wanted[position].dwarf;
    if (number < 0)
        return;
    copy->registers[number] = value;
    copy->known_registers |= UINT64_C(1) << number;
}

void stack_copy_begin(struct stack_copy *copy, uint64_t stack_pointer, uint64_t instruction)
{
    *copy =
        (struct stack_copy){.instruction = instruction, .address = stack_pointer, .pages = ~0ULL};
    set_register(copy, STACK_POINTER, stack_pointer);
    set_register(copy, PROGRAM_COUNTER, instruction);
}

static size_t mapped_bytes(void)
{
    return RING_BYTES + (size_t)sysconf(_SC_PAGESIZE);
}

int perf_snapshot_open(struct perf_snapshot *snapshot, int tid)
{
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_SW_TASK_CLOCK,
                                    .sample_period = TIMER_NS,
                                    .sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                                    .disabled = true,
                                    .wakeup_events = 1,
                                    .sample_stack_user = SNAPSHOT_BYTES};
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        event.sample_regs_user |= UINT64_C(1) << wanted[i].perf;
    int fd = (int)syscall(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    /* Few users may interrupt the kernel too. */
    event.exclude_kernel = event.exclude_hv = true;
    if (fd < 0)
        fd = (int)syscall(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return errno;
    void *ring = mmap(NULL, mapped_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED) {
        close(fd);
        return ENOMEM;
    }
    *snapshot = (struct perf_snapshot){fd, ring, false};
    return 0;
}

void perf_snapshot_close(struct perf_snapshot *snapshot)
{
    if (snapshot->ring) {
        munmap(snapshot->ring, mapped_bytes());
        close(snapshot->fd);
    }
    *snapshot = (struct perf_snapshot){0};
}

static void read_ring(const struct perf_snapshot *snapshot, uint64_t position, void *bytes,
                      size_t size)
{
    const char *data = (const char *)snapshot->ring + mapped_bytes() - RING_BYTES;
    size_t start = position % RING_BYTES, first = MIN(size, RING_BYTES - start);
    memcpy(bytes, data + start, first);
    memcpy((char *)bytes + first, data, size - first);
}

/* Empties the ring, and gives the position of the last sample that was in it, or UINT64_MAX. */
static uint64_t drain(struct perf_snapshot *snapshot)
{
    uint64_t head = __atomic_load_n(&snapshot->ring->data_head, __ATOMIC_ACQUIRE);
    uint64_t last = UINT64_MAX;
    for (uint64_t position = snapshot->ring->data_tail; position < head;) {
        struct perf_event_header header;
        read_ring(snapshot, position, &header, sizeof header);
        last = header.type == PERF_RECORD_SAMPLE ? position : last;
        position += MAX(header.size, sizeof header);
    }
    /* Nothing overwrites it, since the kernel takes no more until it is asked again. */
    __atomic_store_n(&snapshot->ring->data_tail, head, __ATOMIC_RELEASE);
    snapshot->is_armed &= last == UINT64_MAX;
    return last;
}

bool perf_snapshot_take(struct perf_snapshot *snapshot, struct stack_copy *copy,
                        uint8_t bytes[SNAPSHOT_BYTES])
{
    struct pollfd ready = {snapshot->fd, POLLIN, 0};
    /* One that came too late for the last call is of another moment. */
    if (drain(snapshot) != UINT64_MAX)
        ppoll(&ready, 1, &(struct timespec){0}, NULL);
    if (!snapshot->is_armed && ioctl(snapshot->fd, PERF_EVENT_IOC_REFRESH, 1) != 0)
        return false;
    snapshot->is_armed = true;
    ppoll(&ready, 1, &(struct timespec){0, PATIENCE_NS}, NULL);
    uint64_t position = drain(snapshot), used_size = 0;
    struct sample_start start;
    if (position == UINT64_MAX)
        return false;
    read_ring(snapshot, position, &start, sizeof start);
    if (start.abi != PERF_SAMPLE_REGS_ABI_64 || start.stack_size > SNAPSHOT_BYTES)
        return false;
    read_ring(snapshot, position + sizeof start + start.stack_size, &used_size, sizeof used_size);
    stack_copy_begin(copy, start.registers[STACK_POINTER], start.registers[PROGRAM_COUNTER]);
    for (size_t i = 0; i < STACK_POINTER; i++)
        set_register(copy, i, start.registers[i]);
    copy->size = MIN(used_size, start.stack_size);
    copy->bytes = bytes;
    read_ring(snapshot, position + sizeof start, bytes, copy->size);
    return true;
}
