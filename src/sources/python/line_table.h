/* A code object's table of lines, in the three encodings that CPython has had since 3.9. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * The line of the instruction at that byte, or of the last one before it that has a line. It is 0
 * if the table is damaged.
 */
int python_line_at(int minor, const uint8_t *table, size_t size, int first_line, int64_t offset);
