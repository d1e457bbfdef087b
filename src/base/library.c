#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

void *library_open(const char *name)
{
    return dlopen(name, RTLD_LAZY | RTLD_LOCAL);
}

void library_close(void *library)
{
    dlclose(library);
}

bool library_bind(void *library, const char *symbol, void *function_address)
{
    /* ISO C has no cast from dlsym's object pointer to a function pointer. */
    void *address = dlsym(library, symbol);
    memcpy(function_address, &address, sizeof address);
    return address != NULL;
}
