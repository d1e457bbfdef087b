/* A screen as cells, with no terminal behind it. Whatever is drawn outside its area is cut off. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "views/panels/panels.h"

enum style {
    STYLE_PLAIN,
    STYLE_DIM,
    STYLE_BOLD,
    STYLE_HEADING,
    STYLE_ACCENT,
    STYLE_SECOND_ACCENT,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD,
    STYLE_BAND, /* a row that is set off: a table's head, the chosen GPU */
    STYLE_SELECTED,
    STYLE_COUNT,
};

enum {
    CANVAS_LIMIT = 1000, /* columns, and rows */
    SECOND_HALF = 0,     /* what follows a wide character */
};

struct cell {
    uint32_t character;
    uint32_t style;
};

/* Zeroed, with `is_ascii` set. */
struct canvas {
    bool is_ascii;
    int width, height;
    ARRAY(struct cell) cells;
};

/* A part of one. Places in it count from its own corner. */
struct area {
    struct canvas *canvas;
    int x, y, width, height;
};

/* Blanks it, and gives the whole. */
struct area canvas_reset(struct canvas *canvas, int width, int height);

/* These cut a piece off the area, of at most that size, and give the piece. */
struct area area_take_top(struct area *area, int rows);
struct area area_take_bottom(struct area *area, int rows);
struct area area_take_left(struct area *area, int columns);
struct area area_take_right(struct area *area, int columns);

/*
 * What is unprintable becomes "?", and in ASCII mode each character its nearest. Gives its width.
 */
int area_put(struct area area, int x, int y, uint32_t character, enum style style);
void area_fill(struct area area, uint32_t character, enum style style);

/* On the first row. These take the columns that they use off the area, and mark a cut with "…". */
void area_write(struct area *area, enum style style, const char *text);
void area_write_right(struct area *area, enum style style, const char *text);
void area_format(struct area *area, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Over all its rows, broken at spaces. */
void area_paragraph(struct area area, enum style style, const char *text);

/* That it needs, at that width. */
int area_paragraph_rows(const struct canvas *canvas, int width, const char *text);

int canvas_text_width(const struct canvas *canvas, const char *text);
enum style style_of_tone(enum tone tone, enum style plain);
