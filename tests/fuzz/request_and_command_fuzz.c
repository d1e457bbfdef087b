#include "base/redact.h"
#include "server/http_request.h"
#include "views_check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = calloc(1, size + 1);
    if (!text)
        return 0;
    struct buffer out = {0};
    redact_command_line(&out, memcpy(text, data, size), size,
                        (struct redaction){"/nonexistent", false});
    struct http_request request;
    if (http_request_parse(text, &request) && request.host && http_host_is_loopback(request.host))
        http_request_has_token(&request, "secret");
    buffer_free(&out);
    free(text);
    return 0;
}
