/*
 * Whether a driver's process id means anything here, and which container and job the process is in.
 */
#pragma once

#include <stdbool.h>

#include "model/rank_id.h"

bool procfs_is_hosts(const char *procfs);

/*
 * NVML and KFD may give the host's ids. In another PID namespace, the local process with that id is
 * taken for the same only if it has a GPU open.
 */
bool process_is_local(const char *procfs, int pid);

struct process_origin {
    char cgroup[CGROUP_SIZE]; /* its end, if it is longer */
    char container[PROCESS_NAME_SIZE];
    char pod[POD_ID_SIZE];
    char user[USER_NAME_SIZE];
    struct value inner_pid; /* in its own namespace, if that is another */
    struct rank_id rank;
};

/* `folder` is the process's in /proc. */
void process_origin_read(const char *folder, struct process_origin *origin);
