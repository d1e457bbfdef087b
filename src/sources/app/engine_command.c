#include "sources/app/engine_command.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/file.h"
#include "base/scan.h"
#include "base/text.h"

enum {
    CONFIG_LIMIT = 64 << 10
};

static const struct engine {
    struct engine_endpoint endpoint;
    const char *programs[3]; /* executables, or modules after `python -m` */
    const char *silencing_flag;
    const char *needed_flag;
    bool has_subcommands; /* the first of the programs */
    bool listens_widely;  /* without --host */
} engines[] = {
    {{"vLLM", 8000, .path = "/metrics"},
     {"vllm", "vllm.entrypoints.openai.api_server"},
     .silencing_flag = "--disable-log-stats",
     .has_subcommands = true,
     .listens_widely = true},
    {{"SGLang", 30000, .path = "/metrics"},
     {"sglang", "sglang.launch_server"},
     .needed_flag = "--enable-metrics",
     .has_subcommands = true},
    {{"TensorRT-LLM", 8000, .path = "/prometheus/metrics"},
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

/* The last one that is given, or NULL. */
static const char *find_value(char **arguments, const char *option)
{
    const char *value = NULL;
    for (; *arguments; arguments++) {
        const char *rest = text_starts_with(*arguments, option) ? *arguments + strlen(option) : "-";
        if (*rest == '=' || (*rest == '\0' && arguments[1]))
            value = *rest ? rest + 1 : arguments[1];
    }
    return value;
}

struct settings {
    char **arguments;
    char config[CONFIG_LIMIT]; /* the YAML file of --config, or "" */
};

static void read_config(struct settings *settings)
{
    const char *path = find_value(settings->arguments, "--config");
    struct stat status;
    /* What is read from a pipe would be lost to the engine. */
    if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode))
        file_read(*path == '/' ? "" : ".", path, settings->config, sizeof settings->config);
}

/* The arguments win over the file, whose values run on to its end. NULL if it is not set. */
static const char *find_setting(const struct settings *settings, const char *option,
                                const char *key)
{
    const char *value = find_value(settings->arguments, option);
    value = value ? value : scan_find_key(settings->config, key);
    return value ? value + strspn(value, "\"'") : NULL;
}

/* Gives 0 for a Unix socket. */
static int find_port(const struct settings *settings, int port)
{
    const char *value = find_setting(settings, "--port", "port:");
    uint64_t number;
    if (find_setting(settings, "--uds", "uds:"))
        return 0;
    return value && scan_unsigned(&value, &number) && number <= UINT16_MAX ? (int)number : port;
}

static bool is_server(const struct engine *engine, char **program)
{
    const char *first = program[1];
    return !engine->has_subcommands || strcmp(engine->programs[0], path_last_part(*program)) != 0 ||
           !first || *first == '-' || strcmp(first, "serve") == 0;
}

/* The engines ask for no key on their metrics page. */
static bool is_guarded(const struct engine *engine, const struct settings *settings)
{
    const char *host = find_setting(settings, "--host", "host:");
    bool is_wide = host ? !text_starts_with(host, "127.") && !text_starts_with(host, "localhost") &&
                              !text_starts_with(host, "::1")
                        : engine->listens_widely;
    return is_wide && (find_setting(settings, "--api-key", "api-key:") ||
                       find_setting(settings, "--api_key", "api_key:") || getenv("VLLM_API_KEY"));
}

static bool has_word(char **arguments, const char *word)
{
    while (word && *arguments && strcmp(*arguments, word) != 0)
        arguments++;
    return word && *arguments;
}

bool engine_recognise(char **argv, struct engine_endpoint *endpoint, struct error *change)
{
    char **program = find_program(argv);
    const struct engine *engine = find_engine(*program);
    *endpoint = (struct engine_endpoint){.path = "/metrics"};
    if (!engine || !is_server(engine, program))
        return false;
    char **arguments = program + 1;
    struct settings settings = {arguments, ""};
    read_config(&settings);
    *endpoint = engine->endpoint;
    endpoint->port = find_port(&settings, endpoint->port);
    if (!endpoint->port) {
        error_set(change, "%s is given no TCP port, so its metrics are not scraped",
                  endpoint->name);
        return true;
    }

    bool lacks_flag = engine->needed_flag && !has_word(arguments, engine->needed_flag);
    if (!lacks_flag && !has_word(arguments, engine->silencing_flag))
        return false;
    if (is_guarded(engine, &settings)) {
        endpoint->port = 0;
        error_set(change,
                  "the metrics of %s stay off, since the network could read them without its key",
                  endpoint->name);
        return true;
    }
    char **kept = arguments;
    for (char **word = arguments; *word; word++)
        if (lacks_flag || strcmp(*word, engine->silencing_flag) != 0)
            *kept++ = *word;
    if (lacks_flag) {
        *kept++ = (char *)engine->needed_flag;
        error_set(change, "added %s, so that %s serves its metrics", engine->needed_flag,
                  endpoint->name);
    } else {
        error_set(change, "left %s out, so that %s serves its metrics", engine->silencing_flag,
                  endpoint->name);
    }
    *kept = NULL;
    return true;
}
