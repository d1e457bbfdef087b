#include "sources/gpu/drm/fdinfo.h"

#include "base/array.h"
#include "base/scan.h"
#include "base/text.h"

/* Three ways to state the same memory, the best first. */
static const char *const memory_keys[] = {"drm-resident-", "drm-memory-", "drm-total-"};

struct parse {
    struct fdinfo *info;
    bool has_client;
    struct value vram_mib[COUNT_OF(memory_keys)], gtt_mib[COUNT_OF(memory_keys)];
};

static const char *after(const char *text, const char *prefix)
{
    return text_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

static struct engine_counters *engine_named(struct fdinfo *info, const char *name)
{
    for (size_t i = 0; i < info->engine_count; i++)
        if (strcmp(info->engines[i].name, name) == 0)
            return &info->engines[i];
    if (info->engine_count == ENGINE_LIMIT || !*name || strlen(name) >= ENGINE_NAME_SIZE)
        return NULL;
    struct engine_counters *engine = &info->engines[info->engine_count++];
    TEXT_COPY(engine->name, name);
    engine->capacity = 1;
    return engine;
}

/*
 * The prefixes overlap, so the longer ones come first. Gives false for a key that is none of them.
 */
static bool take_engine(struct fdinfo *info, const char *key, uint64_t number)
{
    enum {
        CAPACITY,
        TIME,
        TOTAL_CYCLES,
        CYCLES
    };
    static const char *const keys[] = {"drm-engine-capacity-", "drm-engine-", "drm-total-cycles-",
                                       "drm-cycles-"};
    size_t kind = 0;
    while (kind < COUNT_OF(keys) && !after(key, keys[kind]))
        kind++;
    struct engine_counters *engine =
        kind < COUNT_OF(keys) ? engine_named(info, after(key, keys[kind])) : NULL;
    if (!engine)
        return kind < COUNT_OF(keys);
    engine->has_time |= kind == TIME;
    engine->has_cycles |= kind == TOTAL_CYCLES;
    uint64_t *const fields[] = {&engine->capacity, &engine->busy_ns, &engine->total_cycles,
                                &engine->cycles};
    *fields[kind] = kind == CAPACITY ? MAX(number, 1) : number;
    return true;
}

static bool is_region(const char *region, const char *stem)
{
    const char *rest = after(region, stem);
    return rest && !rest[strspn(rest, "0123456789")];
}

static void take_memory(struct parse *parse, const char *key, uint64_t number, const char *unit)
{
    double bytes = !*unit                     ? 1
                   : strcmp(unit, "KiB") == 0 ? 1024
                   : strcmp(unit, "MiB") == 0 ? BYTES_PER_MIB
                                              : 0;
    for (size_t i = 0; i < COUNT_OF(memory_keys) && bytes > 0; i++) {
        const char *region = after(key, memory_keys[i]);
        struct value *sum = NULL;
        if (region && (is_region(region, "vram") || is_region(region, "local")))
            sum = &parse->vram_mib[i];
        else if (region && (is_region(region, "gtt") || is_region(region, "system") ||
                            is_region(region, "memory")))
            sum = &parse->gtt_mib[i];
        if (sum)
            *sum = measured(sum->number + (double)number * bytes / BYTES_PER_MIB);
    }
}

static void take_line(struct parse *parse, char *line)
{
    char *rest = line;
    const char *key = strsep(&rest, ":");
    const char *value = rest ? text_trim(rest) : "";
    uint64_t number;
    if (strcmp(key, "drm-driver") == 0) {
        TEXT_COPY(parse->info->driver, value);
    } else if (strcmp(key, "drm-pdev") == 0) {
        TEXT_COPY(parse->info->pci_address, value);
    } else if (!scan_unsigned(&value, &number) || number == UINT64_MAX) {
        return;
    } else if (strcmp(key, "drm-client-id") == 0) {
        parse->info->client_id = number;
        parse->has_client = true;
    } else if (!take_engine(parse->info, key, number)) {
        take_memory(parse, key, number, value + strspn(value, " "));
    }
}

bool fdinfo_parse(const char *text, struct fdinfo *info)
{
    struct parse parse = {.info = info};
    *info = (struct fdinfo){0};
    /* A last line without its end may have lost digits or its unit. */
    for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
        char line[128];
        text_copy_span(line, sizeof line, text, (size_t)(end - text));
        if (text_starts_with(line, "drm-"))
            take_line(&parse, line);
    }
    for (size_t i = COUNT_OF(memory_keys); i-- > 0;) {
        info->vram_mib = is_present(parse.vram_mib[i]) ? parse.vram_mib[i] : info->vram_mib;
        info->gtt_mib = is_present(parse.gtt_mib[i]) ? parse.gtt_mib[i] : info->gtt_mib;
    }
    return info->driver[0] && parse.has_client;
}
