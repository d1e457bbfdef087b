#include "base/tcp_table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/scan.h"

enum {
    LISTENING = 0x0a,
    WORD_DIGITS = 8,
};

struct in6_addr tcp_map_ipv4(struct in_addr address)
{
    struct in6_addr mapped = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(mapped.s6_addr + 12, &address, sizeof address);
    return mapped;
}

/* The address is printed as one or four words of this machine's byte order. */
static bool scan_end(const char **cursor, struct tcp_end *end)
{
    const char *at = *cursor + strspn(*cursor, " ");
    size_t digits = strspn(at, "0123456789ABCDEF"), count = digits / WORD_DIGITS;
    uint32_t words[4];
    if (at[digits] != ':' || (count != 1 && count != 4))
        return false;
    for (size_t i = 0; i < count; i++) {
        char word[WORD_DIGITS + 1] = "";
        memcpy(word, at + i * WORD_DIGITS, WORD_DIGITS);
        words[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    if (count == 1)
        end->address = tcp_map_ipv4((struct in_addr){words[0]});
    else
        memcpy(&end->address, words, sizeof words);
    char *rest;
    end->port = (unsigned)strtoul(at + digits + 1, &rest, 16);
    *cursor = rest;
    return true;
}

static bool parse_socket(const char *line, struct tcp_socket *socket)
{
    uint64_t owner;
    if (!scan_skip_words(&line, 1) || !scan_end(&line, &socket->local) ||
        !scan_end(&line, &socket->remote))
        return false;
    socket->is_listening = strtoul(line, NULL, 16) == LISTENING;
    if (!scan_skip_words(&line, 4) || !scan_unsigned(&line, &owner))
        return false;
    socket->owner = (uid_t)owner;
    return scan_skip_words(&line, 1) && scan_unsigned(&line, &socket->inode);
}

static void visit_list(const char *path, tcp_visitor *visit, void *context)
{
    char line[512];
    struct tcp_socket socket;
    FILE *list = fopen(path, "re");
    if (!list)
        return;
    while (fgets(line, sizeof line, list))
        if (parse_socket(line, &socket) && !visit(&socket, context))
            break;
    fclose(list);
}

void tcp_table_visit(const char *process, tcp_visitor *visit, void *context)
{
    char path[PATH_MAX];
    visit_list(path_format(path, "%s/net/tcp", process), visit, context);
    visit_list(path_format(path, "%s/net/tcp6", process), visit, context);
}
