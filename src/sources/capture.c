#include "sources/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/file_writing.h"
#include "base/redact.h"
#include "base/text.h"
#include "sources/gpu/processes/process_names.h"
#include "sources/host/kept_file.h"
#include "sources/user_names.h"

struct captured {
    char *path; /* from the capture's folder */
    struct buffer contents;
};

/* Workers add to it, and a stuck one may try after it has been written. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct roots roots;
static ARRAY(struct captured) files;

static const char *below(const char *path, const char *root)
{
    return text_starts_with(path, root) && path[strlen(root)] == '/' ? path + strlen(root) + 1
                                                                     : NULL;
}

static struct captured *find(const char *path)
{
    ARRAY_EACH (file, &files)
        if (strcmp(file->path, path) == 0)
            return file;
    return NULL;
}

static void keep(const char *path, const char *contents, size_t length)
{
    char name[PATH_MAX];
    pthread_mutex_lock(&lock);
    const char *in_sysfs = roots.sysfs ? below(path, roots.sysfs) : NULL;
    const char *in_procfs = roots.procfs ? below(path, roots.procfs) : NULL;
    /* One root may lie inside the other. */
    if (in_procfs && (!in_sysfs || strlen(in_procfs) < strlen(in_sysfs)))
        path_format(name, "proc/%s", in_procfs);
    else
        path_format(name, in_sysfs ? "sys/%s" : "%s", in_sysfs ? in_sysfs : "");

    /* Some readers take only the start of a file. */
    struct captured *known = find(name);
    if (known && length > known->contents.length) {
        buffer_clear(&known->contents);
        buffer_bytes(&known->contents, contents, length);
    }
    struct captured file = {.path = *name && !known ? strdup(name) : NULL};
    buffer_bytes(&file.contents, contents, length);
    if (!file.path || !ARRAY_ADD(&files, file)) {
        free(file.path);
        buffer_free(&file.contents);
    }
    pthread_mutex_unlock(&lock);
}

static void note_entry(const char *name, void *is_empty)
{
    (void)name;
    *(bool *)is_empty = false;
}

bool capture_begin(const char *folder, const struct roots *machine, struct error *error)
{
    bool is_empty = true;
    int result = *folder ? file_make_folders(folder) : -ENOENT;
    result = result ? result : file_list(folder, note_entry, &is_empty);
    if (result != 0 || access(folder, W_OK) != 0)
        return error_system(error, result ? -result : errno, "cannot write in %s", folder);
    if (!is_empty)
        return error_set(error, "%s is not empty; --capture needs a new folder", folder);
    roots = *machine;
    file_observe_reads(keep);
    return true;
}

/* The samplers of the host keep their files open, and so do not go through file_read(). */
static void keep_host_file(const char *root, const char *name)
{
    char path[PATH_MAX];
    const char *text = kept_read(NULL, "%s", path_format(path, "%s/%s", root, name));
    if (text)
        keep(path, text, strlen(text));
}

static void keep_lines(struct buffer *out, const char *text, const char *start, bool if_it_starts)
{
    for (size_t length; *text; text += length) {
        length = strcspn(text, "\n");
        length += text[length] == '\n';
        if (text_starts_with(text, start) == if_it_starts)
            buffer_bytes(out, text, length);
    }
}

static void append_executable(struct buffer *out, struct captured *cmdline,
                              const struct user_names *users)
{
    char path[PATH_MAX];
    char comm[THREAD_NAME_SIZE] = "";
    char executable[PROCESS_NAME_SIZE];
    struct captured *sibling = find(path_format(
        path, "%.*scomm", (int)(path_last_part(cmdline->path) - cmdline->path), cmdline->path));
    if (sibling)
        text_copy_span(comm, sizeof comm, sibling->contents.data,
                       strcspn(buffer_string(&sibling->contents), "\n"));
    process_executable(buffer_string(&cmdline->contents), cmdline->contents.length, comm,
                       executable);
    /* A title that a program gave itself can go on with its arguments. */
    executable[strcspn(executable, " ")] = '\0';
    user_names_mask(users, out, executable);
    buffer_char(out, '\0');
}

/* The name is all of `comm`, and is in brackets in `stat`. */
static void append_named(struct buffer *out, const char *text, bool is_stat,
                         const struct user_names *users)
{
    struct buffer kept = {0};
    size_t length = strlen(text);
    const char *bracket = is_stat ? strrchr(text, ')') : NULL;
    const char *end = bracket ? bracket : text + length - text_ends_with(text, "\n");
    buffer_bytes(&kept, text, redact_name_length(text, (size_t)(end - text)));
    buffer_text(&kept, end);
    user_names_mask(users, out, buffer_string(&kept));
    buffer_free(&kept);
}

static void append_public(struct buffer *out, struct captured *file, const struct user_names *users)
{
    const char *name = path_last_part(file->path);
    const char *text = buffer_string(&file->contents);
    if (!text_starts_with(file->path, "proc/"))
        buffer_bytes(out, text, file->contents.length);
    else if (strcmp(name, "cmdline") == 0)
        append_executable(out, file, users);
    else if (strcmp(name, "comm") == 0 || strcmp(name, "stat") == 0)
        append_named(out, text, strcmp(name, "stat") == 0, users);
    else if (strcmp(name, "cgroup") == 0)
        user_names_mask(users, out, text);
    else if (strcmp(name, "status") == 0)
        keep_lines(out, text, "NSpid:", true);
    else
        keep_lines(out, text, "drm-client-name:", false);
}

static bool make_parent(const char *path, struct error *error)
{
    char parent[PATH_MAX];
    text_copy_span(parent, sizeof parent, path, (size_t)(path_last_part(path) - path));
    int result = *path ? file_make_folders(parent) : -ENAMETOOLONG;
    return result == 0 || error_system(error, -result, "cannot create the folder %s", parent);
}

static bool write_file(const char *folder, const char *name, const struct buffer *contents,
                       struct error *error)
{
    char path[PATH_MAX];
    if (!make_parent(path_format(path, "%s/%s", folder, name), error))
        return false;
    int fd = file_open_to_write(path, O_WRONLY | O_CREAT | O_EXCL, 0666);
    errno = fd < 0 ? -fd : ENOSPC; /* which a short write does not set */
    bool is_written = fd >= 0 && !contents->failed &&
                      (contents->length == 0 ||
                       write(fd, contents->data, contents->length) == (ssize_t)contents->length);
    if (!is_written)
        error_system(error, errno, "cannot write %s", path);
    if (fd >= 0)
        close(fd);
    return is_written;
}

/*
 * A client is found by its descriptor, which in the copy is a link to a device that is not there.
 */
static bool link_descriptor(const char *folder, const char *procfs, const char *name,
                            struct error *error)
{
    const char *middle = strstr(name, "/fdinfo/");
    char descriptor[PATH_MAX], path[PATH_MAX];
    char target[64] = "";
    if (!middle || !text_starts_with(name, "proc/"))
        return true;
    name += strlen("proc/");
    path_format(descriptor, "%.*s/fd/%s", (int)(middle - name), name, path_last_part(name));
    if (readlink(path_format(path, "%s/%s", procfs, descriptor), target, sizeof target - 1) <= 0 ||
        !text_starts_with(target, "/dev/"))
        return true;
    return make_parent(path_format(path, "%s/proc/%s", folder, descriptor), error) &&
           (symlink(target, path) == 0 || error_system(error, errno, "cannot write %s", path));
}

static bool write_files(const char *folder, const char *procfs, struct error *error)
{
    struct user_names users = {0};
    user_names_add_known(&users);
    ARRAY_EACH (file, &files)
        user_names_add_homes(&users, buffer_string(&file->contents), file->contents.length);
    struct buffer contents = {0};
    bool is_written = true;
    ARRAY_EACH (file, &files) {
        buffer_clear(&contents);
        append_public(&contents, file, &users);
        is_written = is_written && write_file(folder, file->path, &contents, error) &&
                     link_descriptor(folder, procfs, file->path, error);
    }
    buffer_free(&contents);
    user_names_free(&users);
    return is_written;
}

bool capture_finish(const char *folder, const struct buffer *report, size_t *file_count,
                    struct error *error)
{
    static const char *const host_files[] = {"stat",         "meminfo",         "diskstats",
                                             "pressure/cpu", "pressure/memory", "pressure/io"};
    struct roots machine = roots;
    for (size_t i = 0; i < COUNT_OF(host_files); i++)
        keep_host_file(machine.procfs, host_files[i]);
    keep_host_file(machine.sysfs, "devices/system/clocksource/clocksource0/current_clocksource");

    char path[PATH_MAX];
    pthread_mutex_lock(&lock);
    roots = (struct roots){0};
    *file_count = files.count;
    bool is_written = make_parent(path_format(path, "%s/sys/", folder), error) &&
                      make_parent(path_format(path, "%s/proc/", folder), error) &&
                      write_files(folder, machine.procfs, error) &&
                      write_file(folder, "doctor.json", report, error);
    ARRAY_EACH (file, &files) {
        free(file->path);
        buffer_free(&file->contents);
    }
    ARRAY_FREE(&files);
    pthread_mutex_unlock(&lock);
    return is_written;
}
