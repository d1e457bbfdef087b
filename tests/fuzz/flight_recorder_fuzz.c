/*
 * Input is a flight-recorder dump, pickled or as JSON. Since few inputs are one, its bytes also
 * choose the entries of several ranks' dumps, which are then explained together.
 */
#include "analysis/job/flight.h"
#include "recording/foreign/flight_recorder.h"
#include "recording/foreign/pickle.h"
#include "views/json/explain_json.h"
#include "views/text/explain_text.h"
#include "views_check.h"

enum {
    ENTRY_BYTES = 3
};

static void parse(flight_dump_list *dumps, int rank, const char *bytes, size_t length)
{
    struct flight_dump dump = {.rank = rank};
    struct error error;
    char *copy = memcpy(malloc(length + !length), bytes, length);
    if (!flight_dump_parse(copy, length, &dump, &error) || !ARRAY_ADD(dumps, dump))
        flight_dump_free(&dump);
    free(copy);
}

static void append_entry(struct buffer *out, const uint8_t *bytes)
{
    static const char *const names[] = {"nccl:all_reduce", "gloo:barrier", "nccl:send 0->1",
                                        "nccl:recv 1<-9"};
    buffer_format(out,
                  "{\"process_group\":[\"%d\",\"%s\"],\"pg_id\":%d,\"collective_seq_id\":%d,"
                  "\"profiling_name\":\"%s\","
                  "\"retired\":%s,\"state\":\"%s\",\"input_sizes\":[[%d]]},",
                  bytes[0] & 3, bytes[0] & 3 ? "" : "default_pg", bytes[0] & 3, bytes[1] & 3,
                  names[bytes[2] & 3], bytes[2] & 4 ? "true" : "false",
                  bytes[2] & 8 ? "completed" : "scheduled", bytes[2] >> 7);
}

static void make_up(flight_dump_list *dumps, const uint8_t *data, const uint8_t *end)
{
    for (int rank = 1; data < end; rank += 1 + (*data++ >> 7)) {
        struct buffer text = {0};
        buffer_format(&text,
                      "{\"pg_config\":{\"1\":{\"ranks\":\"[%s]\"}},\"pg_status\":{\"2\":"
                      "{\"last_enqueued_collective\":\"%d\"}},\"entries\":[",
                      *data & 4 ? "0, 2, 5" : "", *data >> 3 & 3);
        for (int count = *data & 3; count > 0 && end - data > ENTRY_BYTES;
             count--, data += ENTRY_BYTES)
            append_entry(&text, data + 1);
        buffer_text(&text, "{}]}");
        parse(dumps, rank, buffer_string(&text), text.length);
        buffer_free(&text);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    flight_dump_list dumps = {0};
    struct buffer out = {0};
    struct json_document document = {.value_limit = 1 << 16};
    buffer_bytes(&out, (const char *)data, size);
    if (size > 0)
        pickle_read(&document, out.data, size, &(struct error){0});
    json_document_free(&document);
    buffer_clear(&out);
    flight_dump_starts((const char *)data, size);
    parse(&dumps, 0, (const char *)data, size);
    make_up(&dumps, data, data + MIN(size, 64));
    struct explained explained = {.explanation = flight_explain(&dumps)};
    explain_text(&out, &explained, 1);
    explain_json(&out, &explained, NULL, 0);
    check_text(&out);
    explained_free(&explained);
    ARRAY_EACH (dump, &dumps)
        flight_dump_free(dump);
    ARRAY_FREE(&dumps);
    return 0;
}
