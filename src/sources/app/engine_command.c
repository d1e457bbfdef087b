#include "sources/app/engine_command.h"

#include <stdint.h>

#include "base/array.h"
#include "base/file.h"
#include "base/scan.h"
#include "base/text.h"

static const struct engine {
    struct engine_endpoint endpoint;
    const char *programs[3]; /* executables, or modules after `python -m` */
    const char *silencing_flag;
    const char *needed_flag;
} engines[] = {
    {{"vLLM", 8000, "/metrics"},
     {"vllm", "vllm.entrypoints.openai.api_server"},
     .silencing_flag = "--disable-log-stats"},
    {{"SGLang", 30000, "/metrics"},
     {"sglang", "sglang.launch_server"},
     .needed_flag = "--enable-metrics"},
    {{"TensorRT-LLM", 8000, "/prometheus/metrics"},
     .programs = {"trtllm", "trtllm-serve", "trtllm-llmapi-launch"}},
};

/* The word that names the program: the executable, or Python's module. */
static char **find_program(char **argv)
{
    if (!text_starts_with(path_last_part(argv[0]), "python"))
        return argv;
    for (char **word = argv + 1; *word && **word == '-'; word++)
        if (strcmp(*word, "-m") == 0 && word[1])
            return word + 1;
    return argv;
}

static const struct engine *find_engine(const char *program)
{
    for (const struct engine *engine = engines; engine < engines + COUNT_OF(engines); engine++)
        for (size_t i = 0; i < COUNT_OF(engine->programs) && engine->programs[i]; i++)
            if (strcmp(engine->programs[i], path_last_part(program)) == 0)
                return engine;
    return NULL;
}

static int find_port(char **arguments, int port)
{
    for (; *arguments; arguments++) {
        const char *value =
            text_starts_with(*arguments, "--port=") ? *arguments + strlen("--port=") : NULL;
        uint64_t number;
        if (strcmp(*arguments, "--port") == 0)
            value = arguments[1];
        if (value && parse_unsigned(value, &number) && number <= UINT16_MAX)
            port = (int)number;
    }
    return port;
}

bool engine_recognise(char **argv, struct engine_endpoint *endpoint, struct error *change)
{
    char **program = find_program(argv);
    const struct engine *engine = find_engine(*program);
    *endpoint = (struct engine_endpoint){.path = "/metrics"};
    if (!engine)
        return false;
    char **arguments = program + 1;
    *endpoint = engine->endpoint;
    endpoint->port = find_port(arguments, endpoint->port);

    /* Another subcommand, such as `sglang version`, would refuse a flag of the server's. */
    bool lacks_flag = engine->needed_flag &&
                      (!*arguments || **arguments == '-' || strcmp(*arguments, "serve") == 0);
    char **kept = arguments;
    char **word = arguments;
    for (; *word; word++) {
        lacks_flag = lacks_flag && strcmp(*word, engine->needed_flag) != 0;
        if (!engine->silencing_flag || strcmp(*word, engine->silencing_flag) != 0)
            *kept++ = *word;
    }
    bool removed = kept != word;
    if (removed)
        error_set(change, "left %s out, so that %s serves its metrics", engine->silencing_flag,
                  endpoint->name);
    if (lacks_flag) {
        *kept++ = (char *)engine->needed_flag;
        error_set(change, "added %s, so that %s serves its metrics", engine->needed_flag,
                  endpoint->name);
    }
    *kept = NULL;
    return removed || lacks_flag;
}
