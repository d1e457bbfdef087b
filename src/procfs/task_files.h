/* Parsers for the files that /proc has for each process and thread. See proc_pid_stat(5). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    THREAD_NAME_SIZE = 64 /* 16 for programs, but kernel threads have longer names */
};

struct task_stat {
    char name[THREAD_NAME_SIZE];
    char state;
    int ppid;
    uint64_t minor_faults, major_faults;
    uint64_t user_ns, system_ns;
    uint64_t reaped_ns; /* CPU of the children that it has waited for */
    uint64_t thread_count;
    uint64_t start_ticks;   /* tells a task from a later one with the same id */
    uint64_t virtual_bytes; /* 0 for kernel threads, and once a task has begun to exit */
    uint64_t resident_bytes;
    int last_cpu;    /* -1 if not given */
    int wait_status; /* of a zombie, the same. It reads 0 to another user */
};

/* Accepts NULL, so that a failed read and a bad file take the same path. */
bool task_stat_parse(const char *text, struct task_stat *stat);

/* How long ago it started. */
int64_t task_stat_age_ns(const struct task_stat *stat);

/* The state alone, for which the start of the line is enough. 0 if there is none. */
char task_stat_state(const char *text);

/* From its status: its id in its own namespace, or `id` where that is not given. */
int task_status_inner_id(const char *status, int id);

/* For a list of cores such as "0-3,8" or "0-3 8". */
bool cpu_list_has(const char *list, int cpu);
int cpu_list_count(const char *list);
