/* The files of /proc and of cgroups, changed before each of two ticks, which become CSV. */
#include <sys/syscall.h>

#include "file_tree.h"
#include "recording/write/csv_row.h"
#include "sources/app/graphsignal_registry.h"
#include "sources/host/disks.h"
#include "sources/host/process_search.h"
#include "sources/host/system.h"
#include "sources/host/threads/new_processes.h"
#include "sources/host/threads/process.h"
#include "sources/host/waits/wait_look.h"
#include "sources/kernel/freeze/call_details.h"
#include "sources/stacks/address_space.h"

#define QUOTED(number) #number
#define CALL(number, arguments) QUOTED(number) " " arguments " 0x0 0x0 0x7ffd 0x7f12\n"

static const char stat_line[] = "7 (a) b) S 1 7 7 0 -1 4194304 90 0 3 0 150 50 4 6 20 0 1 0 12345 "
                                "8192 1 2 3 4 5 6 7 8 9 10 11 12 13 14 17 5 0 0\n";
static const char status[] = "Tgid:\t7\nNSpid:\t7\t1\nCpus_allowed_list:\t0-3,8\n"
                             "voluntary_ctxt_switches:\t1\nnonvoluntary_ctxt_switches:\t2\n";

static struct tree_file files[] = {
    {"7/mem", .sample = ""},
    {"stat", .sample = "cpu  9 0 9 90 1 0 0 0 0 0\ncpu0 4 0 4 45 1 0 0 0\ncpu1 5 0 5 45\nintr 1\n"},
    {"meminfo", .sample = "MemTotal: 9 kB\nMemAvailable: 4 kB\nSwapTotal: 2 kB\nSwapFree: 1 kB\n"},
    {"pressure/io", .sample = "some avg10=9.00 total=7\nfull avg10=0.00 total=5\n"},
    {"diskstats", .sample = "8 0 sda 1 1 2 2 3 3 4 4 0 5 5\n259 1 nvme0n1p1 1 1 2 2 3 3 4 4 0 5\n"},
    {"loadavg", .sample = "0.10 0.20 0.30 1/99 7\n"},
    {"locks",
     .sample = "1: FLOCK ADVISORY WRITE 9 08:01:5 0 EOF\n1: -> FLOCK ADVISORY WRITE 7 0\n"},
    {"7/stat", .sample = stat_line},
    {"7/status", .sample = status},
    {"7/cgroup", .sample = "3:memory:/b\n0::/a/b\n"},
    {"7/maps", .sample = "1000-2000 r-xp 00000000 08:01 5 /bin/python3\n"
                         "2000-3000 rw-p 00001000 08:01 5 /bin/python3\n"
                         "3000-320000 rw-p 00000000 00:00 0\n"
                         "400000-401000 r-xp 00000000 00:00 0 [vdso]\n"},
    {"7/fdinfo/3", .sample = "pos:\t0\ntfd:  4 events:  19 data:  1f  pos:0 ino:9 sdev:e\n"},
    {"7/task/7/stat", .sample = stat_line},
    {"7/task/7/status", .sample = status},
    {"7/task/7/schedstat", .sample = "2000000000 1000 5\n"},
    {"7/task/7/io", .sample = "syscw: 1\nread_bytes: 0\nwrite_bytes: 4096\n"},
    {"7/task/7/wchan", .sample = "futex_wait"},
    {"7/task/7/mem", .sample = "\7\7\7\7\7\7\7\7\7\7\7\7\7\7\7\7"},
    {"7/task/7/syscall", .sample = CALL(SYS_futex, "0x0 0x80 0x2 0x1")},
    {"7/task/8/syscall", .sample = CALL(SYS_epoll_pwait, "0x3 0x0 0x1 0x1")},
    {"7/task/9/syscall", .sample = CALL(SYS_flock, "0x3 0x2 0x0 0x0")},
    {"fs/cgroup/a/cpu.max", .sample = "50000 100000\n"},
    {"fs/cgroup/a/cpu.stat", .sample = "nr_throttled 1\nthrottled_usec 20\n"},
};

/* One line, with the header's number of cells, and no number that is none. */
static void check_rows(const struct tick *tick, enum table_id table)
{
    struct error error;
    struct csv_layout layout = {0};
    struct row_span rows = tick_rows(tick, table);
    csv_layout_own(&layout, &tables[table], &error);
    for (size_t i = 0; i < rows.count; i++) {
        struct buffer line = {0};
        size_t cells = 0;
        csv_append_row(&line, &layout, &(struct csv_time){0}, rows.first + i * rows.row_size);
        for (const char *at = buffer_string(&line); *at; at++)
            cells += *at == ',' || *at == '\n';
        if (cells != layout.columns.count)
            abort();
        check_text(&line);
    }
    csv_layout_free(&layout);
}

static void read_waits(void)
{
    struct wait_lens lens = {.channels.procfs = tree_root};
    for (int tid = 7; tid <= 9; tid++)
        wait_look(&lens, &(struct wait_subject){.pid = 7, .tid = tid}, &(struct thread_wait){0});
    wait_lens_close(&lens);
    descriptor_list polled = {0};
    call_list_polled(&(struct freeze){.who.tid = 7, .fd = 3}, tree_root, &polled);
    ARRAY_FREE(&polled);
}

static void read_memory(void)
{
    char folder[PATH_MAX];
    struct address_space space = {.procfs = tree_root, .pid = 7, .tid = 7};
    address_space_refresh(&space);
    address_space_end_of(&space, 0x2800);
    address_space_close(&space);

    struct signals signals;
    struct graphsignal_registries registries = {0};
    signals_init(&signals);
    graphsignal_find(&registries, path_format(folder, "%s/7", tree_root));
    graphsignal_read(&registries, folder, &(struct series_key){0}, &signals);
    signals_free(&signals);
}

static void search(void)
{
    struct new_processes new_processes = {.procfs = tree_root};
    new_processes_search(&new_processes);
    new_processes_close(&new_processes);
    process_search_thread(tree_root, 7, "1");
}

static void sample_process(struct process *process, const struct roots *roots, struct tick *tick)
{
    process_count(process, tick);
    ARRAY_EACH (row, &tick->system)
        cpu_limits_sample(&process->limits, roots, 7, tick->monotonic_ns, row);
    ARRAY_EACH (thread, &process->threads) {
        thread_read_state(thread, &process->owner, true);
        thread_add_row(thread, &process->owner, tick);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct roots roots = {tree_root, tree_root};
    struct error error;
    struct run_info info = {0};
    struct system_source system = {0};
    struct process process = {0};
    struct tick tick = {0};
    tree_reset(files, COUNT_OF(files));
    system_open(&system, tree_root, &error);
    struct disks *disks = disks_open(&roots, NULL, &info, &error);
    if (!disks || !process_open(&process, tree_root, false, 7))
        abort();
    for (size_t round = 0, half = size / 2; round < 2; round++) {
        tree_edit(files, COUNT_OF(files), data + round * half, round ? size - half : half);
        tick_clear(&tick);
        tick.monotonic_ns += tick.elapsed_ns = NS_PER_S;
        system_sample(&system, &tick);
        disks_sample(disks, &tick);
        sample_process(&process, &roots, &tick);
        for (int table = TABLE_DISK; table <= TABLE_THREADS; table++)
            check_rows(&tick, table);
    }
    read_waits();
    read_memory();
    search();
    process_close(&process);
    disks_close(disks);
    system_close(&system);
    tick_free(&tick);
    ARRAY_FREE(&info.disks);
    return 0;
}
