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

static bool is_quote(char character)
{
    return character == '"' || character == '\'';
}

/* Gives the closing character, or the end of the text. */
static const char *find_close(const char *at, char close)
{
    while (*at && *at != close)
        at += *at == '\\' && at[1] ? 2 : 1;
    return at;
}

/* Inside a longer argument, such as that of `sh -c`, a value ends at its quote, bracket or space.
 */
static const char *skip_value(const char *value)
{
    if (!is_quote(*value) && *value != '[')
        return value + strcspn(value, spaces);
    const char *close = find_close(value + 1, (char)(*value == '[' ? ']' : *value));
    return close + (*close != '\0');
}

/* vLLM takes several keys after this one flag. */
static bool takes_several(const char *name, size_t length)
{
    return ends_with(name, length, "--api-key") || ends_with(name, length, "--api_key");
}

/* For "scheme://user:password@host", where `colon` is the first one: the password's end, or NULL.
 */
static const char *find_url_password(const char *colon, const char **start)
{
    if (strncmp(colon, "://", 3) != 0)
        return NULL;
    const char *user = colon + 3;
    size_t length = strcspn(user, "/ \t\r\n");
    const char *separator = memchr(user, ':', length);
    /* After a colon that no port follows, a slash is part of the password. */
    if (separator && !memchr(user, '@', length) &&
        separator + 1 + strspn(separator + 1, "0123456789") < user + length)
        length = strcspn(user, spaces);
    const char *end = user + length;
    while (end > user && *end != '@')
        end--;
    *start = separator && separator < end ? separator + 1 : user;
    return end > user ? end : NULL;
}

/* The end of the value that starts at `start`, and whose name is `word`. */
static const char *find_secret_end(const char *argument, const char *word, size_t length,
                                   const char *start)
{
    bool is_assigned = word[length] == '=' || word[length] == ':';
    if (word == argument && is_assigned && *word != '{')
        return strchr(start, '\0');
    if (is_quote(*word) && word[length - 1] != *word)
        return find_close(start, *word);
    const char *end = skip_value(start);
    if (*end == ' ' && ends_with(word, length, "authorization"))
        end = skip_value(end + 1);
    while (takes_several(word, length) && *end == ' ' && !strchr("-;&|<> ", end[1]) &&
           end[-1] != ';')
        end = skip_value(end + 1);
    return end;
}

/* Gives true if the argument ends in a flag whose value is the next argument. */
static bool append_argument(struct buffer *out, const char *argument)
{
    const char *word = argument;
    for (const char *at = argument;; at++) {
        if (*at && !strchr("=: \t\r\n", *at))
            continue;
        size_t length = (size_t)(at - word);
        bool is_flag = word[is_quote(*word)] == '-' || ends_with(word, length, "bearer");
        bool is_secret = names_a_secret(word, length) && (*at == '=' || *at == ':' || is_flag);
        if (!*at) {
            buffer_text(out, word);
            return is_secret;
        }
        const char *start = NULL;
        const char *end = find_url_password(at, &start);
        if (!end && is_secret) {
            start = at + 1 + strspn(at + 1, spaces);
            end = find_secret_end(argument, word, length, start);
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
        more_may_follow = takes_several(argument, strcspn(argument, "="));
    }
}
