/* A program with a planted cause, and the GPU that it plays at feeding. accuracy.py drives them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In a file that every process maps. planted.py has the same layout. */
struct stage {
    _Atomic int64_t busy_ns;  /* of all the work given to the GPU so far */
    _Atomic int64_t until_ns; /* when the last of it ends */
    _Atomic int64_t is_stalling;
    _Atomic int64_t culprits[256];
    _Atomic int64_t culprit_count;
};

struct stage *stage_open(const char *path);
void stage_name_culprit(struct stage *stage);

/* Gives the GPU work, and waits for it by spinning or asleep. */
void gpu_work(struct stage *stage, int64_t ns, bool spins);

/* Keeps the file at the share of the window that the GPU was busy; with no window, 0 or 100. */
_Noreturn void gpu_publish(const struct stage *stage, const char *path, int64_t window_ns);

void spin_for(int64_t ns);
void sleep_until(int64_t ns);
void sleep_for(int64_t ns);

/* Spends about that long on "cpu", "sleep", "read", "mmap", "write" or "net". */
void work_slowly(const char *how, int64_t ns);

/* Sleeps as long as each client asks, and then answers. Prints its port first. */
_Noreturn void serve_slowly(void);
