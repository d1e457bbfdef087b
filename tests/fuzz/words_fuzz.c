/* What people type, what spreadsheets make of a time, and the files that a run is appended to. */
#include <sys/mman.h>
#include <unistd.h>

#include "analysis/demangle.h"
#include "base/scan.h"
#include "model/filter.h"
#include "procfs/task_files.h"
#include "recording/read/timestamps.h"
#include "recording/write/csv_layout.h"
#include "sources/app/engine_command.h"
#include "sources/gpu/discovery.h"
#include "views_check.h"

enum {
    WORD_LIMIT = 16
};

static void read_word(const char *word, struct filter *filter, struct row_clock *clock)
{
    struct error error;
    char entry[96];
    filter_add(filter, word, &error);
    filter_matches(filter, 1, word, word);
    for (const char *list = word; assigned_gpus_next(&list, entry);)
        assigned_gpus_is_uuid(entry);
    parse_decimal(word, &(double){0});
    cpu_list_has(word, cpu_list_count(word));

    const char *comma = strchr(word, ',');
    char *timestamp = strndup(word, strcspn(word, ","));
    row_clock_read(clock, timestamp, comma ? comma + 1 : "", &(int64_t){0});
    free(timestamp);

    struct buffer name = {0};
    demangle(&name, word);
    buffer_free(&name);
}

/* Once mended, a file that was accepted ends in a whole line. */
static void append_to(const uint8_t *data, size_t size)
{
    static const char start[] = "timestamp,device,read_mb_s,write_mb_s,read_iops,write_iops";
    struct line_file file = {.fd = memfd_create("file", MFD_CLOEXEC)};
    if (write(file.fd, start, size % 2 ? strlen(start) : 0) < 0 || write(file.fd, data, size) < 0)
        abort();
    file.size_at_open = lseek(file.fd, 0, SEEK_END);
    struct error error;
    struct csv_layout layout;
    if (csv_layout_read(&layout, &tables[TABLE_DISK], &file, &error) &&
        !text_ends_with(buffer_string(&layout.preamble), "\n") &&
        (size == 0 || data[size - 1] != '\n'))
        abort();
    csv_layout_free(&layout);
    close(file.fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size), *rest = text;
    char *words[WORD_LIMIT + 2] = {0};
    struct filter filter = {0};
    struct row_clock clock = {0};
    for (size_t i = 0; i < WORD_LIMIT && (words[i] = strsep(&rest, "\n")); i++)
        read_word(words[i], &filter, &clock);
    engine_recognise(words, &(struct engine_endpoint){0}, &(struct error){0});
    append_to(data, size);
    filter_free(&filter);
    free(text);
    return 0;
}
