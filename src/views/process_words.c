#include "views/process_words.h"

#include "base/translate.h"

const char *process_name_of(const struct live_state *live, const struct process_row *process)
{
    const struct live_thread *main = live_thread(live, process->pid);
    /* The kernel keeps only the start of a long name. */
    return main && *main->name && strncmp(main->name, process->name, strlen(main->name)) != 0
               ? main->name
               : process->name;
}

void words_process_role(struct buffer *out, const struct live_state *live, int pid)
{
    ARRAY_EACH (row, &live->processes) {
        if (row->pid != pid)
            continue;
        buffer_text(out, row->script);
        if (is_present(row->rank))
            buffer_format(out, "%srank %.0f", *row->script ? ", " : "", row->rank.number);
        return;
    }
}

void words_waits(struct buffer *out, const struct live_thread *thread)
{
    static const char *const phrases[WAIT_KIND_COUNT] = {
        [WAIT_RUNNING] = N_("running"),
        [WAIT_QUEUED] = N_("waiting for a CPU"),
        [WAIT_GPU] = N_("waiting for the GPU"),
        [WAIT_VSYNC] = N_("waiting for the display"),
        [WAIT_LOCK] = N_("waiting on a lock"),
        [WAIT_FUTEX] = N_("waiting on a lock or a queue"),
        [WAIT_SEMAPHORE] = N_("waiting on a semaphore"),
        [WAIT_GIL] = N_("waiting for the GIL"),
        [WAIT_PIPE] = N_("reading a pipe"),
        [WAIT_SOCKET] = N_("reading a local socket"),
        [WAIT_PIPE_WRITE] = N_("writing to a full pipe"),
        [WAIT_LISTEN] = N_("waiting for a request"),
        [WAIT_CHILD] = N_("waiting for a child"),
        [WAIT_NETWORK] = N_("waiting for the network"),
        [WAIT_DISK] = N_("waiting for the disk"),
        [WAIT_MEMORY] = N_("waiting for memory"),
        [WAIT_SLEEP] = N_("sleeping"),
        [WAIT_DEADLINE] = N_("sleeping"),
        [WAIT_POLL] = N_("polling"),
        [WAIT_POLL_NETWORK] = N_("polling"),
        [WAIT_TERMINAL] = N_("waiting for its terminal"),
        [WAIT_STOPPED] = N_("stopped"),
        [WAIT_OTHER] = N_("waiting")};
    int looks[WAIT_KIND_COUNT] = {0}, peers[WAIT_KIND_COUNT] = {0}, all = 0;
    const char *cursor = thread->waits, *comma = "";
    for (struct thread_wait wait; wait_scan(&cursor, &wait); all++) {
        looks[wait.kind]++;
        peers[wait.kind] = wait.peer_count ? wait.peers[0] : peers[wait.kind];
    }
    for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
        if (looks[kind] == 0)
            continue;
        buffer_format(out, "%s%s", comma, translate(phrases[kind]));
        if (peers[kind])
            buffer_format(out, kind == WAIT_LOCK ? _(" that tid %d holds") : " (pid %d)",
                          peers[kind]);
        if (looks[kind] < all)
            buffer_format(out, " %d%%", 100 * looks[kind] / all);
        comma = ", ";
    }
}
