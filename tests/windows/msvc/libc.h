/*
 * Stands for each of Microsoft's C headers, which may not be copied. mingw-w64 has the functions.
 */
#pragma once

#include <stddef.h>

enum {
    ENOENT = 2,
    EIO = 5,
    ENOMEM = 12,
    EACCES,
    EBUSY = 16,
    EEXIST,
    ENOTDIR = 20,
    EINVAL = 22,
    EMFILE = 24,
    EFBIG = 27,
    ENOSPC,
    EROFS = 30,
    ENAMETOOLONG = 38,
    EILSEQ = 42
};

#ifdef __cplusplus
extern "C" {
#endif

#define errno (*_errno())
int *_errno(void);
#define snprintf __mingw_snprintf
int snprintf(char *, size_t, const char *, ...);
int atexit(void (*)(void));
void *malloc(size_t), *calloc(size_t, size_t), *realloc(void *, size_t), free(void *);
void *memcpy(void *, const void *, size_t), *memmove(void *, const void *, size_t);
void *memset(void *, int, size_t);
size_t strlen(const char *);
char *strchr(const char *, int), *strerror(int);

#ifdef __cplusplus
}
#endif
