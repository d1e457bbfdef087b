#include "server/http_request.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

static bool take_header(char *line, struct http_request *request)
{
    const char *name = strsep(&line, ":");
    if (!line)
        return false;
    const char **field = NULL;
    if (strcasecmp(name, "host") == 0)
        field = &request->host;
    else if (strcasecmp(name, "authorization") == 0)
        field = &request->authorization;
    if (field && *field)
        return false;
    if (field)
        *field = text_trim(line);
    return true;
}

bool http_request_parse(char *head, struct http_request *request)
{
    char *first = text_trim(strsep(&head, "\n"));
    *request = (struct http_request){.method = strsep(&first, " ")};
    char *target = strsep(&first, " ");
    if (!first || *target != '/' || !text_starts_with(first, "HTTP/1."))
        return false;
    request->path = strsep(&target, "?");
    while (head) {
        char *line = text_trim(strsep(&head, "\n"));
        if (*line && !take_header(line, request))
            return false;
    }
    return true;
}

bool http_host_is_loopback(const char *host)
{
    char name[64];
    size_t length = *host == '[' ? strcspn(host, "]") + 1 : strcspn(host, ":");
    if (length >= sizeof name || length > strlen(host))
        return false;
    const char *port = host + length;
    if (*port && (*port != ':' || port[1 + strspn(port + 1, "0123456789")]))
        return false;
    text_copy_span(name, sizeof name, host, length);
    unsigned char address[4];
    return strcasecmp(name, "localhost") == 0 || strcmp(name, "[::1]") == 0 ||
           (inet_pton(AF_INET, name, address) == 1 && address[0] == 127);
}

/* Gives what follows the colon in "user:password". */
static const char *decode_password(const char *base64, char *text, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t length = 0;
    unsigned bits = 0;
    for (unsigned count = 0; *base64 && strchr(digits, *base64) && length + 1 < size; base64++) {
        bits = bits << 6 | (unsigned)(strchr(digits, *base64) - digits);
        if ((count += 6) >= 8)
            text[length++] = (char)(bits >> (count -= 8) & 0xff);
    }
    text[length] = '\0';
    const char *colon = strchr(text, ':');
    return colon ? colon + 1 : "";
}

bool http_request_has_token(const struct http_request *request, const char *token)
{
    const char *given = request->authorization ? request->authorization : "";
    char decoded[2048];
    if (strncasecmp(given, "Bearer ", strlen("Bearer ")) == 0)
        return text_equal_secretly(given + strlen("Bearer "), token);
    /* A browser can send only this kind. */
    return strncasecmp(given, "Basic ", strlen("Basic ")) == 0 &&
           text_equal_secretly(decode_password(given + strlen("Basic "), decoded, sizeof decoded),
                               token);
}
