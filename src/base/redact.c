#include "base/redact.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    LONGEST_NAME = 48,
    MOST_DIGITS_IN_NAME = 3,
    MOST_DIGITS = 5, /* a port has that many, and a one-time code more */
};

static const char mark[] = "[redacted]";

static bool is_name(const char *text, size_t length, const char *letters)
{
    size_t digits = 0;
    for (size_t i = 0; i < length; i++) {
        digits += isdigit((unsigned char)text[i]) != 0;
        if (!strchr(letters, text[i]) && (i == 0 || !strchr(DIGITS "_.-", text[i])))
            return false;
    }
    return length > 0 && length <= LONGEST_NAME && digits <= MOST_DIGITS_IN_NAME;
}

/* Leading zeros do not count, as in 0.00003. */
static bool is_short_number(const char *text)
{
    size_t digits = 0;
    char *end;
    for (const char *at = text + strspn(text, "+-0."); *at; at++)
        digits += isdigit((unsigned char)*at) != 0;
    return !text[strspn(text, DIGITS "+-.eE")] && (strtod(text, &end), !*end) && end > text &&
           digits <= MOST_DIGITS && strlen(text) <= 2 * (size_t)MOST_DIGITS;
}

static bool exists(const char *path, const char *process)
{
    char folder[PATH_MAX];
    return file_exists(path_format(folder, "%s/%s", process, *path == '/' ? "root" : "cwd"), path);
}

static bool is_program(const char *name)
{
    const char *folders = strchr(name, '/') ? NULL : getenv("PATH");
    for (char folder[PATH_MAX]; folders && *folders; folders += *folders == ':') {
        size_t length = strcspn(folders, ":");
        if (file_exists(path_format(folder, "%.*s", (int)length, folders), name))
            return true;
        folders += length;
    }
    return false;
}

static bool is_harmless(const char *text, const char *process)
{
    return !*text || is_short_number(text) || exists(text, process) || is_program(text);
}

/* After such a name, not even a short number or a word that is also a program is kept. */
static bool asks_for_secret(const char *name, size_t length)
{
    static const char *const endings[] = {
        "token", "secret", "password", "passwd", "pass", "phrase", "pw",         "pwd",
        "pin",   "key",    "keys",     "auth",   "code", "otp",    "credential", "sig"};
    static const char *const anywhere[] = {"secret", "SECRET", "passw", "PASSW"};
    for (size_t i = 0; i < COUNT_OF(anywhere); i++)
        if (memmem(name, length, anywhere[i], strlen(anywhere[i])))
            return true;
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t size = strlen(endings[i]);
        if (length >= size && strncasecmp(name + length - size, endings[i], size) == 0)
            return true;
    }
    return false;
}

/* Of "--name", "--name=", "-n", "NAME=" or "section.name="; else 0. */
static size_t name_length(const char *argument)
{
    size_t length = strcspn(argument, "=");
    bool has_value = argument[length] == '=';
    if (text_starts_with(argument, "--"))
        return length == 2 || is_name(argument + 2, length - 2, LOWER) ? length + has_value : 0;
    if (*argument == '-')
        return !argument[1] ? 1 : isalpha((unsigned char)argument[1]) ? 2 : 0;
    /* Base64 ends in one or two of them. */
    bool is_assigned = has_value && argument[length + 1] && argument[length + 1] != '=';
    return is_assigned && (is_name(argument, length, UPPER) || is_name(argument, length, LOWER))
               ? length + 1
               : 0;
}

static void append_argument(struct buffer *out, const char *argument, const char *before,
                            const char *process)
{
    size_t length = name_length(argument);
    const char *value = argument + length;
    bool is_due = *before == '-' && !strchr(before, '=') &&
                  asks_for_secret(before, strlen(before)) && !text_starts_with(argument, "--");
    /* As in python3 -m torch.distributed.run; but git's -m takes a message. */
    bool is_module = strcmp(before, "-m") == 0 && strchr(argument, '.') &&
                     is_name(argument, strlen(argument), LOWER);
    if (is_due) {
        buffer_text(out, mark);
    } else if (is_module || is_harmless(argument, process)) {
        buffer_text(out, argument);
    } else {
        /* mysql takes its password as -p1234. */
        bool is_joined = length == 2 && *argument == '-';
        bool is_kept = length > 0 && (!*value || (!asks_for_secret(argument, length - 1) &&
                                                  (!is_joined || strlen(value) <= 2) &&
                                                  is_harmless(value, process)));
        buffer_bytes(out, argument, length);
        buffer_text(out, is_kept ? value : mark);
    }
}

size_t redact_title_length(const char *title)
{
    size_t length = strcspn(title, " \t\r\n=@?");
    const char *address = strstr(title, "://");
    if (address && address < title + length)
        return (size_t)(address - title);
    /* What stands before an @ is a user, and perhaps a password. */
    return title[length] == '@' ? strcspn(title, ":@") : length;
}

/* Only a whole word counts here, since "decode:0" and "render pass" are harmless. */
static bool follows_secret_word(const char *name, size_t at)
{
    static const char *const words[] = {"token", "secret", "password", "passwd", "pw",
                                        "pwd",   "key",    "apikey",   "bearer", "login"};
    size_t start = at;
    while (start > 0 && isalpha((unsigned char)name[start - 1]))
        start--;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strlen(words[i]) == at - start && strncasecmp(name + start, words[i], at - start) == 0)
            return true;
    return false;
}

static bool begins_secret(const char *name, size_t at, size_t length)
{
    const char *rest = name + at + 1, *end = name + length;
    if (name[at] == '=')
        return asks_for_secret(name, at);
    if ((name[at] == ' ' || name[at] == ':') && follows_secret_word(name, at))
        return true;
    if (name[at] == ' ')
        return end - rest >= 2 && *rest == '-' &&
               (rest[1] == '-' || isalpha((unsigned char)rest[1]));
    /* A URL, or a password before a host. */
    return name[at] == ':' && ((end - rest >= 2 && memcmp(rest, "//", 2) == 0) ||
                               memchr(rest, '@', (size_t)(end - rest)));
}

size_t redact_name_length(const char *name, size_t length)
{
    for (size_t i = 1; i + 1 < length; i++)
        if (begins_secret(name, i, length))
            return i;
    return length;
}

void redact_name(char *name)
{
    name[redact_name_length(name, strlen(name))] = '\0';
}

static const char between_words[] = " \t\r\n=,;'\"([{<";

/* A version, as in Llama-3.1-8B or Qwen2.5, is none. */
static bool has_extension(const char *name, const char *end)
{
    for (const char *at = name; at + 1 < end; at++) {
        const char *after = at + 1;
        while (*at == '.' && after < end && isdigit((unsigned char)*after))
            after++;
        if (*at == '.' && after < end && isalpha((unsigned char)*after) &&
            (after == at + 1 || after + 1 == end))
            return true;
    }
    return false;
}

static bool is_path(const char *word, size_t length)
{
    const char *slash = memchr(word, '/', length), *end = word + length;
    return slash && length > 1 &&
           (slash == word || *word == '~' || *word == '.' || slash[-1] == ':' ||
            memchr(slash + 1, '/', (size_t)(end - slash - 1)) || has_extension(slash, end) ||
            memchr(word, '@', length) || memchr(word, '?', length));
}

const char *redact_find_path(const char *text)
{
    if (!strchr(text, '/'))
        return NULL;
    for (size_t length; *(text += strspn(text, between_words)); text += length)
        if (is_path(text, length = strcspn(text, between_words)))
            return text;
    return NULL;
}

void redact_path(char *text, size_t size)
{
    const char *path = redact_find_path(text);
    if (path)
        text_copy(text + (path - text), size - (size_t)(path - text), "[path]");
}

void redact_address(char *text)
{
    char *host = strstr(text, "://");
    if (!host)
        return;
    host += strlen("://");
    host[strcspn(host, "?")] = '\0';
    /* People do not escape their passwords. */
    const char *user_end = strrchr(host, '@');
    if (user_end)
        memmove(host, user_end + 1, strlen(user_end));
    host[strcspn(host, "#")] = '\0';
}

void redact_command_line(struct buffer *out, const char *arguments, size_t length,
                         struct redaction redaction)
{
    const char *before = "";
    for (const char *argument = arguments; argument < arguments + length;
         before = argument, argument += strlen(argument) + 1) {
        if (argument != arguments)
            buffer_char(out, ' ');
        size_t named = redact_title_length(argument);
        if (!redaction.keeps_all && argument != arguments) {
            append_argument(out, argument, before, redaction.process);
        } else if (redaction.keeps_all || !argument[named] || exists(argument, redaction.process)) {
            buffer_text(out, argument);
        } else {
            buffer_format(out, "%.*s %s", (int)named, argument, mark);
        }
    }
}
