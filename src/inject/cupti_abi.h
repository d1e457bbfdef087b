/*
 * What is used of CUPTI and of the driver's graphs, for CUDA 12 and 13 alike. Records grow from
 * version to version, so only their beginnings are here. tests/vendor/cupti_layout.c holds all of
 * it against NVIDIA's headers.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    CUPTI_OK = 0,
    CUPTI_NO_MORE_RECORDS = 12,
    CUPTI_TAKEN = 39,

    /* Of its API. */
    CUPTI_OF_CUDA_12_0 = 18,
    CUPTI_OF_CUDA_12_6 = 24,
    CUPTI_OF_CUDA_12_9 = 27,
    CUPTI_OF_CUDA_13_0 = 130000,
    CUPTI_OF_CUDA_13_4_1 = 130401,
    CUPTI_OF_CUDA_14 = 140000,

    CUPTI_FLUSH_UNFINISHED = 1,
    CUPTI_COPY_IS_ASYNC = 1,
    CUPTI_MEMORY_IS_PAGEABLE = 1,
    CUPTI_COPY_TO_HOST = 2,
    CUPTI_SYNC_OF_STREAM_ON_EVENT = 2,

    CUPTI_OF_DRIVER_CALLS = 1,
    CUPTI_OF_RUNTIME_CALLS = 2,
    CUPTI_OF_RESOURCES = 3,
    CUPTI_DRIVER_VERSION = 2,
    CUPTI_DEVICE_RESET = 164,
    CUPTI_GRAPH_INSTANTIATED = 18,
    CUPTI_CALL_BEGINS = 0,

    CUDA_NODE_IS_KERNEL = 0,
};

enum cupti_kind {
    CUPTI_COPY = 1,
    CUPTI_FILL = 2,
    CUPTI_KERNEL = 10,
    CUPTI_PEER_COPY = 22,
    CUPTI_SYNC = 38,
    CUPTI_GRAPH = 51,
};

struct cupti_record {
    uint32_t kind;
};

struct cupti_kernel {
    uint32_t kind;
    uint16_t unused_configuration, registers;
    uint32_t unused_cache[2];
    uint64_t start, end, unused_completed;
    uint32_t device, context, stream;
    int32_t grid[3], block[3];
    int32_t static_shared, dynamic_shared;
    uint32_t local_per_thread, unused_local, unused_correlation;
    int64_t unused_grid_id;
    const char *name;
    void *reserved;
    uint64_t queued, submitted;
};

/* Also that between peers. */
struct cupti_copy {
    uint32_t kind;
    uint8_t direction, from_memory, to_memory, flags;
    uint64_t bytes, start, end;
    uint32_t device, context, stream;
};

struct cupti_fill {
    uint32_t kind, unused_value;
    uint64_t bytes, start, end;
    uint32_t device, context, stream, unused_correlation;
    uint16_t unused_flags, memory;
};

struct cupti_sync {
    uint32_t kind, type;
    uint64_t start, end;
    uint32_t unused_correlation, context, stream;
};

struct cupti_graph {
    uint32_t kind, unused_correlation;
    uint64_t start, end;
    uint32_t device, graph, context, stream;
    void *reserved;
    uint32_t last_device; /* from CUDA 12.4 */
};

struct cupti_call {
    uint32_t site;
};

struct cupti_resource {
    void *context, *stream;
    const struct cupti_graph_resource {
        void *graph, *unused_original, *unused_nodes[2];
        uint32_t unused_type;
        void *unused_dependency, *executable;
    } * described;
};

/* The driver fills all of it in. */
struct cuda_kernel_node {
    void *function;
    uint32_t unused_sizes[7];
    void *unused_arguments[2];
    void *kernel, *unused_context;
};

typedef void cupti_listener(void *unused, uint32_t domain, uint32_t id, const void *data);
typedef void cupti_lender(uint8_t **buffer, size_t *size, size_t *record_limit);
typedef void cupti_taker(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used);

/* X(member, symbol, parameters...). All give 0 for success. */
#define CUPTI_FUNCTIONS(X)                                                         \
    X(version, cuptiGetVersion, uint32_t *)                                        \
    X(now, cuptiGetTimestamp, uint64_t *)                                          \
    X(subscribe, cuptiSubscribe, void **, cupti_listener *, void *)                \
    X(unsubscribe, cuptiUnsubscribe, void *)                                       \
    X(listen, cuptiEnableCallback, uint32_t, void *, uint32_t, uint32_t)           \
    X(use_buffers, cuptiActivityRegisterCallbacks, cupti_lender *, cupti_taker *)  \
    X(stamp_launches, cuptiActivityEnableLatencyTimestamps, uint8_t)               \
    X(enable, cuptiActivityEnable, uint32_t)                                       \
    X(disable, cuptiActivityDisable, uint32_t)                                     \
    X(flush, cuptiActivityFlushAll, uint32_t)                                      \
    X(next, cuptiActivityGetNextRecord, uint8_t *, size_t, struct cupti_record **) \
    X(dropped, cuptiActivityGetNumDroppedRecords, void *, uint32_t, size_t *)      \
    X(stream_id, cuptiGetStreamIdEx, void *, void *, uint8_t, uint32_t *)          \
    X(context_id, cuptiGetContextId, void *, uint32_t *)                           \
    X(graph_id, cuptiGetGraphId, void *, uint32_t *)

/* These may be missing. */
#define CUPTI_LATER_FUNCTIONS(X) X(executable_id, cuptiGetGraphExecId, void *, uint32_t *)
#define CUPTI_LATEST_FUNCTIONS(X) X(record_all_polls, cuptiActivityEnableAllSyncRecords, uint8_t)
#define CUDA_DRIVER_FUNCTIONS(X)                                                     \
    X(driver_version, cuDriverGetVersion, int *)                                     \
    X(nodes, cuGraphGetNodes, void *, void **, size_t *)                             \
    X(node_type, cuGraphNodeGetType, void *, uint32_t *)                             \
    X(kernel_node, cuGraphKernelNodeGetParams_v2, void *, struct cuda_kernel_node *) \
    X(function_name, cuFuncGetName, const char **, void *)                           \
    X(kernel_name, cuKernelGetName, const char **, void *)
