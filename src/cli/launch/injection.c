#include "cli/launch/injection.h"

#include <stdio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"
#include "base/translate.h"
#include "cli/environment.h"

#define CUDA_RISKS "latency graph-names long-trace any-version"

static const struct injection {
    const char *name, *variable;
    const char
        *unset; /* for a list, which may have other tools' entries too: what it is if unset */
    bool names_folder;
} injections[] = {
    {"cuda", "CUDA_INJECTION64_PATH", NULL, false},
    {"hip", "GPUWHY_HIP_LIBRARY", NULL, false},
    {"nvtx", "NVTX_INJECTION64_PATH", NULL, false},
    {"opencl", "OPENCL_LAYERS", "", false},
    /* The loader passes over an implicit layer that it cannot use, and would fail on another. */
    {"vulkan", "XDG_DATA_DIRS", "/usr/local/share:/usr/share", true},
};

void injection_options(struct option_list *options, struct injection_settings *settings)
{
    static const struct option_spec specs[] = {
        {0, "inject", N_("LIST"),
         N_("trace these in COMMAND: cuda,hip,nvtx,opencl,\nvulkan; all (default) or off"),
         .offset = offsetof(struct injection_settings, list),
         .choices = "all off cuda hip nvtx opencl vulkan", .group = OPTIONS_OF_TRACING},
        {0, "cuda-graph-trace", N_("MODE"),
         N_("time a CUDA graph as a whole (graph, the\ndefault), or each kernel in it (node)"),
         .offset = offsetof(struct injection_settings, graph_trace), .choices = "graph node",
         .group = OPTIONS_OF_TRACING},
        {0, "cuda-allow", N_("LIST"),
         N_("use what has crashed or hung in some CUPTI: any of\nlatency,graph-names,long-trace,"
            "any-version"),
         .offset = offsetof(struct injection_settings, cuda_risks), .choices = CUDA_RISKS,
         .group = OPTIONS_OF_TRACING},
        {0, "timeline", NULL, N_("log every kernel, range and frame, for export"),
         .offset = offsetof(struct injection_settings, wants_timeline),
         .group = OPTIONS_OF_TRACING},
    };
    OPTIONS_ADD(options, specs, settings);
}

/* Beside the program in the build tree, and in the library folder once it is installed. */
static bool find_library(const char *file, char found[PATH_MAX])
{
    static const char *const places[] = {"inject", GPUWHY_INJECT_FOLDER};
    char folder[PATH_MAX], path[PATH_MAX];
    if (!realpath("/proc/self/exe", folder))
        return false;
    *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (realpath(path_format(path, "%s/%s/%s", folder, places[i], file), found))
            return true;
    return false;
}

/* Gives false, and why, if it has to be left out. */
static bool inject(const struct injection *injection, struct error *why)
{
    char file[PATH_MAX], path[PATH_MAX];
    const char *others =
        environment_or(injection->variable, injection->unset ? injection->unset : "");
    if (strstr(others, path_format(file, "libgpuwhy-%s.so", injection->name)))
        return true;
    if (*others && !injection->unset)
        return error_set(why, "%s is left to the tool that %s names", injection->name,
                         injection->variable);
    if (!find_library(file, path) || (injection->unset && strchr(path, ':')))
        return error_set(why, "%s is not traced: %s is missing, or has a colon in its path",
                         injection->name, file);
    if (injection->names_folder)
        *strrchr(path, '/') = '\0';
    if (text_starts_with(others, path) && strchr(":", others[strlen(path)]))
        return true;
    struct buffer value = {0};
    buffer_format(&value, "%s%s%s", path, *others ? ":" : "", others);
    setenv(injection->variable, buffer_string(&value), 1);
    buffer_free(&value);
    return true;
}

static bool parse_list(const char *list, bool chosen[], struct error *error)
{
    for (const char *word = list; strcmp(list, "off") != 0; word++) {
        size_t length = strcspn(word, ",");
        bool is_known = false;
        for (size_t i = 0; i < COUNT_OF(injections); i++) {
            bool is_named =
                strcmp(list, "all") == 0 || (strlen(injections[i].name) == length &&
                                             text_starts_with(word, injections[i].name));
            chosen[i] |= is_named;
            is_known |= is_named;
        }
        if (!is_known)
            return error_usage(error,
                               "--inject must be all, off, or a list of cuda, hip, nvtx, opencl "
                               "and vulkan, not '%s'",
                               list);
        if (!*(word += length))
            break;
    }
    return true;
}

static bool pass_on_risks(const struct injection_settings *settings, struct error *error)
{
    char list[256], name[sizeof list + 2];
    TEXT_COPY(list, settings->cuda_risks ? settings->cuda_risks : "");
    for (char *rest = settings->cuda_risks ? list : NULL, *word; (word = strsep(&rest, ","));) {
        snprintf(name, sizeof name, " %s ", word);
        if (!strstr(" " CUDA_RISKS " ", name))
            return error_usage(error,
                               "--cuda-allow must be a list of latency, graph-names, long-trace "
                               "and any-version, not '%s'",
                               settings->cuda_risks);
    }
    snprintf(list, sizeof list, "%s%s", settings->wants_launch_stages ? "latency," : "",
             settings->cuda_risks ? settings->cuda_risks : "");
    if (*list)
        setenv("GPUWHY_CUDA_ALLOW", list, 1);
    else
        unsetenv("GPUWHY_CUDA_ALLOW");
    return true;
}

static bool pass_on_settings(const struct injection_settings *settings, struct error *error)
{
    static const char variable[] = "GRAPHSIGNAL_CUDA_GRAPH_TRACE";
    const char *mode =
        settings->graph_trace ? settings->graph_trace : environment_or(variable, "graph");
    if (strcmp(mode, "graph") != 0 && strcmp(mode, "node") != 0)
        return error_usage(error, "%s must be graph or node, not '%s'",
                           settings->graph_trace ? "--cuda-graph-trace" : variable, mode);
    unsetenv("GPUWHY_CUDA_GRAPH_TRACE");
    unsetenv("GPUWHY_TIMELINE");
    if (strcmp(mode, "node") == 0)
        setenv("GPUWHY_CUDA_GRAPH_TRACE", mode, 1);
    if (settings->wants_timeline)
        setenv("GPUWHY_TIMELINE", "1", 1);
    return true;
}

bool injection_prepare(const struct injection_settings *settings, notice_list *notices,
                       struct error *error)
{
    bool chosen[COUNT_OF(injections)] = {false};
    if (!parse_list(settings->list ? settings->list : "all", chosen, error) ||
        !pass_on_settings(settings, error) || !pass_on_risks(settings, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(injections); i++) {
        struct error why;
        if (chosen[i] && !inject(&injections[i], &why))
            notice_add(notices, &why);
    }
    return true;
}
