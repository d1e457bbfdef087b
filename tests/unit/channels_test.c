#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "sources/host/waits/channels.h"
#include "unit.h"

static int64_t now_ns, step_ns;

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl*): the linker's name for --wrap. */
int64_t __wrap_clock_now(void);

int64_t __wrap_clock_now(void)
{
    return now_ns += step_ns;
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl*) */

/* Gives how many looks at a pipe it takes to find its writer, which is not followed. */
static int looks_to_find_a_writer(int64_t ns_a_process, int64_t slice_ns, bool family_changes)
{
    struct channels channels = {.procfs = "/proc", .slice_ns = slice_ns};
    struct thread_wait wait = {0};
    int ends[2], looks = 0;
    assert_int_equal(pipe(ends), 0);
    int writer = fork();
    if (writer == 0) {
        alarm(100);
        pause();
        _exit(0);
    }
    close(ends[1]);
    assert_true(ARRAY_ADD(&channels.followed, getpid()));
    assert_true(ARRAY_ADD(&channels.followed, getppid()));
    for (step_ns = ns_a_process; wait.peer_count == 0 && looks < 100000; looks++) {
        now_ns += NS_PER_S;
        if (family_changes)
            channels_outdate(&channels);
        wait = channels_describe(&channels, getpid(), ends[0]);
        assert_int_equal(wait.kind, WAIT_PIPE);
    }
    kill(writer, SIGKILL);
    waitpid(writer, NULL, 0);
    close(ends[0]);
    channels_close(&channels);
    assert_int_equal(wait.peer_count, 1);
    assert_int_equal(wait.peers[0], writer);
    return looks;
}

TEST(a_quick_search_answers_at_once)
{
    assert_int_equal(looks_to_find_a_writer(0, NS_PER_MS, false), 1);
}

TEST(without_slices_so_does_a_slow_one)
{
    assert_int_equal(looks_to_find_a_writer(NS_PER_S, 0, false), 1);
}

TEST(a_slow_search_holds_up_no_look_and_goes_on_at_the_next)
{
    assert_true(looks_to_find_a_writer(NS_PER_S, NS_PER_MS, false) > 1);
}

TEST(it_ends_although_processes_keep_starting)
{
    assert_true(looks_to_find_a_writer(NS_PER_S, NS_PER_MS, true) > 1);
}

RUN_TESTS(cmocka_unit_test(a_quick_search_answers_at_once),
          cmocka_unit_test(without_slices_so_does_a_slow_one),
          cmocka_unit_test(a_slow_search_holds_up_no_look_and_goes_on_at_the_next),
          cmocka_unit_test(it_ends_although_processes_keep_starting))
