#include "analysis/traces/python_frame.h"

#include <stdio.h>

#include "base/scan.h"
#include "base/text.h"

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

struct code_frame python_frame_parse(const char *text, struct python_frame *names)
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
