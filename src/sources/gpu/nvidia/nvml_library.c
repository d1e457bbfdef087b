#include "sources/gpu/nvidia/nvml_library.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/library.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int users;
static void *library;
static struct nvml functions;
static bool started;
static atomic_bool holds_spare_cards;

static bool bind_symbol(void *function_address, const char *name, const char *suffix)
{
    char symbol[96];
    snprintf(symbol, sizeof symbol, "%s%s", name, suffix);
    return library_bind(library, symbol, function_address);
}

static void bind_list(struct nvml_process_list *list, const char *name)
{
    /* _v2 comes first: some R535 drivers made the rows of _v3 longer without renaming it. */
    list->row_size = sizeof(struct nvml_process);
    bind_symbol(&list->newest_query, name, "_v3");
    if (bind_symbol(&list->query, name, "_v2") || bind_symbol(&list->query, name, "_v3"))
        return;
    bind_symbol(&list->query, name, "");
    list->row_size = offsetof(struct nvml_process, gpu_instance);
}

static bool load_locked(struct error *why_not)
{
    if (library)
        return true;
    library = library_open("libnvidia-ml.so.1");
    if (!library)
        library = library_open("/usr/lib/wsl/lib/libnvidia-ml.so.1");
    if (!library) {
        error_set(why_not, "libnvidia-ml.so.1 cannot be loaded");
        why_not->number = ENOENT;
        return false;
    }
#define BIND_FUNCTION(field, symbol, parameters) bind_symbol(&functions.field, #symbol, "");
#define BIND_LIST(id, symbol) bind_list(&functions.lists[id], #symbol);
    NVML_FUNCTIONS(BIND_FUNCTION)
    NVML_PROCESS_LISTS(BIND_LIST)
    return true;
}

bool nvml_load(struct error *why_not)
{
    pthread_mutex_lock(&lock);
    bool loaded = load_locked(why_not);
    pthread_mutex_unlock(&lock);
    return loaded;
}

static bool start_locked(bool spare_sleepers, struct error *why_not)
{
    enum nvml_result result = NVML_FUNCTION_NOT_FOUND;
    if (spare_sleepers)
        result = NVML_CALL(&functions, init_with_flags, NVML_NO_ATTACH);
    if (nvml_presence(result) == ABSENT_UNSUPPORTED && functions.init)
        result = functions.init();

    switch (result) {
    case NVML_OK:
        return true;
    case NVML_DRIVER_NOT_LOADED:
        error_set(why_not, "the NVIDIA driver is not loaded");
        why_not->number = ENODEV;
        return false;
    case NVML_VERSION_MISMATCH:
        error_set(why_not, "the NVIDIA driver and its library differ in version; "
                           "a restart usually mends that");
        why_not->number = EPROTO;
        /* After an upgrade, the next try finds the new one. */
        library_close(library);
        library = NULL;
        return false;
    case NVML_NO_PERMISSION:
    case NVML_OPERATING_SYSTEM:
        error_set(why_not, "no permission to use /dev/nvidiactl");
        why_not->number = EACCES;
        return false;
    default:
        return error_set(why_not, "NVML failed to start, with error %d", (int)result);
    }
}

const struct nvml *nvml_start(bool spare_sleepers, struct error *why_not)
{
    pthread_mutex_lock(&lock);
    if (!started)
        started = load_locked(why_not) && start_locked(spare_sleepers, why_not);
    const struct nvml *nvml = started ? &functions : NULL;
    pthread_mutex_unlock(&lock);
    return nvml;
}

void nvml_join(void)
{
    users++;
}

void nvml_note_spare_card(void)
{
    holds_spare_cards = true;
}

bool nvml_holds_spare_cards(void)
{
    return holds_spare_cards;
}

void nvml_leave(void)
{
    if (--users > 0)
        return;
    pthread_mutex_lock(&lock);
    if (started && users == 0) {
        if (functions.shutdown)
            functions.shutdown();
        started = false;
    }
    if (!started)
        holds_spare_cards = false;
    pthread_mutex_unlock(&lock);
}

enum presence nvml_presence(enum nvml_result result)
{
    switch (result) {
    case NVML_OK:
        return PRESENT;
    case NVML_NO_PERMISSION:
    case NVML_OPERATING_SYSTEM:
        return ABSENT_DENIED;
    case NVML_GPU_IS_LOST:
    case NVML_RESET_REQUIRED:
    case NVML_GPU_NOT_FOUND:
    case NVML_DRIVER_NOT_LOADED:
        return ABSENT_LOST;
    default:
        return ABSENT_UNSUPPORTED;
    }
}

const char *nvml_describe(enum nvml_result result)
{
    switch (result) {
    case NVML_GPU_IS_LOST:
        return "NVML_ERROR_GPU_IS_LOST";
    case NVML_RESET_REQUIRED:
        return "NVML_ERROR_RESET_REQUIRED";
    case NVML_GPU_NOT_FOUND:
        return "NVML_ERROR_GPU_NOT_FOUND";
    case NVML_DRIVER_NOT_LOADED:
        return "NVML_ERROR_DRIVER_NOT_LOADED";
    default:
        return NULL;
    }
}
