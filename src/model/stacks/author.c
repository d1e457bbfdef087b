#include "model/stacks/author.h"

#include "base/file.h"
#include "base/text.h"

static bool starts_with_any(const char *text, const char *const *starts)
{
    for (; *starts; starts++)
        if (text_starts_with(text, *starts))
            return true;
    return false;
}

/* PREFIX/lib/python3.12/, with lib64 or a t for free threads; or PREFIX/lib/python312.zip. */
static bool is_standard_library(const char *path)
{
    for (const char *at = path; (at = strstr(at, "/python3")); at++) {
        size_t before = (size_t)(at - path);
        const char *version = at + strlen("/python3");
        const char *end = version + strspn(version, ".0123456789t");
        bool is_in_lib = (before >= 3 && strncmp(at - 3, "lib", 3) == 0) ||
                         (before >= 5 && strncmp(at - 5, "lib64", 5) == 0);
        if (is_in_lib && (*end == '/' || text_starts_with(end, "zip")))
            return true;
    }
    return false;
}

static const char *const installed[] = {
    "site-packages/", "dist-packages/",  ".egg/", "/torchinductor_",
    "/.triton/",      "include/gpuwhy/", NULL,
};

static enum author author_of_python(const struct code_frame *frame)
{
    /* Code that was typed or piped in, or is a notebook's cell. Libraries make up other names. */
    static const char *const typed[] = {"<stdin>", "<ipython-input", "<python-input", "<console>",
                                        NULL};
    const char *file = frame->file;
    if (*file == '<')
        return starts_with_any(file, typed)    ? AUTHOR_USER
               : strcmp(file, "<string>") == 0 ? AUTHOR_PACKAGE
                                               : AUTHOR_SYSTEM;
    if (text_has_any(file, installed))
        return AUTHOR_PACKAGE;
    if (is_standard_library(file))
        return AUTHOR_SYSTEM;
    /* Such as bin/torchrun, which pip writes to call a package. */
    const char *name = path_last_part(file);
    bool is_launcher = name - file >= 4 && strncmp(name - 4, "bin/", 4) == 0 &&
                       !strchr(name, '.') && strcmp(frame->function, "<module>") == 0;
    return is_launcher ? AUTHOR_PACKAGE : AUTHOR_USER;
}

static enum author author_of_native(const struct code_frame *frame)
{
    static const char *const runtimes[] = {
        "libc.so", "libc-",     "ld-",      "libpthread", "libm.so",   "libm-",   "libdl",
        "librt",   "libstdc++", "libgcc_s", "libc++",     "libpython", "python3", NULL};
    static const char *const system_folders[] = {"/usr/", "/lib", "/bin/", "/sbin/", "/nix/", NULL};
    static const char *const start_up[] = {"_start", "__libc_", NULL};
    const char *name = path_last_part(frame->file);
    if (frame->line == 0 &&
        (starts_with_any(name, runtimes) || starts_with_any(frame->function, start_up)))
        return AUTHOR_SYSTEM;
    if (starts_with_any(frame->file, system_folders) || text_has_any(frame->file, installed))
        return AUTHOR_PACKAGE;
    /* Nothing tells the user's own library from one that was bundled, except its lines. */
    return frame->line == 0 && strstr(name, ".so") ? AUTHOR_PACKAGE : AUTHOR_USER;
}

enum author author_of(const struct code_frame *frame)
{
    if (!*frame->file || *frame->file == '[')
        return AUTHOR_SYSTEM;
    return frame->is_native ? author_of_native(frame) : author_of_python(frame);
}
