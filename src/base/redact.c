#include "base/redact.h"

#include <strings.h>

#include "base/array.h"

static const char mark[] = "[redacted]";
static const char spaces[] = " \t\r\n";

static bool ends_with(const char *name, size_t length, const char *ending)
{
    size_t size = strlen(ending);
    return length >= size && strncasecmp(name + length - size, ending, size) == 0;
}

/* By its end, so that --max-tokens, --tokenizer and --api-key-file stay readable. */
static bool names_a_secret(const char *name, size_t length)
{
    static const char *const endings[] = {
        "token",  "secret",     "password",    "passwd", "passphrase", "-pass",
        "_pass",  "pwd",        "key",         "keys",   "auth",       "authorization",
        "bearer", "credential", "credentials", "cookie", "signature",
    };
    while (length > 0 && strchr("\"'", name[length - 1]))
        length--;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (ends_with(name, length, endings[i]))
            return true;
    return false;
}

/* Inside a longer argument, such as that of `sh -c`, a value ends at its quote or at a space. */
static const char *skip_value(const char *value)
{
    const char *close = *value && strchr("\"'", *value) ? strchr(value + 1, *value) : NULL;
    return close ? close + 1 : value + strcspn(value, spaces);
}

/* For "scheme://user:password@host", where `colon` is the first one: the password's end, or NULL.
 */
static const char *find_url_password(const char *colon, const char **start)
{
    if (strncmp(colon, "://", 3) != 0)
        return NULL;
    const char *user = colon + 3;
    const char *end = user + strcspn(user, "/ \t\r\n");
    while (end > user && *end != '@')
        end--;
    const char *separator = memchr(user, ':', (size_t)(end - user));
    *start = separator ? separator + 1 : user;
    return end > user ? end : NULL;
}

/* Gives true if the argument ends in a flag whose value is the next argument. */
static bool append_argument(struct buffer *out, const char *argument)
{
    const char *word = argument;
    for (const char *at = argument;; at++) {
        if (*at && !strchr("=: \t\r\n", *at))
            continue;
        size_t length = (size_t)(at - word);
        bool is_assigned = *at == '=' || *at == ':';
        bool is_secret = names_a_secret(word, length) &&
                         (is_assigned || *word == '-' || ends_with(word, length, "bearer"));
        if (!*at) {
            buffer_text(out, word);
            return is_secret;
        }
        const char *start = at + 1 + strspn(at + 1, spaces);
        const char *end = find_url_password(at, &start);
        if (!end && is_secret) {
            /* A header's value has a scheme in front, and a whole argument's may have spaces. */
            start = at + 1 + strspn(at + 1, spaces);
            bool is_whole = word == argument && is_assigned && *argument != '{';
            bool has_scheme = ends_with(word, length, "authorization");
            end = is_whole ? strchr(start, '\0') : skip_value(start);
            if (has_scheme && *end == ' ')
                end = skip_value(end + 1);
        }
        if (end && end > start) {
            buffer_bytes(out, word, (size_t)(start - word));
            buffer_text(out, mark);
            word = end;
            at = end - 1;
        } else {
            buffer_bytes(out, word, length + 1);
            word = at + 1;
        }
    }
}

void redact_command_line(struct buffer *out, const char *arguments, size_t length)
{
    bool value_is_due = false;
    bool more_may_follow = false;
    for (const char *argument = arguments; argument < arguments + length;
         argument += strlen(argument) + 1) {
        if (argument != arguments)
            buffer_char(out, ' ');
        if (value_is_due ? strncmp(argument, "--", 2) != 0 : more_may_follow && *argument != '-') {
            buffer_text(out, mark);
            value_is_due = false;
            continue;
        }
        value_is_due = append_argument(out, argument);
        /* vLLM takes several keys after this one flag. */
        more_may_follow = strcmp(argument, "--api-key") == 0;
    }
}
