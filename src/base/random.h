#pragma once

#include <stddef.h>

/* Fills `text` with unpredictable hexadecimal digits, and terminates it. */
void random_hex(char *text, size_t size);
