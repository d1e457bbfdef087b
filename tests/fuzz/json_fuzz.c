/* What json-c takes in its strict mode, our parser must take, and read as the same values. */
#include <json-c/json.h>
#include <math.h>

#include "base/json_parser.h"
#include "views_check.h"

/* json-c keeps the last of two equal keys, and has its own ways with what is no character. */
static void check_value(const struct json_value *ours, struct json_object *theirs)
{
    static const json_type types[] = {json_type_null,  json_type_boolean, json_type_boolean,
                                      json_type_int,   json_type_double,  json_type_string,
                                      json_type_array, json_type_object};
    double number = json_object_get_double(theirs);
    int64_t thousandths;
    if (json_object_get_type(theirs) == json_type_double && ours->type == JSON_NULL &&
        !isfinite(number))
        return;
    if (types[ours->type] != json_object_get_type(theirs) ||
        (ours->type == JSON_ARRAY && ours->length != json_object_array_length(theirs)))
        abort();
    if (ours->type == JSON_INTEGER && fabs(number) < 1e18 &&
        json_as_integer(ours) != json_object_get_int64(theirs))
        abort();
    if (json_as_thousandths(ours, &thousandths) &&
        fabs((double)thousandths - 1000 * number) > 1 + 1e-12 * fabs(number))
        abort();
    if (ours->type == JSON_REAL && json_as_real(ours) != number)
        abort();
    if (ours->type == JSON_STRING && !strstr(json_object_get_string(theirs), "\xef\xbf\xbd") &&
        strcmp(json_as_text(ours), json_object_get_string(theirs)) != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const keys[] = {"ph", NULL};
    struct json_document document = {.value_limit = 2048, .repair_keys = keys};
    struct json_tokener *tokener = json_tokener_new_ex(JSON_DEPTH_LIMIT);
    char *text = malloc(size + 2), *at = text;
    const struct json_value *ours;
    *text = '[';
    memcpy(text + 1, data, size);
    text[size + 1] = ']';
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    struct json_object *theirs = json_tokener_parse_ex(tokener, text, (int)size + 2);
    json_parse(&document, &at, text + size + 2, &ours);
    document.repair_keys = NULL;
    at = text;
    /* Even then, json-c takes a few things that are no JSON: single quotes, and a minus alone. */
    bool is_json = theirs && !memchr(data, '\'', size) && !memmem(data, size, "-.", 2);
    if (json_parse(&document, &at, text + size + 2, &ours) != JSON_PARSED && is_json)
        abort();
    size_t position = 0;
    JSON_EACH (item, is_json ? ours : NULL, JSON_ARRAY)
        check_value(item, json_object_array_get_idx(theirs, position++));
    json_object_put(theirs);
    json_tokener_free(tokener);
    json_document_free(&document);
    free(text);
    return 0;
}
