/* The folder of a process's cgroup, in either version. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "model/roots.h"

struct cgroup {
    char folder[PATH_MAX];
    size_t mount_length;
};

/* `controller` is such as "cpu". False if nothing that is mounted here describes it. */
bool cgroup_find(const struct roots *roots, int pid, const char *controller, struct cgroup *cgroup);

/* False at the top of the mount. */
bool cgroup_go_to_parent(struct cgroup *cgroup);
