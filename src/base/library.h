/* Libraries that are opened at run time. They are never closed: one may have threads of its own. */
#pragma once

#include <stdbool.h>

/* NULL if there is none. */
void *library_open(const char *name);

/* Sets the function pointer at that address, to NULL if the library lacks the symbol. */
bool library_bind(void *library, const char *symbol, void *function_address);
