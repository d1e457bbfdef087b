#include "analysis/code/routine.h"

#include <fnmatch.h>

/* The function is a shell's pattern, and the file a part of its path. "" is any. */
static const struct sign {
    enum routine routine;
    const char *function, *file;
} signs[] = {
    {ROUTINE_COLLECTOR, "", STACK_COLLECTOR},
    {ROUTINE_COMPILE, "_compile", "torch/_dynamo/convert_frame.py"},
    {ROUTINE_COMPILE, "*compile_fx*", "torch/_inductor/"},
    {ROUTINE_COMPILE, "compile", "triton/compiler/"},
    {ROUTINE_COMPILE, "backend_compile*", "jax/_src/"},
    {ROUTINE_IMPORT, "_find_and_load", "importlib._bootstrap"},
    {ROUTINE_CHECKPOINT, "save", "torch/serialization.py"},
    {ROUTINE_CHECKPOINT, "save", "torch/distributed/checkpoint/"},
    {ROUTINE_CHECKPOINT, "save_file", "safetensors/"},
    {ROUTINE_COLLECTIVE, "[!_]*", "torch/distributed/distributed_c10d.py"},
    {ROUTINE_COLLECTIVE, "*c10d*[wW]ait*", "libtorch"},
    {ROUTINE_COLLECTIVE, "", "libmpi"},
    {ROUTINE_GPU_WAIT, "", STACK_BUILT_IN},
    {ROUTINE_GPU_WAIT, "synchronize", "-packages/"},
    {ROUTINE_GPU_WAIT, "cu*Synchronize*", ""},
    {ROUTINE_GPU_WAIT, "hip*Synchronize", ""},
    {ROUTINE_GPU_WAIT, "clFinish", ""},
    {ROUTINE_GPU_WAIT, "clWaitForEvents", ""},
    {ROUTINE_GPU_WAIT, "vkWaitFor*", ""},
    {ROUTINE_GPU_WAIT, "vk*WaitIdle", ""},
    {ROUTINE_GPU_WAIT, "glFinish", ""},
    {ROUTINE_LOGGING, "", "/logging/"},
    {ROUTINE_LOGGING, "", "-packages/wandb/"},
    {ROUTINE_LOGGING, "", "-packages/mlflow/"},
    {ROUTINE_LOGGING, "", "torch/utils/tensorboard/"},
    {ROUTINE_HTTP, "", "/http/client.py"},
    {ROUTINE_HTTP, "", "/urllib/request.py"},
    {ROUTINE_HTTP, "", "-packages/requests/"},
    {ROUTINE_HTTP, "", "-packages/httpx/"},
    {ROUTINE_DECODE, "open", "/PIL/Image.py"},
    {ROUTINE_DECODE, "load", "/PIL/ImageFile.py"},
    {ROUTINE_DECODE, "", "torchvision/io/"},
    {ROUTINE_DECODE, "", "libjpeg"},
    {ROUTINE_DECODE, "", "libpng"},
    {ROUTINE_DECODE, "", "libavcodec"},
    {ROUTINE_COLLATE, "*[Cc]ollat*", ""},
    {ROUTINE_TOKENIZER, "", "transformers/tokenization_"},
    {ROUTINE_TOKENIZER, "", "-packages/tokenizers/"},
    {ROUTINE_TOKENIZER, "", "-packages/tiktoken/"},
    {ROUTINE_DATA_LOADER, "", "torch/utils/data/dataloader.py"},
    {ROUTINE_DATA_LOADER, "", "torch/utils/data/_utils/"},
    {ROUTINE_EVENT_LOOP, "_run_once", "/asyncio/base_events.py"},
};

const char *routine_name(enum routine routine)
{
    static const char *const names[ROUTINE_COUNT] = {
        NULL,         "garbage_collection", "compile",     "import",    "checkpoint",
        "collective", "gpu_wait",           "logging",     "http",      "decode",
        "collate",    "tokenizer",          "data_loader", "event_loop"};
    return names[routine];
}

static bool shows(const struct sign *sign, const struct code_frame *frame)
{
    return strstr(frame->file, sign->file) &&
           (!*sign->function || fnmatch(sign->function, frame->function, 0) == 0);
}

enum routine routine_between(const struct stack *innermost, const struct stack *outermost)
{
    const struct sign *best = signs + COUNT_OF(signs);
    const struct stack *end = outermost ? outermost->caller : NULL;
    for (const struct stack *level = innermost; level && level != end; level = level->caller)
        for (const struct sign *sign = signs; sign < best; sign++)
            /* The user's own folders may have any name. */
            if ((level->author != AUTHOR_USER || !*sign->file) && shows(sign, &level->frame))
                best = sign;
    return best < signs + COUNT_OF(signs) ? best->routine : ROUTINE_NONE;
}

bool stack_is_in_loader(const struct stack *stack)
{
    for (; stack; stack = stack->caller)
        if (strstr(stack->frame.file, "torch/utils/data/_utils/fetch.py"))
            return true;
    return false;
}
