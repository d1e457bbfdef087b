#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "sources/stacks/stack_look.h"
#include "unit.h"

enum {
    LOOKS_UNTIL_UNMOVED = 2
};

static const int64_t patience_ns = 60 * NS_PER_S;

/* A child that waits in poll() until it is told to become `sleep`. */
static struct scene {
    struct stack_lens lens;
    struct stack_process process;
    struct stack_subject subject;
    int order_fd;
    bool moves_on_while_unwound;
} scene;

static void await_sleep_as(const char *name)
{
    char folder[PATH_MAX], stat[256] = "", wanted[PATH_MAX];
    path_format(folder, "/proc/%d", scene.process.pid);
    path_format(wanted, "%s) S", name);
    for (int64_t until_ns = clock_now() + patience_ns; !strstr(stat, wanted); usleep(1000)) {
        assert_true(clock_now() < until_ns);
        file_read(folder, "stat", stat, sizeof stat);
    }
}

static void become_sleep(void)
{
    assert_int_equal(write(scene.order_fd, "", 1), 1);
    await_sleep_as("sleep");
}

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl*): the linker's names for --wrap. */
bool __real_unwind(struct address_space *, const struct stack_copy *, size_t, struct unwound *);
bool __wrap_unwind(struct address_space *, const struct stack_copy *, size_t, struct unwound *);

bool __wrap_unwind(struct address_space *space, const struct stack_copy *copy, size_t depth_limit,
                   struct unwound *unwound)
{
    bool is_unwound = __real_unwind(space, copy, depth_limit, unwound);
    if (scene.moves_on_while_unwound)
        become_sleep();
    scene.moves_on_while_unwound = false;
    return is_unwound;
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl*) */

static int start_child(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    int pid = fork();
    if (pid == 0) {
        close(ends[1]);
        if (poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1) == 1)
            execlp("sleep", "sleep", "100", NULL);
        _exit(1);
    }
    close(ends[0]);
    memset(&scene, 0, sizeof scene);
    scene.order_fd = ends[1];
    scene.process.pid = scene.subject.wait.pid = scene.subject.wait.tid = pid;
    stack_lens_begin(&scene.lens, "/proc", 1);
    scene.lens.wants_native = true;
    await_sleep_as("");
    return 0;
}

static int end_child(void **state)
{
    (void)state;
    kill(scene.process.pid, SIGKILL);
    waitpid(scene.process.pid, NULL, 0);
    close(scene.order_fd);
    stack_subject_close(&scene.subject);
    stack_lens_close(&scene.lens);
    return 0;
}

static struct stack_look look(void)
{
    return stack_look_at(&scene.lens, &scene.process, &scene.subject);
}

static bool is_in(struct stack_look look, const char *function)
{
    for (size_t i = 0; i < look.depth; i++)
        if (strstr(look.frames[i].function, function))
            return true;
    return false;
}

static void await_look_in(const char *function)
{
    for (int64_t until_ns = clock_now() + patience_ns; !is_in(look(), function); usleep(1000))
        assert_true(clock_now() < until_ns);
}

TEST(a_wait_that_ends_during_the_unwinding_keeps_its_stack)
{
    scene.moves_on_while_unwound = true;
    await_look_in("poll");
    assert_false(scene.moves_on_while_unwound);
}

TEST(a_thread_that_hangs_in_code_loaded_just_after_a_look_gets_its_stack)
{
    await_look_in("poll");
    become_sleep();
    /* However slow this machine is, the map counts as just read for the looks that follow. */
    for (int i = 0; i < LOOKS_UNTIL_UNMOVED; i++) {
        scene.lens.native.spaces[0].space.read_ns = clock_now() + patience_ns;
        assert_false(is_in(look(), "nanosleep"));
    }
    scene.lens.native.spaces[0].space.read_ns = 0;
    await_look_in("nanosleep");
}

TEST(a_process_is_opened_late_when_opening_has_had_its_share)
{
    scene.lens.opening_backoff_until_ns = INT64_MAX;
    for (int i = 0; i < LOOKS_UNTIL_UNMOVED; i++)
        assert_int_equal(look().depth, 0);
    scene.lens.opening_backoff_until_ns = 0;
    await_look_in("poll");
    assert_true(scene.lens.opening_backoff_until_ns > 0);
}

#define WITH_CHILD(test) cmocka_unit_test_setup_teardown(test, start_child, end_child)

RUN_TESTS(WITH_CHILD(a_wait_that_ends_during_the_unwinding_keeps_its_stack),
          WITH_CHILD(a_thread_that_hangs_in_code_loaded_just_after_a_look_gets_its_stack),
          WITH_CHILD(a_process_is_opened_late_when_opening_has_had_its_share))
