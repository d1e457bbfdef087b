/* Where /sys and /proc are: elsewhere in containers, bug reports and tests. */
#pragma once

/* The strings must last as long as the process, since a stuck worker may still use them. */
struct roots {
    const char *sysfs;
    const char *procfs;
};
