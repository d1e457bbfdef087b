#include "recording/write/recent_lines.h"

#include "base/clock.h"
#include "recording/paths.h"

/* What one tick gave one file. */
struct piece {
    struct piece *next;
    int64_t monotonic_ns, anchor_ns;
    int file;
    size_t length;
    char lines[];
};

struct recent_lines {
    struct writer *writer;
    struct piece *first, *last;
    size_t bytes;
    int64_t now_ns, anchor_ns;
};

static void keep_lines(void *context, int file, const struct buffer *lines)
{
    struct recent_lines *recent = context;
    struct piece *piece = malloc(sizeof *piece + lines->length);
    if (!piece)
        return;
    *piece = (struct piece){NULL, recent->now_ns, recent->anchor_ns, file, lines->length};
    memcpy(piece->lines, lines->data, lines->length);
    *(recent->last ? &recent->last->next : &recent->first) = piece;
    recent->last = piece;
    recent->bytes += sizeof *piece + piece->length;
}

struct recent_lines *recent_lines_new(const struct run_info *info)
{
    struct recent_lines *recent = calloc(1, sizeof *recent);
    if (recent && !(recent->writer = writer_open_sink(keep_lines, recent, info))) {
        free(recent);
        return NULL;
    }
    return recent;
}

static void drop_first_tick(struct recent_lines *recent)
{
    for (int64_t time_ns = recent->first->monotonic_ns;
         recent->first && recent->first->monotonic_ns == time_ns;) {
        struct piece *piece = recent->first;
        recent->first = piece->next;
        recent->bytes -= sizeof *piece + piece->length;
        free(piece);
    }
    recent->last = recent->first ? recent->last : NULL;
}

void recent_lines_add(struct recent_lines *recent, const struct tick *tick)
{
    struct error ignored;
    /*
     * An exact name is given once, and must not have left the recent lines while rows still need
     * it.
     */
    if (tick->monotonic_ns / (30 * NS_PER_S) != recent->now_ns / (30 * NS_PER_S))
        writer_forget_names(recent->writer);
    recent->now_ns = tick->monotonic_ns;
    recent->anchor_ns = tick->anchor_ns;
    writer_add(recent->writer, tick, &ignored);
    while (
        recent->first && recent->first->monotonic_ns < recent->now_ns &&
        (recent->bytes > RECENT_LINES_BYTES || recent_lines_seconds(recent) > RECENT_LINES_SECONDS))
        drop_first_tick(recent);
}

double recent_lines_seconds(const struct recent_lines *recent)
{
    return recent->first ? (double)(recent->now_ns - recent->first->monotonic_ns) / NS_PER_S : 0;
}

struct run_info recent_lines_info(const struct recent_lines *recent, const struct run_info *info)
{
    struct run_info own = *info;
    if (recent->first) {
        own.start_ns = recent->first->monotonic_ns;
        own.anchor_ns = recent->first->anchor_ns;
    }
    return own;
}

bool recent_lines_copy(const struct recent_lines *recent, struct writer *writer,
                       struct error *error)
{
    for (const struct piece *piece = recent->first; piece; piece = piece->next)
        if (!writer_add_lines(writer, piece->file, piece->monotonic_ns + piece->anchor_ns,
                              piece->lines, piece->length, error))
            return false;
    return true;
}

void recent_lines_free(struct recent_lines *recent)
{
    struct error ignored;
    if (!recent)
        return;
    writer_close(recent->writer, &ignored);
    while (recent->first)
        drop_first_tick(recent);
    free(recent);
}
