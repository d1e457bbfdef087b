#include "sources/host/waits/interpreters.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "procfs/mapping.h"

enum {
    KNOWN_LIMIT = 128
};

/* The variables are in the writable part of the file, and in the nameless mapping right after. */
static void read_map(struct interpreter *interpreter, const char *procfs)
{
    char line[PATH_MAX + 128];
    FILE *map = fopen(path_format(line, "%s/%d/maps", procfs, interpreter->pid), "re");
    interpreter->first_address = interpreter->end_address = 0;
    while (map && fgets(line, sizeof line, map)) {
        struct mapping mapping = mapping_of(line);
        if (!mapping.is_data)
            continue;
        const char *name = mapping.is_file ? path_last_part(mapping.path) : "";
        if (text_starts_with(name, "python") || text_starts_with(name, "libpython")) {
            /* With libpython, the executable before it is only a launcher. */
            if (mapping.start != interpreter->end_address)
                interpreter->first_address = mapping.start;
            interpreter->end_address = mapping.end;
        } else if (mapping.start == interpreter->end_address && mapping.path_length == 0) {
            interpreter->end_address = mapping.end;
        }
    }
    if (map)
        fclose(map);
}

struct interpreter interpreters_find(interpreter_list *known, const char *procfs, int pid)
{
    struct interpreter *found = NULL;
    ARRAY_EACH (interpreter, known)
        if (interpreter->pid == pid)
            found = interpreter;
    if (!found && known->count == KNOWN_LIMIT)
        known->count = 0;
    if (!found && !(found = ARRAY_PUSH(known)))
        return (struct interpreter){0};

    /* A process may exec or load Python later, but ever less likely. */
    int64_t now_ns = clock_now();
    if (now_ns - found->read_ns >= found->good_for_ns) {
        found->pid = pid;
        found->read_ns = now_ns;
        found->good_for_ns = MAX(4 * found->good_for_ns, NS_PER_S);
        read_map(found, procfs);
    }
    return *found;
}
