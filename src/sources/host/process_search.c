#include "sources/host/process_search.h"

#include <regex.h>
#include <unistd.h>

#include "base/file.h"
#include "base/scan.h"
#include "model/filter.h"
#include "procfs/task_files.h"

enum {
    NAME_BYTES = 15,
    COMMAND_LINE_LIMIT = 32768,
};

struct search {
    const char *folder, *wanted;
    bool in_command_line, has_pattern;
    regex_t pattern;
    int found;
    uint64_t found_ticks;
};

static bool read_stat(const char *parent, int id, struct task_stat *stat)
{
    char folder[PATH_MAX], text[1024];
    return file_read(path_format(folder, "%s/%d", parent, id), "stat", text, sizeof text) > 0 &&
           task_stat_parse(text, stat) && stat->state != 'Z';
}

static bool is_ours_or_above(const char *procfs, int pid)
{
    struct task_stat stat = {.ppid = getpid()};
    while (stat.ppid != pid)
        if (!read_stat(procfs, stat.ppid, &stat))
            return false;
    return true;
}

static bool is_in_command_line(const struct search *search, const char *id)
{
    char folder[PATH_MAX], line[COMMAND_LINE_LIMIT];
    ssize_t length =
        file_read(path_format(folder, "%s/%s", search->folder, id), "cmdline", line, sizeof line);
    for (ssize_t i = 0; i + 1 < length; i++)
        if (!line[i])
            line[i] = ' ';
    return length > 0 &&
           (strstr(line, search->wanted) ||
            (search->has_pattern && regexec(&search->pattern, line, 0, NULL, 0) == 0));
}

static void keep_if_older(struct search *search, int id, const struct task_stat *stat)
{
    if (search->found && stat->start_ticks >= search->found_ticks)
        return;
    search->found = id;
    search->found_ticks = stat->start_ticks;
}

static void visit_process(const char *name, void *context)
{
    struct search *search = context;
    uint64_t pid;
    struct task_stat stat;
    if (parse_unsigned(name, &pid) && pid <= PID_LIMIT &&
        read_stat(search->folder, (int)pid, &stat) &&
        (search->in_command_line ? is_in_command_line(search, name)
                                 : strncmp(stat.name, search->wanted, NAME_BYTES) == 0) &&
        (int)pid != getpid() &&
        !(search->in_command_line && is_ours_or_above(search->folder, (int)pid)))
        keep_if_older(search, (int)pid, &stat);
}

int process_search(const char *procfs, const char *wanted, bool in_command_line)
{
    struct search search = {procfs, wanted, .in_command_line = in_command_line};
    search.has_pattern =
        in_command_line && regcomp(&search.pattern, wanted, REG_EXTENDED | REG_NOSUB) == 0;
    file_list(procfs, visit_process, &search);
    if (search.has_pattern)
        regfree(&search.pattern);
    return search.found;
}

static bool has_id(const struct search *search, const char *name)
{
    char folder[PATH_MAX], status[4096];
    uint64_t wanted, id;
    if (!parse_unsigned(search->wanted, &wanted) ||
        file_read(path_format(folder, "%s/%s", search->folder, name), "status", status,
                  sizeof status) <= 0)
        return false;
    for (const char *at = scan_find_key(status, "NSpid:"); at && scan_unsigned(&at, &id);)
        if (id == wanted)
            return true;
    return strcmp(name, search->wanted) == 0;
}

static void visit_thread(const char *name, void *context)
{
    struct search *search = context;
    uint64_t tid;
    struct task_stat stat;
    if (parse_unsigned(name, &tid) && tid <= PID_LIMIT &&
        read_stat(search->folder, (int)tid, &stat) &&
        (strncmp(stat.name, search->wanted, NAME_BYTES) == 0 || has_id(search, name)))
        keep_if_older(search, (int)tid, &stat);
}

int process_search_thread(const char *procfs, int pid, const char *wanted)
{
    char folder[PATH_MAX];
    struct search search = {path_format(folder, "%s/%d/task", procfs, pid), .wanted = wanted};
    file_list(folder, visit_thread, &search);
    return search.found;
}
