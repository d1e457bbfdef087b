/* NVIDIA's management library, loaded at run time and shared by all cards. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "model/value.h"
#include "sources/gpu/nvidia/nvml_abi.h"

#define NVML_LIST_ID(id, symbol) id,
enum nvml_list_id {
    NVML_PROCESS_LISTS(NVML_LIST_ID) NVML_LIST_COUNT
};

typedef enum nvml_result nvml_list_query(nvml_device device, unsigned *count,
                                         struct nvml_process *rows);

struct nvml_process_list {
    nvml_list_query *query;
    nvml_list_query *newest_query; /* for a library that has the other only as a stub */
    size_t row_size;               /* what the header promises for the symbol that was found */
};

/* A function that this driver lacks is NULL: call through NVML_CALL. */
#define NVML_MEMBER(field, symbol, parameters) enum nvml_result(*field) parameters;
struct nvml {
    NVML_FUNCTIONS(NVML_MEMBER)
    struct nvml_process_list lists[NVML_LIST_COUNT];
};

#define NVML_CALL(nvml, function, ...) \
    ((nvml)->function ? (nvml)->function(__VA_ARGS__) : NVML_FUNCTION_NOT_FOUND)

/* Counts a user, without blocking. When the last one leaves, the driver is let go. */
void nvml_join(void);
void nvml_leave(void);

/*
 * NVML cannot give up one card. So when one is to be freed, every user leaves once, and those that
 * come back ask only for their own.
 */
void nvml_note_spare_card(void);
bool nvml_holds_spare_cards(void);

/* Finds the library without talking to the driver. If there is none, the errno is ENOENT. */
bool nvml_load(struct error *why_not);

/* Also opens the driver. With `spare_sleepers`, a card is attached only when asked for by name. */
const struct nvml *nvml_start(bool spare_sleepers, struct error *why_not);

/* Why a call's values are absent, or PRESENT. */
enum presence nvml_presence(enum nvml_result result);
const char *nvml_describe(enum nvml_result result);
