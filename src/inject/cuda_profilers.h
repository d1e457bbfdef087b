/* Notices when the program starts a profiler of its own, since CUDA serves only one client. */
#pragma once

#include <stdbool.h>

enum which_cupti {
    OUR_CUPTI,
    OTHER_CUPTI, /* which the program has loaded since */
};

/* `give_way` is then called on the profiler's thread, before CUPTI hears of it, and maybe again. */
bool cuda_profilers_await(enum which_cupti copy, void *library, void (*give_way)(enum which_cupti));
