#include "sources/host/waits/channels.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/scan.h"
#include "base/text.h"
#include "model/filter.h"

enum {
    BACKOFF_FACTOR = 1000, /* a search is followed by this many times its cost without one */
    SEARCH_LIMIT = 32768,
    SOUGHT_LIMIT = 4096,
};

/* A file on a server that hangs must not be asked about. */
static bool examine(const char *path, struct statx *status)
{
    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, status) == 0;
}

static uint64_t channel_id(const struct statx *status, uint64_t inode)
{
    return inode ^ (uint64_t)status->stx_dev_major << 52 ^ (uint64_t)status->stx_dev_minor << 36;
}

static enum wait_kind kind_of_socket(const char *path)
{
    char protocol[32] = "";
    if (getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) <= 0 ||
        text_starts_with(protocol, "NETLINK"))
        return WAIT_OTHER;
    return text_starts_with(protocol, "UNIX") ? WAIT_SOCKET : WAIT_NETWORK;
}

/* The link's own mode says how the descriptor was opened. */
static mode_t access_of(const char *path)
{
    struct stat link;
    return lstat(path, &link) == 0 ? link.st_mode : 0;
}

struct visit {
    const char *procfs;
    struct channel_index *index;
    int pid;
};

static void visit_descriptor(const char *name, void *context)
{
    const struct visit *visit = context;
    char path[PATH_MAX];
    struct statx status;
    path_format(path, "%s/%d/fd/%s", visit->procfs, visit->pid, name);
    if (visit->index->descriptors_left-- <= 0 || !examine(path, &status))
        return;
    bool is_socket = S_ISSOCK(status.stx_mode);
    struct channel_holder *holder =
        is_socket || S_ISFIFO(status.stx_mode) ? ARRAY_PUSH(&visit->index->found) : NULL;
    if (!holder)
        return;
    mode_t access = is_socket ? S_IRUSR | S_IWUSR : access_of(path);
    *holder = (struct channel_holder){channel_id(&status, status.stx_ino), visit->pid,
                                      access & S_IRUSR, access & S_IWUSR,
                                      is_socket && kind_of_socket(path) == WAIT_NETWORK};
}

static void list_process(const char *name, void *context)
{
    struct channel_index *index = context;
    uint64_t pid;
    if (parse_unsigned(name, &pid) && pid <= PID_LIMIT && (int)pid != getpid())
        (void)ARRAY_ADD(&index->pids, (int)pid);
}

static void begin_search(struct channels *channels, struct channel_index *index, uint64_t channel)
{
    index->channel = channel;
    index->was_outdated = false;
    index->pids.count = index->next = index->found.count = 0;
    index->descriptors_left = SEARCH_LIMIT;
    index->cpu_ns = 0;
    if (index == &channels->neighbours)
        file_list(channels->procfs, list_process, index);
    else
        ARRAY_COPY(&index->pids, &channels->followed);
}

static int compare_holders(const void *left, const void *right)
{
    const struct channel_holder *a = left;
    const struct channel_holder *b = right;
    return a->channel != b->channel ? COMPARE(a->channel, b->channel) : COMPARE(a->pid, b->pid);
}

static void end_search(struct channel_index *index)
{
    channel_holder_list spare = index->holders;
    index->holders = index->found;
    index->found = spare;
    ARRAY_SORT(&index->holders, compare_holders);
    if (!index->is_fresh || index->sought.count > SOUGHT_LIMIT)
        idmap_clear(&index->sought);
    if (index->channel)
        idmap_put(&index->sought, index->channel, 0);
    index->is_fresh = !index->was_outdated;
    index->backoff_until_ns = clock_now() + BACKOFF_FACTOR * index->cpu_ns;
}

/* Gives true if a search has just ended. */
static bool renew(struct channels *channels, struct channel_index *index, uint64_t channel)
{
    int64_t start_ns = clock_now();
    if (start_ns < index->backoff_until_ns)
        return false;
    int64_t before_ns = clock_thread_cpu();
    if (index->next == index->pids.count)
        begin_search(channels, index, channel);
    while (index->next < index->pids.count) {
        char folder[PATH_MAX];
        struct visit visit = {channels->procfs, index, index->pids.items[index->next++]};
        if (index->descriptors_left > 0)
            file_list(path_format(folder, "%s/%d/fd", visit.procfs, visit.pid), visit_descriptor,
                      &visit);
        if (channels->slice_ns && clock_now() - start_ns >= channels->slice_ns)
            break;
    }
    index->cpu_ns += clock_thread_cpu() - before_ns;
    bool has_ended = index->next == index->pids.count;
    if (has_ended)
        end_search(index);
    else
        index->backoff_until_ns = clock_now() + channels->slice_ns;
    return has_ended;
}

/* The far end of a channel, as seen from a process. */
struct far_end {
    uint64_t channel;
    bool writes;
    int near_pid;
};

static void add_holders(const struct channel_index *index, struct far_end end,
                        struct thread_wait *wait)
{
    size_t low = 0;
    for (size_t high = index->holders.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (index->holders.items[middle].channel < end.channel)
            low = middle + 1;
        else
            high = middle;
    }
    bool holds_both_ends = false;
    for (; low < index->holders.count && index->holders.items[low].channel == end.channel; low++) {
        const struct channel_holder *holder = &index->holders.items[low];
        if (end.writes ? !holder->writes : !holder->reads)
            continue;
        if (holder->pid == end.near_pid)
            holds_both_ends = true;
        else
            wait_add_peer(wait, holder->pid);
    }
    /* A parent often keeps the end that it gave away, so it is its own peer only when alone. */
    if (holds_both_ends && wait->peer_count == 0)
        wait_add_peer(wait, end.near_pid);
}

/* Gives false if the answer has to wait for the next search. */
static bool look_up(struct channels *channels, struct channel_index *index, struct far_end end,
                    struct thread_wait *wait)
{
    if (!index->is_fresh)
        renew(channels, index, end.channel);
    add_holders(index, end, wait);
    if (wait->peer_count > 0 || idmap_has(&index->sought, end.channel))
        return true;
    if (!renew(channels, index, end.channel))
        return false;
    add_holders(index, end, wait);
    return idmap_has(&index->sought, end.channel);
}

static void find_peers(struct channels *channels, struct far_end end, struct thread_wait *wait)
{
    if (!channels->wants_only_kinds && look_up(channels, &channels->family, end, wait) &&
        wait->peer_count == 0)
        look_up(channels, &channels->neighbours, end, wait);
}

struct local_socket {
    uint32_t peer; /* its inode; 0 if it has not been accepted, or is in another namespace */
    bool is_listening;
};

static struct local_socket ask_about_socket(struct channels *channels, uint64_t inode)
{
    if (!channels->diagnostics_fd_plus_one)
        channels->diagnostics_fd_plus_one =
            socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG) + 1;
    int fd = channels->diagnostics_fd_plus_one - 1;
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {
        {.nlmsg_len = sizeof request,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = AF_UNIX,
         .udiag_ino = (uint32_t)inode,
         .udiag_show = UDIAG_SHOW_PEER,
         .udiag_cookie = {~0U, ~0U}},
    };
    /* The peer is the first attribute, and the kernel answers before send() returns. */
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg body;
        struct nlattr attribute;
        uint32_t peer;
    } answer = {0};
    if (fd < 0 || send(fd, &request, sizeof request, 0) <= 0 ||
        recv(fd, &answer, sizeof answer, 0) <= 0 || answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return (struct local_socket){0};
    return (struct local_socket){answer.attribute.nla_type == UNIX_DIAG_PEER ? answer.peer : 0,
                                 answer.body.udiag_state == TCP_LISTEN};
}

static enum wait_kind kind_of_name(const char *path)
{
    static const struct {
        const char *start;
        enum wait_kind kind;
    } names[] = {
        {"/dev/dri/", WAIT_GPU},
        {"/dev/nvidia", WAIT_GPU},
        {"/dev/kfd", WAIT_GPU},
        {"/dev/dxg", WAIT_GPU},
        {"anon_inode:sync_file", WAIT_GPU},
        {"/dmabuf", WAIT_GPU},
        {"/dev/pts/", WAIT_TERMINAL},
        {"/dev/tty", WAIT_TERMINAL},
        {"anon_inode:[timerfd]", WAIT_DEADLINE},
        {"anon_inode:[eventfd]", WAIT_FUTEX},
        {"anon_inode:[pidfd]", WAIT_CHILD},
        {"anon_inode:", WAIT_POLL},
        {"/dev/", WAIT_OTHER},
        {"/", WAIT_DISK},
    };
    char target[64] = "";
    if (readlink(path, target, sizeof target - 1) > 0)
        for (size_t i = 0; i < COUNT_OF(names); i++)
            if (text_starts_with(target, names[i].start))
                return names[i].kind;
    return WAIT_OTHER;
}

struct thread_wait channels_describe(struct channels *channels, int pid, int fd)
{
    char path[PATH_MAX];
    struct statx status = {0};
    struct thread_wait wait = {.kind = WAIT_PIPE};
    examine(path_format(path, "%s/%d/fd/%d", channels->procfs, pid, fd), &status);
    if (S_ISFIFO(status.stx_mode)) {
        struct far_end end = {channel_id(&status, status.stx_ino), access_of(path) & S_IRUSR, pid};
        find_peers(channels, end, &wait);
        return wait;
    }
    wait.kind = S_ISSOCK(status.stx_mode) ? kind_of_socket(path) : kind_of_name(path);
    struct local_socket local = wait.kind == WAIT_SOCKET
                                    ? ask_about_socket(channels, status.stx_ino)
                                    : (struct local_socket){0};
    if (local.peer)
        find_peers(channels, (struct far_end){channel_id(&status, local.peer), true, pid}, &wait);
    wait.kind = local.is_listening ? WAIT_LISTEN : wait.kind;
    return wait;
}

const struct tcp_socket *channels_tcp_socket(struct channels *channels, int pid, int fd)
{
    char path[PATH_MAX];
    struct statx status;
    return examine(path_format(path, "%s/%d/fd/%d", channels->procfs, pid, fd), &status)
               ? connections_find(&channels->connections, channels->procfs, pid, status.stx_ino)
               : NULL;
}

bool channels_has_network_socket(struct channels *channels, int pid)
{
    renew(channels, &channels->family, 0);
    ARRAY_EACH (holder, &channels->family.holders)
        if (holder->pid == pid && holder->is_network)
            return true;
    return false;
}

void channels_outdate(struct channels *channels)
{
    channels->family.is_fresh = false;
    channels->family.was_outdated = true;
}

static void free_index(struct channel_index *index)
{
    ARRAY_FREE(&index->holders);
    ARRAY_FREE(&index->found);
    ARRAY_FREE(&index->pids);
    idmap_free(&index->sought);
}

void channels_close(struct channels *channels)
{
    free_index(&channels->family);
    free_index(&channels->neighbours);
    connections_close(&channels->connections);
    ARRAY_FREE(&channels->followed);
    if (channels->diagnostics_fd_plus_one)
        close(channels->diagnostics_fd_plus_one - 1);
}
