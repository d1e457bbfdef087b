/* Changes how the process binds to a library that is loaded already. */
#pragma once

#include <stdbool.h>

/*
 * From now on, whoever else calls that function of `library` reaches `replacement`: libraries that
 * are bound to it, those that are loaded later, and dlsym(). An address that was copied does not.
 */
bool loaded_function_divert(void *library, const char *name, void (*replacement)(void));

/* Keeps it from standing in for another file that is later asked for by the same name. */
void loaded_library_hide(void *library);
