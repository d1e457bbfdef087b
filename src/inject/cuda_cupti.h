/* Finds the CUPTI that fits the process, and opens it. */
#pragma once

#include <stdbool.h>

#include "inject/cupti_abi.h"

#define CUPTI_MEMBER(member, symbol, ...) int (*member)(__VA_ARGS__);
extern struct cupti {
    void *library;
    int (*detach)(void);
    CUPTI_FUNCTIONS(CUPTI_MEMBER)
    CUPTI_LATER_FUNCTIONS(CUPTI_MEMBER)
    CUPTI_LATEST_FUNCTIONS(CUPTI_MEMBER)
    CUDA_DRIVER_FUNCTIONS(CUPTI_MEMBER)
} cupti;

bool cupti_open(void);

/* That are loaded in the process now. */
int cupti_count_copies(void);

/* The one that was loaded last, or NULL. */
void *cupti_open_latest_copy(void);
