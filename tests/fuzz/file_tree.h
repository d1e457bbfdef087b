/*
 * A folder that stands for /proc or /sys. Random bytes would rarely be a kernel's file, so the
 * input is a list of edits to true ones, cut at each form feed: a byte each for the file, the place
 * and how much to take out, and then what to put in.
 */
#pragma once

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/file_writing.h"
#include "views_check.h"

struct tree_file {
    const char *name, *sample;
    int fd;
    bool is_edited;
};

static char tree_root[] = "/dev/shm/gpuwhy-fuzz-XXXXXX";

static inline int tree_remove_entry(const char *path, const struct stat *status, int type,
                                    struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static inline void tree_remove(void)
{
    nftw(tree_root, tree_remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static inline void tree_write(const struct tree_file *file, const void *bytes, size_t length)
{
    if (pwrite(file->fd, bytes, length, 0) < 0 || ftruncate(file->fd, (off_t)length) != 0)
        abort();
}

static inline void tree_make(struct tree_file *files, size_t count)
{
    if (!mkdtemp(tree_root))
        abort();
    atexit(tree_remove);
    for (struct tree_file *file = files; file < files + count; file++) {
        char path[PATH_MAX];
        int folder_length = (int)(path_last_part(file->name) - file->name);
        file_make_folders(path_format(path, "%s/%.*s", tree_root, folder_length, file->name));
        file->fd = open(path_format(path, "%s/%s", tree_root, file->name), O_RDWR | O_CREAT, 0600);
        file->is_edited = true;
    }
}

/* Puts every sample back, so that no input depends on the one before. */
static inline void tree_reset(struct tree_file *files, size_t count)
{
    if (!files->fd)
        tree_make(files, count);
    for (struct tree_file *file = files; file < files + count; file++) {
        if (file->is_edited)
            tree_write(file, file->sample, strlen(file->sample));
        file->is_edited = false;
    }
}

static inline void tree_splice(struct tree_file *file, const uint8_t *edit, size_t size)
{
    char old[8192];
    ssize_t read_length = pread(file->fd, old, sizeof old, 0);
    size_t length = (size_t)MAX(read_length, 0);
    size_t start = MIN(edit[0], length), end = MIN(start + edit[1], length);
    struct buffer text = {0};
    buffer_bytes(&text, old, start);
    buffer_bytes(&text, (const char *)edit + 2, size - 2);
    buffer_bytes(&text, old + end, length - end);
    tree_write(file, buffer_string(&text), text.length);
    file->is_edited = true;
    buffer_free(&text);
}

static inline void tree_edit(struct tree_file *files, size_t count, const uint8_t *data,
                             size_t size)
{
    while (size >= 3) {
        const uint8_t *end = memchr(data + 3, '\f', size - 3);
        size_t length = end ? (size_t)(end - data) : size;
        tree_splice(&files[data[0] % count], data + 1, length - 1);
        data += length + (end != NULL);
        size -= length + (end != NULL);
    }
}
