#include "base/file_writing.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/platform.h"
#include "base/text.h"
#include "base/user.h"

enum {
    LINK_LIMIT = 40
};

/* A path is followed one name at a time, so that no link can be put in after it was looked at. */
struct walk {
    int folder; /* a descriptor, or a negative errno */
    char rest[PATH_MAX];
    char name[PATH_MAX];
    int no_follow; /* O_NOFOLLOW, unless the name is a link that only the kernel can follow */
};

/*
 * Another user's link will do in a folder where only root could have put it, as an administrator
 * does for /scratch. Root itself has too much to lose.
 */
static bool may_follow(int folder, const struct stat *link)
{
    struct stat around;
    return user_is_trusted(link->st_uid) ||
           (geteuid() != 0 && fstat(folder, &around) == 0 && around.st_uid == 0 &&
            !(around.st_mode & (S_IWGRP | S_IWOTH)));
}

static bool is_of_proc(const struct stat *link)
{
    struct stat own;
    return lstat("/proc/self", &own) == 0 && own.st_dev == link->st_dev;
}

static void move_to(struct walk *walk, int folder)
{
    if (walk->folder >= 0)
        close(walk->folder);
    walk->folder = folder;
}

static void enter(struct walk *walk, const char *name, int no_follow)
{
    int next = openat(walk->folder, name, platform_search_flags | no_follow | O_CLOEXEC);
    move_to(walk, next >= 0 ? next : -errno);
}

static void follow(struct walk *walk, const struct stat *link)
{
    char target[PATH_MAX], after[PATH_MAX];
    ssize_t length = readlinkat(walk->folder, walk->name, target, sizeof target - 1);
    TEXT_COPY(after, walk->rest);
    if (length < 0)
        move_to(walk, -errno);
    else if (!may_follow(walk->folder, link))
        move_to(walk, -ERROR_FOREIGN_LINK);
    else if (!*path_format(walk->rest, "%.*s%s", (int)length, target, after))
        move_to(walk, -ENAMETOOLONG);
    else if (*walk->rest == '/')
        enter(walk, "/", 0);
}

/* Ends in the folder that has the last name, which is no link. */
static void walk_to(struct walk *walk, const char *path, bool makes_folders)
{
    walk->folder = AT_FDCWD;
    enter(walk, *path == '/' ? "/" : ".", 0);
    if (!*path_format(walk->rest, "%s", path))
        move_to(walk, *path ? -ENAMETOOLONG : -ENOENT);
    for (int links = 0; walk->folder >= 0;) {
        const char *part = walk->rest + strspn(walk->rest, "/");
        size_t length = strcspn(part, "/");
        struct stat status;
        text_copy_span(walk->name, sizeof walk->name, length ? part : ".", length ? length : 1);
        memmove(walk->rest, part + length, strlen(part + length) + 1);
        bool exists = fstatat(walk->folder, walk->name, &status, AT_SYMLINK_NOFOLLOW) == 0;
        bool is_link = exists && S_ISLNK(status.st_mode);
        walk->no_follow = is_link && is_of_proc(&status) ? 0 : O_NOFOLLOW;
        if (is_link && walk->no_follow && ++links > LINK_LIMIT)
            move_to(walk, -ELOOP);
        else if (is_link && walk->no_follow)
            follow(walk, &status);
        else if (!*walk->rest)
            return;
        else if (!exists && makes_folders && mkdirat(walk->folder, walk->name, 0700) != 0 &&
                 errno != EEXIST)
            move_to(walk, -errno);
        else
            enter(walk, walk->name, walk->no_follow);
    }
}

int file_open_to_write(const char *path, int flags, mode_t mode)
{
    struct walk walk;
    walk_to(&walk, path, false);
    if (walk.folder < 0)
        return walk.folder;
    int fd = openat(walk.folder, walk.name, flags | walk.no_follow | O_CLOEXEC, mode);
    fd = fd >= 0 ? fd : -errno;
    close(walk.folder);
    return fd;
}

int file_make_folders(const char *folder)
{
    char path[PATH_MAX];
    struct walk walk;
    if (!*path_format(path, "%s/.", folder))
        return -ENAMETOOLONG;
    walk_to(&walk, path, true);
    return walk.folder < 0 ? walk.folder : close(walk.folder);
}
