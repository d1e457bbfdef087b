#include "sources/host/waits/wait_look.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/scan.h"
#include "base/text.h"
#include "model/filter.h"
#include "model/rows.h"
#include "procfs/task_files.h"
#include "sources/host/waits/mounts.h"

enum {
    POLLED_LIMIT = 32
};

/* How often a wait's target is looked up, and how often one more file of a data set is news. */
static const int64_t examine_every_ns = 2 * NS_PER_S, tell_every_ns = 30 * NS_PER_S;

struct call {
    struct wait_lens *lens;
    struct wait_subject *subject;
    const char *line;
    int64_t number;
    uint64_t arguments[6];
    int fd;        /* that it waits on, or -1 */
    uint64_t path; /* or the address of a file's name */
    bool writes;
};

bool wait_read_task_file(const struct wait_lens *lens, const struct wait_subject *subject,
                         int *fd_plus_one, const char *name, char *text, size_t size)
{
    char path[PATH_MAX];
    if (!*fd_plus_one)
        *fd_plus_one = 1 + open(path_format(path, "%s/%d/task/%d/%s", lens->channels.procfs,
                                            subject->pid, subject->tid, name),
                                O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t length = *fd_plus_one ? pread(*fd_plus_one - 1, text, size - 1, 0) : -1;
    int failure = errno;
    if (*fd_plus_one && (length < 0 || !lens->keeps_files)) {
        close(*fd_plus_one - 1);
        *fd_plus_one = 0;
    }
    errno = failure;
    text[MAX(length, 0)] = '\0';
    return length > 0;
}

static bool read_memory(const struct call *call, uint64_t address, void *bytes, size_t size)
{
    char path[PATH_MAX];
    int fd = open(path_format(path, "%s/%d/task/%d/mem", call->lens->channels.procfs,
                              call->subject->pid, call->subject->tid),
                  O_RDONLY | O_CLOEXEC);
    bool is_read = fd >= 0 && pread(fd, bytes, size, (off_t)address) == (ssize_t)size;
    if (fd >= 0)
        close(fd);
    return is_read;
}

static struct thread_wait only(enum wait_kind kind)
{
    return (struct thread_wait){.kind = kind};
}

/* Any number may be lying in that word, so it counts only if there is such a thread. */
static struct thread_wait held_by(const struct call *call, enum wait_kind kind, uint64_t tid,
                                  bool is_private)
{
    char folder[PATH_MAX];
    char name[24];
    const char *procfs = call->lens->channels.procfs;
    struct thread_wait wait = only(kind);
    snprintf(name, sizeof name, "%d", (int)tid);
    if (tid > 2 && tid <= PID_LIMIT && (int)tid != call->subject->tid &&
        file_exists(is_private ? path_format(folder, "%s/%d/task", procfs, call->subject->pid)
                               : procfs,
                    name))
        wait_add_peer(&wait, (int)tid);
    return wait;
}

static struct interpreter interpreter_of(const struct call *call)
{
    return interpreters_find(&call->lens->interpreters, call->lens->channels.procfs,
                             call->subject->pid);
}

static struct thread_wait describe_futex(struct call *call)
{
    uint64_t address = call->arguments[0];
    int command = (int)call->arguments[1] & FUTEX_CMD_MASK;
    bool is_private = call->arguments[1] & FUTEX_PRIVATE_FLAG;
    uint32_t expected = (uint32_t)call->arguments[2];
    bool is_timed = call->arguments[3] != 0;

    /* The GIL is waited for a few milliseconds at a time. Python's other locks are on the heap. */
    struct interpreter python =
        is_private && is_timed ? interpreter_of(call) : (struct interpreter){0};
    if (address >= python.first_address && address < python.end_address)
        return only(WAIT_GIL);

    /* A glibc mutex is 2 while contended, and has its owner two words on. */
    uint32_t words[3] = {0};
    if (command == FUTEX_LOCK_PI || expected == 2)
        read_memory(call, address, words, sizeof words);
    if (command == FUTEX_LOCK_PI)
        return held_by(call, WAIT_LOCK, words[0] & FUTEX_TID_MASK, is_private);
    if (expected == 2 && command == FUTEX_WAIT)
        return held_by(call, WAIT_LOCK, words[2], is_private);
    struct thread_wait timed_lock = held_by(call, WAIT_LOCK, words[2], true);
    if (timed_lock.peer_count > 0)
        return timed_lock;
    if (is_private)
        return only(WAIT_FUTEX);
    /* pthread_join() waits while a word holds the id of the thread. */
    struct thread_wait join = held_by(call, WAIT_FUTEX, expected, true);
    return join.peer_count > 0 ? join : only(WAIT_SEMAPHORE);
}

static struct thread_wait describe_descriptor(struct call *call)
{
    call->fd = (int)call->arguments[0];
    return channels_describe(&call->lens->channels, call->subject->pid, call->fd);
}

static struct thread_wait describe_write(struct call *call)
{
    struct thread_wait wait = describe_descriptor(call);
    call->writes = true;
    if (wait.kind == WAIT_PIPE || wait.kind == WAIT_SOCKET)
        wait.kind = WAIT_PIPE_WRITE;
    return wait;
}

/* Its wait channel tells the kind: the name may be that of a pipe or a device. */
static struct thread_wait describe_lookup(struct call *call)
{
    call->path = call->arguments[1];
    return only(WAIT_OTHER);
}

/* Of several descriptors, the one most likely to be what the thread is there for. */
struct polled {
    struct thread_wait wait;
    int rank;
};

static void add_polled(struct call *call, int fd, struct polled *best)
{
    enum {
        INBOUND_RANK = 5 /* a server's idle connections say less than that it listens */
    };
    static const int ranks[WAIT_KIND_COUNT] = {
        [WAIT_GPU] = 9,      [WAIT_NETWORK] = 8,  [WAIT_PIPE] = 7,
        [WAIT_SOCKET] = 7,   [WAIT_LISTEN] = 6,   [WAIT_CHILD] = 4,
        [WAIT_DEADLINE] = 3, [WAIT_TERMINAL] = 2, [WAIT_FUTEX] = 1,
    };
    struct channels *channels = &call->lens->channels;
    int pid = call->subject->pid;
    struct thread_wait wait = channels_describe(channels, pid, fd);
    const struct tcp_socket *tcp =
        wait.kind == WAIT_NETWORK ? channels_tcp_socket(channels, pid, fd) : NULL;
    /* An event loop keeps a pipe to itself, to be woken by. */
    if (wait.peer_count == 1 && wait.peers[0] == pid)
        wait = only(WAIT_FUTEX);
    else if (tcp && tcp->is_listening)
        wait = only(WAIT_LISTEN);
    int rank = tcp && !tcp->is_listening && connections_is_inbound(&channels->connections, tcp)
                   ? INBOUND_RANK
                   : ranks[wait.kind];
    if (rank > best->rank) {
        *best = (struct polled){wait, rank};
        call->fd = fd;
    } else if (rank == best->rank) {
        for (int i = 0; i < wait.peer_count; i++)
            wait_add_peer(&best->wait, wait.peers[i]);
    }
}

/* Its sockets belong to ZeroMQ's threads, so its event loop seems to listen only to itself. */
static bool is_notebook(const struct call *call)
{
    char folder[PATH_MAX], words[512];
    path_format(folder, "%s/%d", call->lens->channels.procfs, call->subject->pid);
    ssize_t length = call->subject->tid == call->subject->pid
                         ? file_read(folder, "cmdline", words, sizeof words)
                         : 0;
    return length > 0 && memmem(words, (size_t)length, "ipykernel", strlen("ipykernel"));
}

/* An event loop that has only itself to listen to, and a time limit, is waiting for its timer. */
static struct thread_wait wait_of_loop(const struct call *call, struct polled best, bool is_timed)
{
    if (best.wait.kind != WAIT_FUTEX)
        return best.wait;
    return is_notebook(call) ? only(WAIT_LISTEN) : is_timed ? only(WAIT_SLEEP) : best.wait;
}

static struct thread_wait describe_poll(struct call *call)
{
    struct pollfd polled[POLLED_LIMIT];
    size_t count = MIN((uint32_t)call->arguments[1], POLLED_LIMIT);
    struct polled best = {only(count ? WAIT_POLL : WAIT_SLEEP), 0};
    if (count && read_memory(call, call->arguments[0], polled, count * sizeof *polled))
        for (size_t i = 0; i < count; i++)
            add_polled(call, polled[i].fd, &best);
    return wait_of_loop(call, best,
                        call->number == SYS_ppoll ? call->arguments[2] != 0
                                                  : (int)call->arguments[2] > 0);
}

static struct thread_wait describe_select(struct call *call)
{
    int count = (int)MIN((uint32_t)call->arguments[0], FD_SETSIZE);
    struct polled best = {only(count ? WAIT_POLL : WAIT_SLEEP), 0};
    int polled = 0;
    for (int set = 1; set <= 2; set++) {
        fd_set members = {0};
        if (call->arguments[set])
            read_memory(call, call->arguments[set], &members, (size_t)(count + 7) / 8);
        for (int fd = 0; fd < count; fd++)
            if (FD_ISSET(fd, &members) && polled++ < POLLED_LIMIT)
                add_polled(call, fd, &best);
    }
    return wait_of_loop(call, best, call->arguments[4] != 0);
}

static struct thread_wait describe_epoll(struct call *call)
{
    char folder[PATH_MAX];
    char name[24];
    char text[4096];
    struct polled best = {only(WAIT_POLL), 0};
    path_format(folder, "%s/%d/fdinfo", call->lens->channels.procfs, call->subject->pid);
    snprintf(name, sizeof name, "%d", (int)call->arguments[0]);
    const char *at = file_read(folder, name, text, sizeof text) > 0 ? text : "";
    uint64_t fd;
    for (int i = 0; i < POLLED_LIMIT && (at = scan_find_key(at, "tfd:")); i++)
        if (scan_unsigned(&at, &fd))
            add_polled(call, (int)fd, &best);
    /* The limit is milliseconds and -1 for none, or a pointer and NULL. */
    return wait_of_loop(call, best, call->arguments[3] != 0 && (int)call->arguments[3] != -1);
}

/* Python makes every sleep one until a set time, so there that says nothing. */
static struct thread_wait describe_sleep(struct call *call)
{
    bool is_deadline = (call->arguments[1] & TIMER_ABSTIME) && !interpreter_of(call).end_address;
    return only(is_deadline ? WAIT_DEADLINE : WAIT_SLEEP);
}

/* A line that starts "1: -> " is a waiter, and stands under the lock that it waits for. */
static struct thread_wait describe_file_lock(struct call *call)
{
    char line[PATH_MAX];
    struct thread_wait wait = only(WAIT_LOCK);
    call->fd = (int)call->arguments[0];
    FILE *locks = fopen(path_format(line, "%s/locks", call->lens->channels.procfs), "re");
    for (int64_t holder = 0, pid; locks && fgets(line, sizeof line, locks);) {
        const char *at = line;
        bool is_waiter = strstr(line, "->") != NULL;
        if (!scan_skip_words(&at, 4 + is_waiter) || !scan_signed(&at, &pid))
            continue;
        if (!is_waiter)
            holder = pid;
        else if (pid == call->subject->pid && holder > 0)
            wait_add_peer(&wait, (int)holder);
    }
    if (locks)
        fclose(locks);
    return wait;
}

static const struct {
    long number;
    struct thread_wait (*describe)(struct call *call);
    enum wait_kind kind; /* without `describe` */
} calls[] = {
    {SYS_futex, .describe = describe_futex},
    {SYS_clock_nanosleep, .describe = describe_sleep},
    {SYS_ppoll, .describe = describe_poll},
    {SYS_pselect6, .describe = describe_select},
    {SYS_epoll_pwait, .describe = describe_epoll},
#ifdef SYS_poll /* newer architectures lack these */
    {SYS_poll, .describe = describe_poll},
    {SYS_select, .describe = describe_select},
    {SYS_epoll_wait, .describe = describe_epoll},
#endif
#ifdef SYS_epoll_pwait2
    {SYS_epoll_pwait2, .describe = describe_epoll},
#endif
    {SYS_read, .describe = describe_descriptor},
    {SYS_readv, .describe = describe_descriptor},
    {SYS_pread64, .describe = describe_descriptor},
    {SYS_preadv, .describe = describe_descriptor},
    {SYS_write, .describe = describe_write},
    {SYS_writev, .describe = describe_write},
    {SYS_pwrite64, .describe = describe_write},
    {SYS_pwritev, .describe = describe_write},
    {SYS_recvfrom, .describe = describe_descriptor},
    {SYS_recvmsg, .describe = describe_descriptor},
    {SYS_sendto, .describe = describe_write},
    {SYS_sendmsg, .describe = describe_write},
    {SYS_connect, .describe = describe_descriptor},
    {SYS_accept, .kind = WAIT_LISTEN},
    {SYS_accept4, .kind = WAIT_LISTEN},
    {SYS_ioctl, .describe = describe_descriptor},
    {SYS_flock, .describe = describe_file_lock},
    {SYS_fcntl, .describe = describe_file_lock},
    {SYS_nanosleep, .kind = WAIT_SLEEP},
    {SYS_wait4, .kind = WAIT_CHILD},
    {SYS_waitid, .kind = WAIT_CHILD},
    {SYS_fsync, .describe = describe_write},
    {SYS_fdatasync, .describe = describe_write},
    {SYS_getdents64, .describe = describe_descriptor},
    {SYS_openat, .describe = describe_lookup},
    {SYS_newfstatat, .describe = describe_lookup},
    {SYS_statx, .describe = describe_lookup},
    {SYS_msync, .kind = WAIT_DISK},
    {SYS_io_getevents, .kind = WAIT_DISK},
};

/* The line is "running", or the call's number and arguments; -1 outside a call. */
static struct thread_wait describe_call(struct call *call)
{
    const char *line = call->line;
    if (!scan_signed(&line, &call->number))
        return only(WAIT_OTHER);
    for (size_t i = 0; i < COUNT_OF(call->arguments); i++) {
        char *rest;
        call->arguments[i] = strtoull(line, &rest, 16);
        line = rest;
    }
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (calls[i].number == call->number)
            return calls[i].describe ? calls[i].describe(call) : only(calls[i].kind);
    return only(WAIT_OTHER);
}

/* Without the call, "0" is all that tells a running thread, and another user's reads the same. */
static bool is_running(const struct wait_lens *lens, const struct wait_subject *subject)
{
    char stat[256];
    int fd_plus_one = 0;
    wait_read_task_file(lens, subject, &fd_plus_one, "stat", stat, sizeof stat);
    if (fd_plus_one)
        close(fd_plus_one - 1);
    return task_stat_state(stat) == 'R';
}

static bool is_still_in(const struct call *call)
{
    char line[CALL_LINE_SIZE];
    return wait_read_call(call->lens, call->subject, line) && strcmp(line, call->line) == 0;
}

static void name_path(const struct call *call, struct wait_target *target)
{
    char name[sizeof target->name] = "", link[PATH_MAX], folder[PATH_MAX] = "";
    const char *procfs = call->lens->channels.procfs;
    int folder_fd = (int)call->arguments[0], pid = call->subject->pid;
    /* Once the call has returned, that memory may hold anything. */
    if (!read_memory(call, call->path, name, sizeof name - 1) || !is_still_in(call))
        return;
    if (folder_fd == AT_FDCWD)
        path_format(link, "%s/%d/cwd", procfs, pid);
    else
        path_format(link, "%s/%d/fd/%d", procfs, pid, folder_fd);
    if (name[0] == '/')
        TEXT_COPY(target->name, name);
    else if (readlink(link, folder, sizeof folder - 1) > 0)
        TEXT_COPY(target->name, path_format(link, "%s%s%s", folder, *name ? "/" : "", name));
}

static void name_descriptor(const struct call *call, struct wait_target *target)
{
    static const char *const standard[] = {"stdin", "stdout", "stderr"};
    struct channels *channels = &call->lens->channels;
    char link[PATH_MAX];
    int pid = call->subject->pid;
    if (target->kind == WAIT_NETWORK) {
        const struct tcp_socket *tcp = channels_tcp_socket(channels, pid, call->fd);
        if (tcp && !tcp->is_listening)
            connection_end_format(&tcp->remote, target->name, sizeof target->name);
    } else if (target->kind == WAIT_PIPE_WRITE || target->kind == WAIT_TERMINAL) {
        TEXT_COPY(target->name, call->fd < (int)COUNT_OF(standard) ? standard[call->fd] : "");
    } else if (readlink(path_format(link, "%s/%d/fd/%d", channels->procfs, pid, call->fd),
                        target->name, sizeof target->name - 1) < 0) {
        target->name[0] = '\0';
    }
}

static void examine_target(const struct call *call, enum wait_kind kind)
{
    struct wait_subject *subject = call->subject;
    bool is_of_file = kind == WAIT_DISK || kind == WAIT_LOCK;
    if ((call->fd < 0 && !call->path) ||
        (!is_of_file && kind != WAIT_NETWORK && kind != WAIT_PIPE_WRITE && kind != WAIT_TERMINAL))
        return;
    int64_t now_ns = clock_now();
    if (kind == subject->examined_kind && now_ns - subject->examined_ns < examine_every_ns)
        return;
    struct wait_target target = {kind, call->writes, "", "", ""};
    const struct wait_target *told = &subject->target;
    (call->path ? name_path : name_descriptor)(call, &target);
    if (!target.name[0])
        return;
    subject->examined_kind = kind;
    subject->examined_ns = now_ns;
    bool is_alike = kind == told->kind && target.writes == told->writes;
    if (is_alike && strcmp(target.name, told->name) == 0)
        return;
    if (is_of_file)
        mounts_find(call->lens->channels.procfs, subject->pid, &target);
    if (is_alike && !target.writes && strcmp(target.mount, told->mount) == 0 &&
        now_ns - subject->told_ns < tell_every_ns)
        return;
    subject->target = target;
    subject->told_ns = now_ns;
    subject->has_new_target = true;
}

/* It can tell reclaim from the disk, and the display from the GPU. False if it cannot be read. */
static bool ask_wait_channel(struct wait_lens *lens, struct wait_subject *subject, bool has_call,
                             struct thread_wait *wait)
{
    char wchan[WCHAN_SIZE];
    if (!wait_read_task_file(lens, subject, &subject->wchan_fd_plus_one, "wchan", wchan,
                             sizeof wchan))
        return false;
    enum wait_kind kind = wait_kind_of_state(NULL, wchan);
    if (!has_call && wchan[0] == '0' && is_running(lens, subject))
        kind = WAIT_RUNNING;
    if (wait->kind == WAIT_OTHER || kind == WAIT_MEMORY || kind == WAIT_VSYNC)
        wait->kind = kind;
    if (wait->kind == WAIT_POLL && channels_has_network_socket(&lens->channels, subject->pid))
        wait->kind = WAIT_POLL_NETWORK;
    return true;
}

bool wait_read_call(const struct wait_lens *lens, struct wait_subject *subject,
                    char line[CALL_LINE_SIZE])
{
    line[0] = '\0';
    bool has_call = !subject->is_call_denied &&
                    wait_read_task_file(lens, subject, &subject->syscall_fd_plus_one, "syscall",
                                        line, CALL_LINE_SIZE);
    subject->is_call_denied |= !has_call && (errno == EPERM || errno == EACCES);
    return has_call;
}

bool wait_describe(struct wait_lens *lens, struct wait_subject *subject, const char *line,
                   struct thread_wait *wait)
{
    struct call call = {.lens = lens, .subject = subject, .line = line, .fd = -1};
    bool has_call = *line;
    *wait = only(WAIT_RUNNING);
    if (*line == 'r')
        return true;
    *wait = has_call ? describe_call(&call) : only(WAIT_OTHER);
    bool is_open = wait->kind == WAIT_OTHER || wait->kind == WAIT_DISK || wait->kind == WAIT_GPU ||
                   wait->kind == WAIT_POLL;
    bool has_channel = is_open && ask_wait_channel(lens, subject, has_call, wait);
    if (!lens->channels.wants_only_kinds)
        examine_target(&call, wait->kind);
    return has_call || has_channel;
}

bool wait_look(struct wait_lens *lens, struct wait_subject *subject, struct thread_wait *wait)
{
    char line[CALL_LINE_SIZE];
    wait_read_call(lens, subject, line);
    return wait_describe(lens, subject, line, wait);
}

void wait_subject_close(struct wait_subject *subject)
{
    if (subject->syscall_fd_plus_one)
        close(subject->syscall_fd_plus_one - 1);
    if (subject->wchan_fd_plus_one)
        close(subject->wchan_fd_plus_one - 1);
}

void wait_lens_close(struct wait_lens *lens)
{
    channels_close(&lens->channels);
    ARRAY_FREE(&lens->interpreters);
}
