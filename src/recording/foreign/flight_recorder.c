#include "recording/foreign/flight_recorder.h"

#include <limits.h>

#include "base/buffer.h"
#include "base/idmap.h"
#include "base/scan.h"
#include "base/text.h"
#include "model/stacks/stack.h"
#include "recording/foreign/pickle.h"
#include "recording/read/json_members.h"

enum {
    LAST_ENTRIES = 16, /* a rank may go on for so many after one that failed */
    GROUP_LIMIT = 256,
    MEMBER_LIMIT = 1 << 20,
    FRAME_LIMIT = 128,
    VALUE_LIMIT = 1 << 22,
    PICKLE_START = 0x80,
};

static bool has_word(const char *bytes, size_t length, const char *word)
{
    return memmem(bytes, length, word, strlen(word)) != NULL;
}

/* A profiler's trace lists process groups too. */
bool flight_dump_starts(const char *bytes, size_t length)
{
    bool is_pickle = length > 0 && (unsigned char)*bytes == PICKLE_START;
    return (is_pickle || memchr(bytes, '{', MIN(length, 16))) &&
           !has_word(bytes, length, "schemaVersion") &&
           !has_word(bytes, length, "distributedInfo") &&
           (has_word(bytes, length, "pg_config") || has_word(bytes, length, "pg_status") ||
            has_word(bytes, length, "collective_seq_id"));
}

/* The JSON form writes some numbers as texts. */
static int64_t count_of(const struct json_value *object, const char *key)
{
    const char *digits = json_as_spelled(json_member(object, key));
    uint64_t count;
    return scan_unsigned(&digits, &count) ? (int64_t)MIN(count, INT64_MAX / 2) : -1;
}

struct parser {
    struct flight_dump *dump;
    struct idmap group_by_name, named_ids, open_groups, calls;
};

/* IDMAP_NONE past the limit. */
static size_t group_named(struct parser *parser, const char *name, const char *description)
{
    uint64_t key = text_hash(TEXT_HASH_SEED, name);
    struct flight_dump *dump = parser->dump;
    if (!idmap_has(&parser->group_by_name, key) && dump->groups.count < GROUP_LIMIT &&
        ARRAY_ADD(&dump->groups, (struct flight_group){.reached = -1, .finished = -1})) {
        TEXT_COPY(dump->groups.items[dump->groups.count - 1].name, name);
        TEXT_COPY(dump->groups.items[dump->groups.count - 1].description, description);
        idmap_put(&parser->group_by_name, key, dump->groups.count - 1);
    }
    return idmap_get(&parser->group_by_name, key);
}

/* The ranks are a text, such as "[4, 6]". */
static void take_groups(struct parser *parser, const struct json_value *config)
{
    struct flight_dump *dump = parser->dump;
    JSON_EACH (described, config, JSON_OBJECT) {
        size_t position = group_named(parser, json_key(described), member_text(described, "desc"));
        uint64_t rank;
        for (const char *at = member_text(described, "ranks");
             position != IDMAP_NONE && *(at += strcspn(at, "0123456789")) &&
             scan_unsigned(&at, &rank) && rank < MEMBER_LIMIT &&
             dump->groups.items[position].ranks.count < MEMBER_LIMIT;) {
            (void)ARRAY_ADD(&dump->groups.items[position].ranks, (int)rank);
            dump->least_size = MAX(dump->least_size, (int)rank + 1);
        }
    }
}

/* "nccl:all_reduce", "nccl:send 1->2" or "nccl:recv 2<-3" */
static void take_operation(struct flight_entry *entry, const char *name)
{
    uint64_t peer;
    name = strchr(name, ':') ? strchr(name, ':') + 1 : name;
    text_copy_span(entry->operation, sizeof entry->operation, name, strcspn(name, " "));
    const char *arrow = strstr(name, "->") ? strstr(name, "->") : strstr(name, "<-");
    entry->peer = arrow && parse_unsigned(arrow + 2, &peer) && peer < MEMBER_LIMIT ? (int)peer : -1;
    entry->is_pairwise |= arrow != NULL;
}

/* Other collectives take parts of different sizes by design. */
static void take_operands(struct flight_entry *entry, const struct json_value *described)
{
    struct buffer words = {0};
    const struct json_value *shape = member_item(described, "input_sizes", 0);
    if (!strstr(entry->operation, "all_reduce") && strcmp(entry->operation, "broadcast") != 0)
        return;
    if (strstr(entry->operation, "barrier") || !json_is(shape, JSON_ARRAY))
        return;
    buffer_format(&words, "%.32s[", json_as_spelled(member_item(described, "input_dtypes", 0)));
    for (size_t i = 0; i < MIN(shape->length, 8); i++)
        buffer_format(&words, "%s%.20s", i ? ", " : "", json_as_spelled(json_item(shape, i)));
    buffer_char(&words, ']');
    TEXT_COPY(entry->operands, buffer_string(&words));
    buffer_free(&words);
}

static void take_line(struct flight_entry *entry, const struct json_value *described)
{
    enum author best = AUTHOR_SYSTEM;
    size_t depth = 0;
    MEMBER_EACH (level, described, "frames") {
        if (depth++ == FRAME_LIMIT || best == AUTHOR_USER)
            break;
        const char *file = member_text(level, "filename");
        size_t length = strnlen(file, PATH_MAX);
        if (length == PATH_MAX || strstr(file, "torch/distributed/"))
            continue;
        struct code_frame frame = {member_text(level, "name"), file,
                                   .is_native = !strstr(file, ".py") && *file != '<'};
        if (frame.is_native || author_of(&frame) <= best)
            continue;
        best = author_of(&frame);
        TEXT_COPY(entry->function, frame.function);
        TEXT_COPY(entry->file, file + length - MIN(length, sizeof entry->file - 1));
        entry->line = (int)CLAMP(member_integer(level, "line"), 0, INT32_MAX);
    }
}

static void take_entry(struct parser *parser, const struct json_value *described,
                       bool is_among_last)
{
    const char *name = member_text(described, "profiling_name");
    struct flight_entry entry = {
        group_named(parser, json_as_spelled(member_item(described, "process_group", 0)),
                    json_as_spelled(member_item(described, "process_group", 1))),
        MAX(count_of(described, "collective_seq_id"), count_of(described, "seq_id")),
        strcmp(member_text(described, "state"), "completed") == 0 ? FLIGHT_COMPLETED
        : member_is_true(described, "retired")                    ? FLIGHT_RETIRED
                                                                  : FLIGHT_OPEN,
        .is_pairwise = member_is_true(described, "is_p2p")};
    if (entry.group == IDMAP_NONE || !*name || strnlen(name, PATH_MAX) == PATH_MAX)
        return;
    struct flight_group *group = &parser->dump->groups.items[entry.group];
    take_operation(&entry, name);
    take_operands(&entry, described);
    idmap_put(&parser->named_ids, (uint64_t)count_of(described, "pg_id"), 0);
    uint64_t call =
        text_hash(text_hash(TEXT_HASH_SEED + entry.group, entry.operation), entry.operands);
    entry.is_usual = idmap_has(&parser->calls, call);
    idmap_put(&parser->calls, call, 0);
    uint64_t kind = 2 * entry.group + entry.is_pairwise;
    bool is_first_open = entry.state == FLIGHT_OPEN && !idmap_has(&parser->open_groups, kind);
    if (is_first_open)
        idmap_put(&parser->open_groups, kind, 0);
    if (!entry.is_pairwise) {
        group->reached = MAX(group->reached, entry.sequence);
        /* NCCL runs a group's collectives in order, and gloo several at once. */
        if (entry.state == FLIGHT_COMPLETED || (is_first_open && !text_starts_with(name, "gloo")))
            group->finished = MAX(group->finished, entry.sequence - is_first_open);
    }
    if (is_first_open || is_among_last) {
        take_line(&entry, described);
        (void)ARRAY_ADD(&parser->dump->entries, entry);
    }
}

static void take_loose_counts(struct parser *parser, const struct json_value *status)
{
    JSON_EACH (counts, status, JSON_OBJECT) {
        uint64_t number;
        if (parse_unsigned(json_key(counts), &number) && !idmap_has(&parser->named_ids, number) &&
            parser->dump->loose_counts.count < GROUP_LIMIT)
            (void)ARRAY_ADD(&parser->dump->loose_counts,
                            count_of(counts, "last_enqueued_collective"));
    }
}

static const struct json_value *decode(struct json_document *document, char *bytes, size_t length,
                                       struct error *error)
{
    if (length > 0 && (unsigned char)*bytes == PICKLE_START)
        return pickle_read(document, bytes, length, error);
    const struct json_value *whole = NULL;
    char *start = length ? memchr(bytes, '{', MIN(length, 16)) : NULL;
    enum json_result result =
        start ? json_parse(document, &start, bytes + length, &whole) : JSON_MALFORMED;
    if (length == 0 || result == JSON_UNFINISHED)
        error_set(error, "it was cut short");
    else if (result == JSON_TOO_MANY)
        error_set(error, "it holds more than any dump does");
    else if (!whole)
        error_set(error, "it is neither a pickle nor JSON");
    return whole;
}

bool flight_dump_parse(char *bytes, size_t length, struct flight_dump *dump, struct error *error)
{
    struct parser parser = {.dump = dump};
    struct json_document document = {.value_limit = VALUE_LIMIT};
    const struct json_value *whole = decode(&document, bytes, length, error);
    const struct json_value *config = member_object(whole, "pg_config"),
                            *status = member_object(whole, "pg_status"),
                            *entries = json_member(whole, "entries");
    size_t left = json_is(entries, JSON_ARRAY) ? entries->length : 0;
    bool is_dump = whole && (config || status || left > 0 ||
                             error_set(error, "it is no dump of the flight recorder"));
    take_groups(&parser, config);
    JSON_EACH (entry, entries, JSON_ARRAY)
        take_entry(&parser, entry, left-- <= LAST_ENTRIES);
    take_loose_counts(&parser, status);
    json_document_free(&document);
    idmap_free(&parser.group_by_name);
    idmap_free(&parser.named_ids);
    idmap_free(&parser.open_groups);
    idmap_free(&parser.calls);
    return is_dump;
}
