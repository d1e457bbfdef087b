#include "model/wait.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/scan.h"
#include "model/filter.h"

static const char *const names[WAIT_KIND_COUNT] = {
    [WAIT_RUNNING] = "run",
    [WAIT_QUEUED] = "queued",
    [WAIT_GPU] = "gpu",
    [WAIT_VSYNC] = "vsync",
    [WAIT_LOCK] = "lock",
    [WAIT_FUTEX] = "futex",
    [WAIT_SEMAPHORE] = "semaphore",
    [WAIT_GIL] = "gil",
    [WAIT_PIPE] = "pipe",
    [WAIT_SOCKET] = "socket",
    [WAIT_PIPE_WRITE] = "pipe_write",
    [WAIT_LISTEN] = "listen",
    [WAIT_CHILD] = "child",
    [WAIT_NETWORK] = "network",
    [WAIT_DISK] = "disk",
    [WAIT_MEMORY] = "memory",
    [WAIT_SLEEP] = "sleep",
    [WAIT_DEADLINE] = "deadline",
    [WAIT_POLL] = "poll",
    [WAIT_POLL_NETWORK] = "poll_network",
    [WAIT_TERMINAL] = "terminal",
    [WAIT_STOPPED] = "stopped",
    [WAIT_OTHER] = "other",
};

/* Names vary from kernel to kernel, so these are parts of them. The first match counts. */
static const struct {
    enum wait_kind kind;
    const char *parts[20];
} families[] = {
    {WAIT_STOPPED, {"signal_stop", "ptrace_stop", "freezer", "refrigerator", "jobctl"}},
    {WAIT_VSYNC, {"vblank", "flip_done"}},
    {WAIT_GPU,
     {"dma_fence", "dma_resv", "drm_", "amdgpu", "kfd_", "i915", "xe_wait", "nouveau", "nvidia",
      "uvm_", "os_acquire", "os_wait", "ttm_", "dxg"}},
    {WAIT_MEMORY, {"reclaim", "mem_cgroup", "shrink_", "swap", "compact", "alloc_pages", "oom"}},
    {WAIT_FUTEX, {"futex"}},
    {WAIT_LOCK, {"locks_lock", "flock", "fcntl_setlk", "rt_mutex"}},
    {WAIT_SEMAPHORE, {"semtimedop", "msgrcv", "msgsnd", "wq_sleep"}},
    {WAIT_PIPE_WRITE, {"pipe_write"}},
    {WAIT_LISTEN, {"csk_accept"}},
    {WAIT_PIPE, {"pipe", "wait_for_partner"}},
    {WAIT_SOCKET, {"unix_"}},
    {WAIT_NETWORK, {"sk_wait", "sk_stream", "tcp_", "inet_", "udp_", "more_packets"}},
    {WAIT_DISK,
     {"folio_",
      "on_page",
      "lock_page",
      "filemap",
      "io_schedule",
      "bio_",
      "blk",
      "dio_",
      "rq_qos",
      "jbd2",
      "ext4",
      "xfs",
      "xlog",
      "btrfs",
      "dirty_pages",
      "on_buffer",
      "nfs",
      "rpc_wait",
      "request_wait_answer",
      "writeback"}},
    {WAIT_SLEEP, {"nanosleep"}},
    {WAIT_DEADLINE, {"timerfd"}},
    {WAIT_POLL, {"poll", "select", "schedule_hrtimeout"}},
    {WAIT_CHILD, {"do_wait", "kernel_wait", "kernel_clone"}},
    {WAIT_TERMINAL, {"tty_"}},
};

int looks_per_tick(int64_t interval_ns)
{
    return (int)CLAMP(interval_ns / (100 * NS_PER_MS), 1, LOOK_LIMIT);
}

const char *wait_kind_name(enum wait_kind kind)
{
    return names[kind];
}

enum wait_kind wait_kind_of_state(const char *state, const char *wchan)
{
    int letter = state ? *state : 0;
    if (letter == 'R')
        return WAIT_RUNNING;
    if (letter == 'T' || letter == 't')
        return WAIT_STOPPED;
    for (size_t family = 0; wchan && family < COUNT_OF(families); family++)
        for (size_t i = 0; i < COUNT_OF(families[0].parts) && families[family].parts[i]; i++)
            if (strstr(wchan, families[family].parts[i]))
                return families[family].kind;
    /* The kernel's own locks are uninterruptible too, but say so. */
    bool is_kernel_lock = wchan && (strstr(wchan, "rwsem") || strstr(wchan, "mutex"));
    return letter == 'D' && !is_kernel_lock ? WAIT_DISK : WAIT_OTHER;
}

void wait_add_peer(struct thread_wait *wait, int id)
{
    for (int i = 0; i < wait->peer_count; i++)
        if (wait->peers[i] == id)
            return;
    if (wait->peer_count < WAIT_PEER_LIMIT)
        wait->peers[wait->peer_count++] = id;
}

static bool repeats_peers(const struct thread_wait *looks, int position)
{
    const struct thread_wait *look = &looks[position];
    while (position-- > 0)
        if (looks[position].kind == look->kind)
            return looks[position].peer_count == look->peer_count &&
                   memcmp(looks[position].peers, look->peers,
                          (size_t)look->peer_count * sizeof *look->peers) == 0;
    return false;
}

void wait_append_looks(struct buffer *out, const struct thread_wait *looks, int count)
{
    for (int i = 0; i < count; i++) {
        if (i > 0)
            buffer_char(out, ' ');
        buffer_text(out, names[looks[i].kind]);
        int peer_count = repeats_peers(looks, i) ? 0 : looks[i].peer_count;
        for (int peer = 0; peer < peer_count; peer++) {
            buffer_char(out, peer ? '+' : ':');
            buffer_signed(out, looks[i].peers[peer]);
        }
    }
}

bool wait_scan(const char **cursor, struct thread_wait *wait)
{
    const char *word = *cursor;
    while (*word == ' ')
        word++;
    if (!*word)
        return false;
    const char *at = word;
    while (*at && *at != ' ' && *at != ':')
        at++;
    size_t length = (size_t)(at - word);
    wait->peer_count = 0;
    for (wait->kind = 0; wait->kind < WAIT_OTHER; wait->kind++)
        if (*names[wait->kind] == *word && strncmp(names[wait->kind], word, length) == 0 &&
            !names[wait->kind][length])
            break;
    while (*at && *at != ' ') {
        uint64_t id;
        at++;
        if (is_digit(*at) && scan_unsigned(&at, &id) && id <= PID_LIMIT)
            wait_add_peer(wait, (int)id);
    }
    *cursor = at;
    return true;
}
