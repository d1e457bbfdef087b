/* Names of the processes on a GPU. Reading a command line can block, so this runs on a worker. */
#pragma once

#include "base/array.h"
#include "base/idmap.h"
#include "sources/gpu/backend.h"
#include "sources/gpu/processes/process_origin.h"
#include "sources/gpu/sysfs/sensor_files.h"

/* What a process on a GPU takes of the machine. */

/* Zeroed at first. */
struct process_usage {
    struct sensor_counter cpu_s;
    struct value cpu_pct, rss_mib;
};

struct process_name {
    int pid;
    char comm[THREAD_NAME_SIZE];
    char executable[PROCESS_NAME_SIZE], script[PROCESS_NAME_SIZE];
    char *command_line; /* arguments joined by spaces */
    struct process_origin origin;
    struct process_usage usage;
    bool is_local;
    int64_t doubted_ns; /* when it was last found not to be */
    bool in_use;
};

struct process_names {
    ARRAY(struct process_name) known;
    struct idmap by_pid;
};

/* Names every process of the reading, and forgets the others, whose ids may be reused. */
void process_names_update(struct process_names *names, const struct gpu_reading *reading,
                          const char *procfs, const struct gpu_backend *backend, void *state);

/* Never NULL: a process without a name has empty strings. */
const struct process_name *process_names_get(const struct process_names *names, int pid);
void process_names_free(struct process_names *names);

/* The executable's name in a command line whose arguments are separated by NUL bytes. */
void process_executable(const char *command, size_t length, const char *comm,
                        char executable[PROCESS_NAME_SIZE]);
