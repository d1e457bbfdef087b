#include "inject/cuda_cupti.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "inject/loaded_libraries.h"
#include "inject/symbol.h"

enum {
    OLDEST_MAJOR = 12,
    NEWEST_MAJOR = 13,
};

struct cupti cupti;

/* A child that is forked during dl_iterate_phdr() hangs in its first dlopen(). */
static pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER;

/* What the process has loaded. */
struct loaded {
    char cupti[PATH_MAX], latest_cupti[PATH_MAX];
    int cupti_count;
    char runtime_folder[PATH_MAX];
    int runtime_major;       /* 0 if it is linked statically */
    char packages[PATH_MAX]; /* Python's folder of them, or "" */
};

static int note_library(struct dl_phdr_info *library, size_t size, void *context)
{
    struct loaded *loaded = context;
    const char *path = library->dlpi_name, *slash = strrchr(path, '/');
    const char *version = slash ? strstr(slash, ".so.") : NULL;
    const char *packages = *loaded->packages ? NULL : strstr(path, "-packages/");
    (void)size;
    if (packages)
        snprintf(loaded->packages, PATH_MAX, "%.*s-packages", (int)(packages - path), path);
    /* A Python wheel may have put a hash after either name. */
    if (slash && strncmp(slash, "/libcupti", strlen("/libcupti")) == 0) {
        if (loaded->cupti_count++ == 0)
            snprintf(loaded->cupti, PATH_MAX, "%s", path);
        snprintf(loaded->latest_cupti, PATH_MAX, "%s", path);
    } else if (version && strncmp(slash, "/libcudart", strlen("/libcudart")) == 0) {
        snprintf(loaded->runtime_folder, PATH_MAX, "%.*s", (int)(slash - path), path);
        loaded->runtime_major = (int)strtol(version + strlen(".so."), NULL, 10);
    }
    return 0;
}

static void begin_listing(void)
{
    pthread_mutex_lock(&listing);
}

static void end_listing(void)
{
    pthread_mutex_unlock(&listing);
}

static struct loaded list_libraries(void)
{
    struct loaded loaded = {0};
    begin_listing();
    dl_iterate_phdr(note_library, &loaded);
    end_listing();
    return loaded;
}

int cupti_count_copies(void)
{
    return list_libraries().cupti_count;
}

void *cupti_open_latest_copy(void)
{
    struct loaded loaded = list_libraries();
    return dlopen(loaded.latest_cupti, RTLD_LAZY | RTLD_NOLOAD);
}

/* Before Python has loaded any package, their folder is known from where it was started. */
static void find_packages(struct loaded *loaded)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const char *program = (const char *)getauxval(AT_EXECFN);
    program = strchr(program_invocation_name, '/') ? program_invocation_name : program;
    const char *slash = program ? strrchr(program, '/') : NULL;
    if (*loaded->packages || !slash || strncmp(slash, "/python", strlen("/python")) != 0)
        return;
    char pattern[PATH_MAX];
    glob_t found;
    snprintf(pattern, sizeof pattern, "%.*s/../lib/python3*/*-packages", (int)(slash - program),
             program);
    if (glob(pattern, 0, NULL, &found) == 0)
        snprintf(loaded->packages, PATH_MAX, "%s", found.gl_pathv[0]);
    globfree(&found);
}

static void *open_in(const char *folder, const char *below, int major)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s/libcupti.so.%d", folder, below, major);
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static void *open_in_toolkit(const char *toolkit, int major)
{
    void *library = toolkit ? open_in(toolkit, "lib64", major) : NULL;
    return library || !toolkit ? library : open_in(toolkit, "extras/CUPTI/lib64", major);
}

/* By its whole path, since one that is opened by its name goes on answering to that. */
static void *open_on_library_path(int major)
{
    void *program = dlopen(NULL, RTLD_NOW), *library = NULL;
    Dl_serinfo size;
    Dl_serinfo *folders =
        dlinfo(program, RTLD_DI_SERINFOSIZE, &size) == 0 ? malloc(size.dls_size) : NULL;
    if (!folders)
        return NULL;
    *folders = size;
    const Dl_serpath *folder = folders->dls_serpath;
    if (dlinfo(program, RTLD_DI_SERINFO, folders) == 0)
        for (unsigned i = 0; i < folders->dls_cnt && !library; i++)
            library = open_in(folder[i].dls_name, ".", major);
    free(folders);
    return library;
}

/* That which a later `import torch` would load. */
static void *open_pythons_own(const char *packages, int major)
{
    /* In PyTorch's own wheel, with or without a hash; in NVIDIA's; and in a conda environment. */
    static const char *const places[] = {"torch/lib", "nvidia/cuda_cupti/lib", "nvidia/cu13/lib",
                                         "../.."};
    void *library = NULL;
    for (size_t i = 0; i < sizeof places / sizeof *places && !library; i++) {
        char pattern[PATH_MAX + 64];
        glob_t found;
        snprintf(pattern, sizeof pattern, "%s/%s/libcupti*.so.%d", packages, places[i], major);
        library = glob(pattern, 0, NULL, &found) == 0
                      ? dlopen(found.gl_pathv[0], RTLD_NOW | RTLD_LOCAL)
                      : open_in(packages, places[i], major);
        globfree(&found);
    }
    return library;
}

static void *open_major(const struct loaded *loaded, int major)
{
    /* As a toolkit, pip and an older toolkit have it. */
    static const char *const beside[] = {".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64"};
    void *library = *loaded->packages ? open_pythons_own(loaded->packages, major) : NULL;
    for (size_t i = 0; i < 3 && *loaded->runtime_folder && !library; i++)
        library = open_in(loaded->runtime_folder, beside[i], major);
    library = library ? library : open_in_toolkit(secure_getenv("CUDA_HOME"), major);
    library = library ? library : open_on_library_path(major);
    return library ? library : open_in_toolkit("/usr/local/cuda", major);
}

static void *open_own_copy(const struct loaded *loaded)
{
    const char *path = secure_getenv("GPUWHY_CUPTI");
    if (path)
        return *path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;

    /* None works with a driver that is older than itself. */
    int driver = 1000 * NEWEST_MAJOR;
    if (cupti.driver_version)
        cupti.driver_version(&driver);
    int own = loaded->runtime_major;
    void *library = own && own <= driver / 1000 ? open_major(loaded, own) : NULL;
    for (int major = NEWEST_MAJOR; major >= OLDEST_MAJOR && !library; major--)
        library = major <= driver / 1000 ? open_major(loaded, major) : NULL;
    return library;
}

static void *open_library(void)
{
    struct loaded loaded = list_libraries();
    /* Two copies in one process would not know of each other. */
    if (loaded.cupti_count > 0)
        return dlopen(loaded.cupti, RTLD_NOW | RTLD_LOCAL);
    find_packages(&loaded);
    /* A library that comes later and needs a newer CUPTI would be given this one, and not load. */
    void *library = open_own_copy(&loaded);
    if (library)
        loaded_library_hide(library);
    return library;
}

bool cupti_open(void)
{
#define WANT(member, symbol, ...) find_symbol(library, #symbol, &cupti.member);
#define NEED(member, symbol, ...) is_whole &= WANT(member, symbol, )
    bool is_whole = true;
    pthread_atfork(begin_listing, end_listing, end_listing);
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    CUDA_DRIVER_FUNCTIONS(WANT)
    cupti.library = library = open_library();
    NEED(detach, cuptiFinalize, )
    CUPTI_FUNCTIONS(NEED)
    CUPTI_LATER_FUNCTIONS(WANT)
    CUPTI_LATEST_FUNCTIONS(WANT)
    return is_whole;
}
