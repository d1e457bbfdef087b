/* Libraries that are opened at run time.  */
#pragma once

#include <stdbool.h>

/* NULL if there is none. */
void *library_open(const char *name);

/* Only for one that has not been started: any other may have threads of its own. */
void library_close(void *library);

/* Sets the function pointer at that address, to NULL if the library lacks the symbol. */
bool library_bind(void *library, const char *symbol, void *function_address);
