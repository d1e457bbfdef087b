/* Lines of a file, plain or gzipped, as far as it reached when it was opened. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Lines that were skipped. */
struct damage {
    unsigned long long count;
    unsigned long long first_line;
    const char *first_reason; /* marked with N_ */
};

/* Zeroed is closed. */
struct line_reader {
    char path[PATH_MAX];
    int fd;
    struct gzFile_s *gzip; /* NULL for a plain file */
    int64_t size;          /* of its text, which for a gzipped one is not known: INT64_MAX */
    int64_t file_size;
    size_t line_limit;
    bool has_bare_returns; /* at the ends of its lines, as Excel's "CSV (Macintosh)" does */
    char *buffer;
    size_t capacity, start, end;
    int64_t end_offset; /* in the file, of buffer[end] */
    int failure;        /* the errno of a read that failed */

    unsigned long long line_number;
    size_t line_length; /* of the line just given */
    bool is_unfinished; /* the line just given has no end: the file may still be growing */
    bool was_cut;       /* in the middle of a line, or of its compressed data */
    struct damage damage;
};

struct line_mark {
    int64_t offset;
    unsigned long long line_number;
    struct damage damage;
};

bool line_reader_open(struct line_reader *reader, const char *path, size_t line_limit,
                      struct error *error);
void line_reader_close(struct line_reader *reader);

/*
 * The next line that is not empty, without its end, for the caller to change until the next call;
 * or NULL. One that is too long or holds a NUL byte is skipped as damaged.
 */
char *line_reader_next(struct line_reader *reader);

/*
 * For what is not in lines: has at least so many bytes ready between `start` and `end`, which the
 * caller takes by moving the first. False if the file has fewer.
 */
bool line_reader_fill(struct line_reader *reader, size_t wanted);

/* Copies the next bytes, as many as there are, without taking them. */
void line_reader_peek(struct line_reader *reader, char *bytes, size_t size);

/* Counts the line just given as damaged, unless it is only unfinished. */
void line_reader_skip(struct line_reader *reader, const char *reason);

/* Gives false if no line was skipped. */
bool line_reader_tell_damage(const struct line_reader *reader, struct error *notice);

/* False after a read failed. */
bool line_reader_check(const struct line_reader *reader, struct error *error);

/* The bytes of the file that have been read. */
int64_t line_reader_position(const struct line_reader *reader);

struct line_mark line_reader_mark(const struct line_reader *reader);
void line_reader_return(struct line_reader *reader, struct line_mark mark);
