#include "inject/cuda_profilers.h"

#include <stdint.h>

#include "inject/loaded_libraries.h"
#include "inject/symbol.h"

/* Whichever of these a client calls first. Not every version has them all. */
#define EACH_OPENING(X)                       \
    X(cuptiSubscribe)                         \
    X(cuptiSubscribe_v2)                      \
    X(cuptiActivityRegisterCallbacks)         \
    X(cuptiActivityRegisterCallbacks_v2)      \
    X(cuptiActivityRegisterTimestampCallback) \
    X(cuptiActivitySetAttribute)              \
    X(cuptiActivityEnable)                    \
    X(cuptiProfilerInitialize)                \
    X(cuptiFinalize)

/* All their arguments are integers or pointers, and so are passed on as they are. */
typedef int opening(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

static void (*before_opening[2])(enum which_cupti);

#define STAND_IN(copy, name)                                                                  \
    static int copy##_##name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, \
                             uintptr_t f)                                                     \
    {                                                                                         \
        before_opening[copy](copy);                                                           \
        return real_##name[copy](a, b, c, d, e, f);                                           \
    }
#define STAND_INS(name)             \
    static opening *real_##name[2]; \
    STAND_IN(OUR_CUPTI, name)       \
    STAND_IN(OTHER_CUPTI, name)
EACH_OPENING(STAND_INS)

bool cuda_profilers_await(enum which_cupti copy, void *library, void (*give_way)(enum which_cupti))
{
#define DIVERT(name)                                     \
    if (find_symbol(library, #name, &real_##name[copy])) \
        is_whole &= loaded_function_divert(              \
            library, #name,                              \
            (void (*)(void))(copy == OUR_CUPTI ? OUR_CUPTI_##name : OTHER_CUPTI_##name));
    bool is_whole = true;
    before_opening[copy] = give_way;
    EACH_OPENING(DIVERT)
    dlerror();
    return is_whole;
}
