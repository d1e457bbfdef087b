#include "analysis/traces/call_paths.h"

#include <stdio.h>

#include "base/scan.h"
#include "base/text.h"
#include "model/stacks/stack.h"

/* A Python frame as PyTorch's profiler names it: "torch/nn/linear.py(124): forward". */

struct python_frame {
    char function[FUNCTION_NAME_SIZE], file[FILE_NAME_SIZE];
};

/* Each has a blank on both sides. Names that people also give their own modules are left out. */
static const char standard_modules[] =
    " _collections_abc _weakrefset abc argparse ast asyncio base64 bisect codecs collections "
    "concurrent"
    " contextlib contextvars copy copyreg csv ctypes dataclasses datetime dis email encodings enum"
    " fnmatch functools genericpath glob gzip hashlib heapq hmac http importlib inspect json "
    "linecache"
    " logging multiprocessing numbers operator os pathlib pickle platform posixpath pprint queue "
    "random"
    " re reprlib runpy selectors shutil signal socket socketserver sre_compile sre_parse ssl "
    "statistics"
    " string subprocess tarfile tempfile textwrap threading timeit tokenize traceback types typing"
    " unittest urllib uuid warnings weakref zipfile ";

static const char packages[] =
    " IPython PIL _pytest absl accelerate aiter albumentations anyio apex bitsandbytes click cv2 "
    "datasets"
    " decorator deepspeed diffusers einops fairscale fastapi fbgemm_gpu fire flash_attn flashinfer "
    "fsspec"
    " functorch httpx huggingface_hub hydra ipykernel jinja2 lightning lightning_fabric"
    " lightning_utilities megatron mlflow mmcv mmengine msgspec numpy omegaconf pandas peft pluggy "
    "psutil"
    " pyarrow pydantic pytorch_lightning ray requests rich safetensors scipy sglang sklearn "
    "starlette"
    " sympy tensorboard tensordict tiktoken timm tokenizers torch torchaudio torchdata torchmetrics"
    " torchrec torchvision tornado tqdm traitlets transformer_engine transformers triton trl"
    " typing_extensions urllib3 uvicorn uvloop vllm wandb wrapt xformers yaml zmq ";

static const char *folder_of(const char *file)
{
    char word[64];
    int length = (int)strcspn(file, "/.");
    snprintf(word, sizeof word, " %.*s ", length, file);
    if (length == 0 || length > 32)
        return "";
    if (strstr(standard_modules, word))
        return "lib/python3/";
    return (file[length] == '/' || strchr(word, '_')) && strstr(packages, word) ? "site-packages/"
                                                                                : "";
}

/*
 * The frame borrows its names from `names`. The profiler cuts sys.path off each file, so one of a
 * well-known package or of the standard library gets a folder again that says so.
 */
static struct code_frame python_frame_parse(const char *text, struct python_frame *names)
{
    const char *close = strstr(text, "): "), *open = close;
    uint64_t line = 0;
    while (open && open > text && is_digit(open[-1]))
        open--;
    if (!open || open == text || open[-1] != '(' || !scan_unsigned(&(const char *){open}, &line)) {
        /* A built-in function has lost its address, and with that its bracket. */
        snprintf(names->function, sizeof names->function, "%s%s", text,
                 *text == '<' && !text_ends_with(text, ">") ? ">" : "");
        return code_frame_of(names->function, "", 0, false);
    }
    TEXT_COPY(names->function, close + strlen("): "));
    snprintf(names->file, sizeof names->file, "%s%.*s", folder_of(text), (int)(open - 1 - text),
             text);
    return code_frame_of(names->function, names->file, (int)MIN(line, INT32_MAX), false);
}

enum {
    /* Past the first of each pair, a span makes a path only if it changes the place. */
    ROOMY_PATHS = 1 << 15,
    PATH_LIMIT = 1 << 16,
    ROOMY_DEPTH = STACK_DEPTH_LIMIT * 3 / 4,
    PATH_DEPTH_LIMIT = STACK_DEPTH_LIMIT,
    STEP_MEMORY_LIMIT = 3 << 15,
};

const struct call_path *call_paths_get(const struct call_paths *paths, path_id id)
{
    static const struct call_path nothing = {.name = NO_NAME,
                                             .place = {NO_NAME, NO_NAME, NO_NAME, 0, ROLE_NONE}};
    return id ? &paths->list.items[id - 1] : &nothing;
}

uint64_t path_place_key(struct path_place place)
{
    const uint64_t factor = UINT64_C(0x9e3779b97f4a7c15);
    return (((place.operation * factor + place.call) * factor + place.scope) * factor +
            place.function) *
               factor +
           place.role;
}

static bool is_users(const char *text)
{
    struct python_frame names;
    struct code_frame frame = python_frame_parse(text, &names);
    return author_of(&frame) == AUTHOR_USER;
}

/* What the runtime calls in its turn, such as a lock or a read, is no news. */
static struct call_path path_within(const struct call_paths *paths, path_id parent,
                                    uint32_t position)
{
    const struct trace_name *name = &paths->names->list.items[position];
    struct call_path path = *call_paths_get(paths, parent);
    struct path_place *place = &path.place;
    bool keeps_role = place->role >= ROLE_PROFILER;
    if (name->role > place->role || (name->role && !keeps_role))
        place->role =
            place->call != NO_NAME && name->role != ROLE_PROFILER ? place->role : name->role;
    if (name->kind == SPAN_ANNOTATION && !keeps_role)
        place->scope = position;
    else if (name->kind == SPAN_OPERATOR && place->operation == NO_NAME && !keeps_role)
        place->operation = position;
    else if (name->kind == SPAN_CALL && place->call == NO_NAME && !keeps_role)
        place->call = position;
    else if (name->kind == SPAN_FRAME && is_users(name->text))
        place->function = (path_id)paths->list.count + 1;
    path.parent = parent;
    path.name = position;
    path.depth++;
    path.has_frames |= name->kind == SPAN_FRAME;
    path.stack = NULL;
    return path;
}

static path_id remember(struct call_paths *paths, uint64_t step, path_id id)
{
    if (paths->by_step.count < STEP_MEMORY_LIMIT)
        idmap_put(&paths->by_step, step, id);
    return id;
}

static path_id enter_span(struct call_paths *paths, path_id parent, uint32_t name)
{
    uint64_t step = (uint64_t)parent << 32 | name;
    size_t known = idmap_get(&paths->by_step, step);
    if (known != IDMAP_NONE || paths->by_step.count >= STEP_MEMORY_LIMIT)
        return known != IDMAP_NONE ? (path_id)known : parent;
    struct call_path path = path_within(paths, parent, name);
    bool is_news =
        path_place_key(path.place) != path_place_key(call_paths_get(paths, parent)->place);
    bool has_room = paths->list.count < (is_news ? PATH_LIMIT : ROOMY_PATHS) &&
                    path.depth < (is_news ? PATH_DEPTH_LIMIT : ROOMY_DEPTH);
    if (has_room && ARRAY_ADD(&paths->list, path))
        return remember(paths, step, (path_id)paths->list.count);
    return parent;
}

/* Its frames have semicolons between them, and the innermost comes first. */
static path_id enter_call_stack(struct call_paths *paths, path_id parent, uint32_t name)
{
    const char *text = paths->names->list.items[name].text;
    uint64_t step = (uint64_t)parent << 32 | name;
    if (idmap_has(&paths->by_step, step))
        return (path_id)idmap_get(&paths->by_step, step);
    for (const char *end = text + strlen(text), *start; end > text; end = start - (start > text)) {
        for (start = end; start > text && start[-1] != ';';)
            start--;
        size_t frame =
            start < end ? trace_names_take(paths->names, SPAN_FRAME, start, (size_t)(end - start))
                        : IDMAP_NONE;
        parent = frame == IDMAP_NONE ? parent : enter_span(paths, parent, (uint32_t)frame);
    }
    return remember(paths, step, parent);
}

path_id call_paths_enter(struct call_paths *paths, path_id parent, uint32_t name)
{
    if (paths->names->list.items[name].kind != SPAN_CALL_STACK)
        return enter_span(paths, parent, name);
    return call_paths_get(paths, parent)->has_frames ? parent
                                                     : enter_call_stack(paths, parent, name);
}

const struct stack *call_paths_stack(struct call_paths *paths, path_id id)
{
    static const char *const files[SPAN_KIND_COUNT] = {
        [SPAN_ANNOTATION] = "[annotation]", [SPAN_OPERATOR] = "[operator]", [SPAN_CALL] = "[call]"};
    struct call_path *unbuilt[PATH_DEPTH_LIMIT];
    size_t count = 0;
    for (; id && !paths->list.items[id - 1].stack; id = paths->list.items[id - 1].parent)
        unbuilt[count++] = &paths->list.items[id - 1];
    const struct stack *stack = call_paths_get(paths, id)->stack;
    while (count-- > 0) {
        struct python_frame names;
        const struct trace_name *name = &paths->names->list.items[unbuilt[count]->name];
        struct code_frame frame = files[name->kind]
                                      ? code_frame_of(name->text, files[name->kind], 0, false)
                                      : python_frame_parse(name->text, &names);
        const struct stack *deeper = stack_table_push(&paths->stacks, stack, &frame);
        unbuilt[count]->stack = stack = deeper ? deeper : stack;
    }
    return stack;
}

void call_paths_free(struct call_paths *paths)
{
    ARRAY_FREE(&paths->list);
    idmap_free(&paths->by_step);
    stack_table_free(&paths->stacks);
}
