/* A line of /proc/PID/maps. See proc_pid_maps(5). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mapping {
    uint64_t start, end;
    uint64_t offset; /* in its file */
    bool is_code;
    bool is_data; /* private and writable */
    bool is_file;
    const char *path; /* within the line: a file's, one such as "[heap]", or none */
    size_t path_length;
};

/* Looks no further than the first line. What a damaged one lacks is 0. */
struct mapping mapping_of(const char *line);
