#include "recording/foreign/recognition.h"

#include <fnmatch.h>

#include "base/json_parser.h"
#include "base/text.h"
#include "base/translate.h"
#include "recording/read/line_reader.h"
#include "recording/read/locate.h"

enum {
    /* A profiler may write long lists of process groups before its events. */
    START_SIZE = 64 << 10,
    LINE_SIZE = 1024,
    LINES_SEARCHED = 24, /* a script may have put a date or a command before the header */
};

#define OTHER(name)            \
    {                          \
        FORMAT_RECORDING, name \
    }

/*
 * Shell patterns, for a line that has lost its blanks and its quotes. The first that fits is taken.
 */
static const struct {
    const char *pattern;
    struct recognition recognition;
} line_signs[] = {
    {"SQLiteformat3", {FORMAT_NSIGHT, OTHER_NONE}},
    {"NVIDIATegraProfilerReport*", OTHER(OTHER_NSYS_REP)},
    {"NVR", OTHER(OTHER_NSIGHT_COMPUTE)},
    {"{rocprofiler-sdk-tool*", OTHER(OTHER_ROCPROF)},
    {"*Kernel*Name,*,End[N_]*", OTHER(OTHER_ROCPROF)},
    {"*Application,ProcessID,SwapChainAddress*", OTHER(OTHER_PRESENTMON)},
    {"0.1%MinFPS*", OTHER(OTHER_MANGOHUD_SUMMARY)},
    {"os,cpu,gpu,ram,kernel,driver*", {FORMAT_MANGOHUD, OTHER_NONE}},
    {"fps[,;]*cpu_load*", {FORMAT_MANGOHUD, OTHER_NONE}},
    {"#*gpu*pid*type*", OTHER(OTHER_SMI_PMON)},
    {"#gpu[,pfsr]*", {FORMAT_SMI_DMON, OTHER_NONE}},
    {"#*Time*gpu[,pfsrm]*", {FORMAT_SMI_DMON, OTHER_NONE}},
    {"#gpumclk*", {FORMAT_SMI_DMON, OTHER_NONE}},
    {"|NVIDIA-SMI*", OTHER(OTHER_SMI_TABLE)},
    {"*utilization.[gmed]*", {FORMAT_SMI_QUERY, OTHER_NONE}},
    {"*memory.[utf][sor][ete]*", {FORMAT_SMI_QUERY, OTHER_NONE}},
    {"*power.draw*", {FORMAT_SMI_QUERY, OTHER_NONE}},
    {"*temperature.gpu*", {FORMAT_SMI_QUERY, OTHER_NONE}},
    {"*clocks.[cgsm]*", {FORMAT_SMI_QUERY, OTHER_NONE}},
};

/* These are held against the first line, if no header follows it. */
static const char *const smi_rows[] = {"[12][0-9][0-9][0-9]/[01][0-9]/*:*,*", "*[0-9]%,*",
                                       "*,*[0-9]%", "*[0-9]MiB,*", NULL};

/* Gives the start of the next line. */
static const char *squeeze_line(const char *at, const char *end, char line[LINE_SIZE])
{
    size_t length = 0;
    for (; at < end && *at != '\n' && *at; at++)
        if ((unsigned char)*at > ' ' && *at != '"' && length + 1 < LINE_SIZE)
            line[length++] = *at;
    line[length] = '\0';
    return at < end && *at ? at + 1 : end;
}

static bool has_any(const char *start, const char *end, const char *const *words)
{
    for (; *words; words++)
        if (memmem(start, (size_t)(end - start), *words, strlen(*words)))
            return true;
    return false;
}

/* zip, xz, zstd, bzip2, 7z and tar. */
static bool is_archive(const char *start, const char *end)
{
    static const char *const marks[] = {"PK\3\4", "\3757zXZ", "(\265/\375", "BZh91AY",
                                        "7z\274\257"};
    const ptrdiff_t tar_mark = 257;
    for (size_t i = 0; i < COUNT_OF(marks) && end - start >= 8; i++)
        if (memcmp(start, marks[i], strlen(marks[i])) == 0)
            return true;
    return end - start >= 2 * tar_mark && !start[tar_mark - 1] &&
           memcmp(start + tar_mark, "ustar", 5) == 0;
}

/* Both are protocol buffers whose first field repeats, and so start with a line feed. */
static enum other_format other_binary(const char *start, const char *end)
{
    static const char *const planes[] = {"/host:", "/device:", NULL};
    bool is_binary = false;
    for (const char *at = start; at < end && at < start + 64; at++)
        is_binary |= (unsigned char)*at < '\t' || (*at > '\r' && *at < '\033');
    return *start != '\n' || !is_binary  ? OTHER_NONE
           : has_any(start, end, planes) ? OTHER_XPLANE
                                         : OTHER_PERFETTO;
}

static struct recognition recognise_start(char *start, const char *end)
{
    static const char *const trace_keys[] = {"\"traceEvents\"",
                                             "\"schemaVersion\"",
                                             "\"deviceProperties\"",
                                             "\"distributedInfo\"",
                                             "\"ph\"",
                                             NULL};
    char line[LINE_SIZE];
    const char *first = json_skip_space(start, end);
    enum other_format binary = is_archive(start, end) ? OTHER_ARCHIVE
                               : start < end          ? other_binary(start, end)
                                                      : OTHER_NONE;
    if (first == end || binary)
        return (struct recognition)OTHER(binary);
    bool is_json =
        *first == '{' || (*first == '[' && first + 1 < end && strchr("{\r\n ", first[1]));
    if (is_json && has_any(start, end, trace_keys))
        return (struct recognition){FORMAT_PYTORCH, OTHER_NONE};
    const char *at = first;
    for (int count = 0; at < end && count < LINES_SEARCHED; count++) {
        at = squeeze_line(at, end, line);
        for (size_t i = 0; i < COUNT_OF(line_signs); i++)
            if (fnmatch(line_signs[i].pattern, line, FNM_CASEFOLD) == 0 &&
                (!is_json || *line_signs[i].pattern == '{'))
                return line_signs[i].recognition;
    }
    squeeze_line(first, end, line);
    for (const char *const *pattern = smi_rows; *pattern && !is_json; pattern++)
        if (fnmatch(*pattern, line, 0) == 0)
            return (struct recognition)OTHER(OTHER_SMI_WITHOUT_HEADER);
    return (struct recognition){0};
}

struct recognition recognise(const char *path)
{
    struct line_reader file;
    struct error ignored;
    char prefix[PATH_MAX];
    if (recording_split_name(path, prefix) >= FILE_EVENTS || recording_has_file(path) ||
        !line_reader_open(&file, path, 0, &ignored))
        return (struct recognition){0};
    line_reader_fill(&file, START_SIZE);
    struct recognition found =
        recognise_start(file.buffer, file.buffer + MIN(file.end, START_SIZE));
    if (found.format == FORMAT_NSIGHT && file.gzip)
        found = (struct recognition)OTHER(OTHER_PACKED_DATABASE);
    line_reader_close(&file);
    return found;
}

enum other_format other_format_of_row(const char *name)
{
    if (text_starts_with(name, "/host:") || text_starts_with(name, "/device:"))
        return OTHER_XPLANE;
    if (text_starts_with(name, "CPU HIP API") || text_starts_with(name, "CPU HSA API") ||
        strcmp(name, "COPY") == 0)
        return OTHER_ROCPROF;
    return strcmp(name, "Stalls") == 0 ? OTHER_OWN_EXPORT : OTHER_NONE;
}

bool other_format_refuse(enum other_format other, const char *path, struct error *error)
{
    static const char *const refusals[OTHER_FORMAT_COUNT] = {
        [OTHER_PACKED_DATABASE] = N_("is a gzipped database; unpack it with gunzip first"),
        [OTHER_ARCHIVE] =
            N_("is an archive, or is packed with another program than gzip; unpack it first"),
        [OTHER_JOINED_JSON] =
            N_("has several JSON documents in a row; name each trace as the profiler wrote it"),
        [OTHER_NSIGHT_COMPUTE] = N_("is a report of Nsight Compute, which has no timeline; gpuwhy "
                                    "reads exports of Nsight Systems"),
        [OTHER_NVPROF] = N_("is a profile of nvprof, which gpuwhy does not read; it reads exports "
                            "of Nsight Systems"),
        [OTHER_ROCPROF] = N_("is the output of rocprof, which gpuwhy does not read; on ROCm, it "
                             "reads the traces of torch.profiler"),
        [OTHER_XPLANE] = N_("is an XPlane profile of JAX or TensorFlow, which gpuwhy does not "
                            "read; start the program with gpuwhy run, or with nsys profile"),
        [OTHER_PERFETTO] =
            N_("seems to be a Perfetto trace, as rocprof writes too, which gpuwhy does not read"),
        [OTHER_OWN_EXPORT] =
            N_("was written by gpuwhy export; name the recording that it was made from"),
        [OTHER_CHROME_TRACE] =
            N_("is in Chrome's trace format, but has none of the events of torch.profiler"),
        [OTHER_DATABASE] = N_("is an SQLite database, but no export of Nsight Systems"),
        [OTHER_PRESENTMON] =
            N_("is a log of PresentMon, which gpuwhy does not read; it reads those of MangoHud"),
        [OTHER_SMI_PMON] = N_("is a log of nvidia-smi pmon, which gpuwhy does not read; it reads "
                              "those of nvidia-smi dmon"),
        [OTHER_SMI_TABLE] = N_("has nvidia-smi's table; gpuwhy reads the output of: nvidia-smi "
                               "--query-gpu=timestamp,index,utilization.gpu --format=csv -lms 500"),
        [OTHER_SMI_WITHOUT_HEADER] =
            N_("seems to be from nvidia-smi with noheader, so its columns are not known; put the "
               "list that --query-gpu was given on a line before it"),
        [OTHER_MANGOHUD_SUMMARY] = N_("is MangoHud's summary; name the log beside it"),
    };
    if (other == OTHER_NSYS_REP)
        return error_set(error,
                         "%s is a report of Nsight Systems; convert it, and name the result: nsys "
                         "export --type=sqlite %s",
                         path, path);
    return error_set(error, "%s %s", path, translate(refusals[other]));
}
