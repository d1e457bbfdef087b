#include "model/traces/trace_names.h"

#include <fnmatch.h>

#include "base/text.h"

enum {
    NAME_LIMIT = 1 << 16,
    LONGEST_NAME = 16 << 10,
    SHORT_NAME = 200, /* to which all are cut, once they have taken so many blocks */
    ROOMY_BLOCKS = 32,
    BLOCK_LIMIT = 64,
};

/* Shell patterns. The first that fits is taken. */
static const struct sign {
    enum span_kind kind;
    enum role role;
    const char *pattern;
} signs[] = {
    {SPAN_COPY, ROLE_TO_DEVICE_PAGEABLE, "*Pageable ->*"},
    {SPAN_COPY, ROLE_TO_HOST_PAGEABLE, "*-> Pageable*"},
    {SPAN_COPY, ROLE_TO_DEVICE, "*Hto[DA]*"},
    {SPAN_COPY, ROLE_TO_DEVICE, "*[HM]2D*"},
    {SPAN_COPY, ROLE_TO_HOST, "*[DA]toH*"},
    {SPAN_COPY, ROLE_TO_HOST, "*D2[HM]*"},
    {SPAN_COPY, ROLE_TO_HOST, "*DeviceToHost*"},
    {SPAN_COPY, ROLE_TO_DEVICE, "*HostToDevice*"},
    {SPAN_COPY, ROLE_TO_PEER, "*PtoP*"},
    {SPAN_COPY, ROLE_WITHIN_DEVICE, "*[DA]to[DA]*"},
    {SPAN_COPY, ROLE_WITHIN_DEVICE, "*DeviceToDevice*"},
    {SPAN_KERNEL, ROLE_TO_DEVICE, "MEMORY_COPY_HOST_TO_DEVICE*"},
    {SPAN_KERNEL, ROLE_TO_HOST, "MEMORY_COPY_DEVICE_TO_HOST*"},
    {SPAN_KERNEL, ROLE_WITHIN_DEVICE, "MEMORY_COPY_DEVICE_TO_DEVICE*"},
    {SPAN_KERNEL, ROLE_COLLECTIVE, "*[Aa]ll[Rr]educe*"},
    {SPAN_KERNEL, ROLE_COLLECTIVE, "*all_reduce*"},
    {SPAN_KERNEL, ROLE_COLLECTIVE, "*all_gather*"},
    {SPAN_KERNEL, ROLE_COLLECTIVE, "*reduce_scatter*"},
    {SPAN_CALL, ROLE_GPU_WAIT, "*Synchronize*"},
    {SPAN_CALL, ROLE_COPY_CALL, "*Memcpy*"},
    {SPAN_CALL, ROLE_RUNTIME, "*Memset*"},
    {SPAN_CALL, ROLE_ALLOCATION, "*Malloc*"},
    {SPAN_CALL, ROLE_ALLOCATION, "*Alloc*"},
    {SPAN_CALL, ROLE_ALLOCATION, "*Free*"},
    {SPAN_CALL, ROLE_ALLOCATION, "*HostRegister*"},
    {SPAN_CALL, ROLE_ALLOCATION, "cuMem*"},
    {SPAN_CALL, ROLE_PROFILER, "*Activity Buffer*"},
    {SPAN_CALL, ROLE_PROFILER, "*Buffer Flush*"},
    {SPAN_CALL, ROLE_PROFILER, "*[Pp]rofil*"},
    {SPAN_CALL, ROLE_RUNTIME, "cu*"},
    {SPAN_CALL, ROLE_RUNTIME, "hip*"},
    {SPAN_CALL, ROLE_SLEEP, "*sleep"},
    {SPAN_CALL, ROLE_LOCK, "pthread_*"},
    {SPAN_CALL, ROLE_LOCK, "sem_*wait"},
    {SPAN_CALL, ROLE_DISK, "[fp]read*"},
    {SPAN_CALL, ROLE_DISK, "[fp]write*"},
    {SPAN_CALL, ROLE_DISK, "f*sync"},
    {SPAN_CALL, ROLE_NETWORK, "recv*"},
    {SPAN_CALL, ROLE_NETWORK, "send*"},
    {SPAN_CALL, ROLE_NETWORK, "connect"},
    {SPAN_CALL, ROLE_NETWORK, "accept*"},
    {SPAN_CALL, ROLE_SYSTEM_CALL, "read*"},
    {SPAN_CALL, ROLE_SYSTEM_CALL, "write*"},
    {SPAN_CALL, ROLE_SYSTEM_CALL, "*getc"},
    {SPAN_CALL, ROLE_SYSTEM_CALL, "fgets"},
    {SPAN_CALL, ROLE_SYSTEM_CALL, "*poll*"},
    {SPAN_CALL, ROLE_SYSTEM_CALL, "*select"},
    {SPAN_CALL, ROLE_SYSTEM_CALL, "wait*"},
    {SPAN_CALL, ROLE_SYSTEM_CALL, "*open*"},
    {SPAN_CALL, ROLE_SYSTEM_CALL, "ioctl"},
    {SPAN_CALL, ROLE_SYSTEM_CALL, "system"},
    {SPAN_ANNOTATION, ROLE_COLLECTIVE, "MPI_*"},
    {SPAN_ANNOTATION, ROLE_LOADER_WORKERS, "*_MultiProcessingDataLoaderIter*"},
    {SPAN_ANNOTATION, ROLE_LOADER, "*[Dd]ata[Ll]oad*"},
    {SPAN_ANNOTATION, ROLE_LOADER, "*[Dd]ata[ _][Ll]oad*"},
    {SPAN_ANNOTATION, ROLE_COLLECTIVE, "gloo:*"},
    {SPAN_FRAME, ROLE_LOADER_WORKERS, "*utils/data/dataloader.py(*): _get_data"},
    {SPAN_FRAME, ROLE_LOADER, "*utils/data/dataloader.py(*): __next__"},
    {SPAN_FRAME, ROLE_LOADER, "*utils/data/dataloader.py(*): __iter__"},
    {SPAN_FRAME, ROLE_PROFILER, "*torch/profiler/profiler.py(*): step"},
    {SPAN_FRAME, ROLE_COLLECTIVE, "*/distributed_c10d.py(*): barrier"},
    {SPAN_FRAME, ROLE_SLEEP, "<built-in function sleep>"},
    {SPAN_FRAME, ROLE_LOCK, "<built-in method acquire of _*Lock *"},
    {SPAN_FRAME, ROLE_LOCK, "<built-in method acquire of _thread.lock *"},
    {SPAN_FRAME, ROLE_NETWORK, "<built-in method * of *[Ss]ocket object*"},
    {SPAN_FRAME, ROLE_DISK, "<built-in function f*sync>"},
    {SPAN_FRAME, ROLE_DISK, "<built-in method * of _io.Buffered*"},
    {SPAN_FRAME, ROLE_DISK, "<built-in method * of _io.FileIO *"},
};

static struct trace_name meaning_of(enum span_kind kind, const char *text)
{
    struct trace_name name = {.kind = kind,
                              .use = kind == SPAN_KERNEL ? traced_use_of_kernel(text)
                                     : kind == SPAN_COPY ? TRACED_TRANSFER
                                                         : TRACED_WORK};
    const struct sign *sign = signs, *end = signs + COUNT_OF(signs);
    while (sign < end && (sign->kind != kind || fnmatch(sign->pattern, text, 0) != 0))
        sign++;
    name.role = sign < end ? sign->role : ROLE_NONE;
    return name;
}

static size_t add_other(struct trace_names *names, struct trace_name name)
{
    uint32_t *other = &names->others[name.kind][name.role][name.use];
    name.text = "(other)";
    names->is_full = true;
    if (!*other && ARRAY_ADD(&names->list, name))
        *other = (uint32_t)names->list.count;
    return (size_t)*other - 1;
}

size_t trace_names_take(struct trace_names *names, enum span_kind kind, const char *text,
                        size_t length)
{
    char own[LONGEST_NAME];
    uint64_t hash = text_hash_span(kind, text, length);
    size_t position = idmap_get(&names->by_hash, hash);
    if (position != IDMAP_NONE)
        return position;
    text_copy_span(own, sizeof own, text, length);
    struct trace_name name = meaning_of(kind, own);
    if (names->list.count >= NAME_LIMIT || names->pool.block >= BLOCK_LIMIT)
        return add_other(names, name);
    own[names->pool.block >= ROOMY_BLOCKS ? SHORT_NAME : sizeof own - 1] = '\0';
    name.text = text_pool_keep(&names->pool, own);
    return ARRAY_ADD(&names->list, name) && idmap_put(&names->by_hash, hash, names->list.count - 1)
               ? names->list.count - 1
               : IDMAP_NONE;
}

void trace_names_free(struct trace_names *names)
{
    ARRAY_FREE(&names->list);
    idmap_free(&names->by_hash);
    text_pool_free(&names->pool);
}

enum span_kind span_kind_of_range(const char *name)
{
    if (text_starts_with(name, "ProfilerStep"))
        return SPAN_STEP;
    const char *backward = strstr(name, "Backward");
    return strstr(name, "::") || (backward && backward > name && !strchr(name, ' '))
               ? SPAN_OPERATOR
               : SPAN_ANNOTATION;
}
