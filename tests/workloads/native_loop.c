/* Sleeps in one function and computes in another, in turn, until its input ends. */
#include <poll.h>
#include <stdint.h>

static volatile uint64_t sum;

__attribute__((always_inline)) static inline int poll_input(void)
{
    return poll(&(struct pollfd){0, POLLIN, 0}, 1, 30); /* at: poll */
}

__attribute__((noinline)) static int await_input(void)
{
    int count = poll_input(); /* at: await */
    return count + (int)(sum & 0);
}

__attribute__((noinline)) static void crunch(void)
{
    /* clang-format off */
    for (uint64_t i = 0; i < 20000000; i++) sum += i; /* at: crunch */ /* NOLINT */
    /* clang-format on */
}

__attribute__((noinline)) static int take_turn(void)
{
    crunch();
    return await_input() > 0; /* at: turn */
}

int main(void)
{
    while (!take_turn())
        sum++;
    return 0;
}
