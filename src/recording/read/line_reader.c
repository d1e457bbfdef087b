#include "recording/read/line_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/array.h"
#include "base/text.h"
#include "base/translate.h"

enum {
    READ_SIZE = 128 << 10
};

/* Gives 0 at the end, and after a failure, which it notes. */
static size_t read_bytes(struct line_reader *reader, char *bytes, size_t wanted, int64_t offset)
{
    int status = Z_OK;
    if (!reader->gzip) {
        ssize_t length = pread(reader->fd, bytes, wanted, offset);
        reader->failure = length < 0 ? errno : reader->failure;
        return (size_t)MAX(length, 0);
    }
    int length = gzseek(reader->gzip, offset, SEEK_SET) < 0
                     ? 0
                     : gzread(reader->gzip, bytes, (unsigned)MIN(wanted, INT_MAX));
    gzerror(reader->gzip, &status);
    reader->was_cut |= status == Z_BUF_ERROR;
    if (status != Z_OK && status != Z_BUF_ERROR)
        reader->failure = status == Z_ERRNO ? errno : EBADMSG;
    return (size_t)MAX(length, 0);
}

static size_t read_at(struct line_reader *reader, char *bytes, size_t wanted, int64_t offset)
{
    size_t length = read_bytes(reader, bytes, wanted, offset);
    for (size_t i = 0; reader->has_bare_returns && i < length; i++)
        bytes[i] = (char)(bytes[i] == '\r' ? '\n' : bytes[i]);
    return length;
}

static bool check_start(struct line_reader *reader, struct error *error)
{
    char start[4096] = "";
    read_at(reader, start, sizeof start - 1, 0);
    if (text_starts_with(start, "\x1f\x8b")) {
        if (!(reader->gzip = gzdopen(reader->fd, "r")))
            return error_out_of_memory(error);
        gzbuffer(reader->gzip, READ_SIZE / 8);
        reader->size = INT64_MAX;
        memset(start, 0, sizeof start);
        read_at(reader, start, sizeof start - 1, 0);
    }
    if (!line_reader_check(reader, error))
        return false;
    if (text_starts_with(start, "\xff\xfe") || text_starts_with(start, "\xfe\xff"))
        return error_set(error, "%s is UTF-16; save it as UTF-8", reader->path);
    reader->end_offset = (int64_t)text_mark_length(start);
    const char *line_end = start + strcspn(start, "\r\n");
    reader->has_bare_returns = *line_end == '\r' && !strchr("\n", line_end[strspn(line_end, "\r")]);
    return true;
}

static void close_file(struct line_reader *reader)
{
    if (reader->gzip)
        gzclose(reader->gzip);
    else
        close(reader->fd);
    reader->gzip = NULL;
}

bool line_reader_open(struct line_reader *reader, const char *path, size_t line_limit,
                      struct error *error)
{
    *reader = (struct line_reader){.line_limit = line_limit};
    TEXT_COPY(reader->path, path);
    struct stat status;
    reader->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (reader->fd < 0)
        return error_system(error, errno, "cannot read %s", path);
    bool is_plain = fstat(reader->fd, &status) == 0 && S_ISREG(status.st_mode);
    reader->size = reader->file_size = is_plain ? status.st_size : 0;
    if (!is_plain) {
        error_set(error, "%s is not a plain file", path);
    } else if (check_start(reader, error)) {
        if (array_reserve(&reader->buffer, &reader->capacity, READ_SIZE, 1))
            return true;
        error_out_of_memory(error);
    }
    close_file(reader);
    return false;
}

void line_reader_close(struct line_reader *reader)
{
    if (reader->buffer)
        close_file(reader);
    free(reader->buffer);
    reader->buffer = NULL;
}

/* Keeps what is unread, and a spare byte for a terminator. False at the end. */
static bool read_more(struct line_reader *reader)
{
    reader->end -= reader->start;
    memmove(reader->buffer, reader->buffer + reader->start, reader->end);
    reader->start = 0;
    if (!array_reserve(&reader->buffer, &reader->capacity, reader->end + READ_SIZE / 2, 1)) {
        reader->failure = ENOMEM;
        return false;
    }
    int64_t wanted =
        MIN((int64_t)(reader->capacity - reader->end - 1), reader->size - reader->end_offset);
    size_t length =
        read_at(reader, reader->buffer + reader->end, (size_t)MAX(wanted, 0), reader->end_offset);
    reader->end += length;
    reader->end_offset += (int64_t)length;
    return length > 0;
}

bool line_reader_fill(struct line_reader *reader, size_t wanted)
{
    while (reader->end - reader->start < wanted)
        if (!read_more(reader))
            return false;
    return true;
}

/* A hole holds no line end, and may be terabytes long. */
static void skip_hole(struct line_reader *reader)
{
    off_t data = lseek(reader->fd, reader->end_offset, SEEK_DATA);
    if (data >= 0 || errno == ENXIO)
        reader->end_offset = data >= 0 ? MIN(data, reader->size) : reader->size;
}

/* A line that is too long is let go of piece by piece, and its length is then SIZE_MAX. */
static char *take_line(struct line_reader *reader, size_t *length)
{
    bool is_too_long = false;
    char *end;
    while (!(end = memchr(reader->buffer + reader->start, '\n', reader->end - reader->start))) {
        if (reader->end - reader->start > reader->line_limit) {
            is_too_long = true;
            reader->start = reader->end;
            if (!reader->gzip)
                skip_hole(reader);
        }
        if (!read_more(reader))
            break;
    }
    char *line = reader->buffer + reader->start;
    if (!end && reader->start == reader->end && !is_too_long)
        return NULL;
    *length = end ? (size_t)(end - line) : reader->end - reader->start;
    reader->start += *length + (end != NULL);
    reader->line_number++;
    is_too_long |= *length > reader->line_limit;
    reader->is_unfinished = !end && !is_too_long;
    if (is_too_long)
        *length = SIZE_MAX;
    return line;
}

char *line_reader_next(struct line_reader *reader)
{
    size_t length;
    for (char *line; (line = take_line(reader, &length));) {
        if (length == SIZE_MAX) {
            line_reader_skip(reader, N_("it is too long"));
            continue;
        }
        while (length > 0 && line[length - 1] == '\r')
            length--;
        /* Before the store, since a wide load waits for a narrow store that it overlaps. */
        bool is_text = !memchr(line, '\0', length);
        line[length] = '\0';
        reader->line_length = length;
        if (!is_text)
            line_reader_skip(reader, N_("it is not text"));
        else if (length > 0)
            return line;
    }
    return NULL;
}

void line_reader_peek(struct line_reader *reader, char *bytes, size_t size)
{
    read_at(reader, bytes, size, line_reader_mark(reader).offset);
}

void line_reader_skip(struct line_reader *reader, const char *reason)
{
    reader->was_cut |= reader->is_unfinished;
    if (reader->is_unfinished || reader->damage.count++ > 0)
        return;
    reader->damage.first_line = reader->line_number;
    reader->damage.first_reason = reason;
}

bool line_reader_tell_damage(const struct line_reader *reader, struct error *notice)
{
    const struct damage *damage = &reader->damage;
    if (damage->count > 0)
        error_set(notice, "%s: damaged lines skipped: %llu; line %llu is the first, because %s",
                  reader->path, damage->count, damage->first_line, translate(damage->first_reason));
    return damage->count > 0;
}

bool line_reader_check(const struct line_reader *reader, struct error *error)
{
    if (reader->failure == EBADMSG)
        return error_set(error, "%s is damaged: gzip cannot unpack it", reader->path);
    return !reader->failure || error_system(error, reader->failure, "cannot read %s", reader->path);
}

int64_t line_reader_position(const struct line_reader *reader)
{
    return reader->gzip ? gzoffset(reader->gzip) : MIN(reader->end_offset, reader->file_size);
}

struct line_mark line_reader_mark(const struct line_reader *reader)
{
    return (struct line_mark){reader->end_offset - (int64_t)(reader->end - reader->start),
                              reader->line_number, reader->damage};
}

void line_reader_return(struct line_reader *reader, struct line_mark mark)
{
    reader->start = reader->end = 0;
    reader->end_offset = mark.offset;
    reader->line_number = mark.line_number;
    reader->damage = mark.damage;
}
