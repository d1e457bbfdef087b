#include "views/top/canvas.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "views/terminal.h"

struct area canvas_reset(struct canvas *canvas, int width, int height)
{
    canvas->width = CLAMP(width, 0, CANVAS_LIMIT);
    canvas->height = CLAMP(height, 0, CANVAS_LIMIT);
    size_t count = (size_t)canvas->width * (size_t)canvas->height;
    if (!ARRAY_RESERVE(&canvas->cells, count + 1))
        count = (size_t)(canvas->width = canvas->height = 0);
    canvas->cells.count = count;
    ARRAY_EACH (cell, &canvas->cells)
        *cell = (struct cell){' ', STYLE_PLAIN};
    return (struct area){canvas, 0, 0, canvas->width, canvas->height};
}

struct area area_take_top(struct area *area, int rows)
{
    struct area piece = *area;
    piece.height = CLAMP(rows, 0, area->height);
    area->y += piece.height;
    area->height -= piece.height;
    return piece;
}

struct area area_take_bottom(struct area *area, int rows)
{
    struct area piece = *area;
    *area = area_take_top(&piece, area->height - MAX(rows, 0));
    return piece;
}

struct area area_take_left(struct area *area, int columns)
{
    struct area piece = *area;
    piece.width = CLAMP(columns, 0, area->width);
    area->x += piece.width;
    area->width -= piece.width;
    return piece;
}

struct area area_take_right(struct area *area, int columns)
{
    struct area piece = *area;
    *area = area_take_left(&piece, area->width - MAX(columns, 0));
    return piece;
}

static uint32_t nearest_ascii(uint32_t character)
{
    static const char latin[] = "AAAAAA?CEEEEIIIIDNOOOOOxOUUUUY??aaaaaa?ceeeeiiiidnooooo/ouuuuy?y";
    static const uint_least32_t ours[] = U"▁▂▃▄▅▆▇█━─╸·…→←↑↓▌▾▴▶‖●▒░";
    static const char theirs[] = "..::::##|-|.~><^v|v^>=ox-";
    if (character >= 0xc0 && character <= 0xff)
        return (uint32_t)latin[character - 0xc0];
    for (size_t i = 0; ours[i]; i++)
        if (ours[i] == character)
            return (uint32_t)theirs[i];
    return '?';
}

static int width_of(const struct canvas *canvas, uint32_t character)
{
    bool is_our_own = character >= U'─' && character <= U'▟';
    return character < 0x80 || canvas->is_ascii || is_our_own ? 1
                                                              : terminal_character_width(character);
}

int area_put(struct area area, int x, int y, uint32_t character, enum style style)
{
    struct canvas *canvas = area.canvas;
    int width = width_of(canvas, character);
    if (width == 0 || x < 0 || y < 0 || x + width > area.width || y >= area.height)
        return width;
    if ((character < ' ' || character > '~') && !text_is_printable(character))
        character = '?';
    if (canvas->is_ascii && character >= 0x80)
        character = nearest_ascii(character);

    struct cell *cell = &canvas->cells.items[(area.y + y) * canvas->width + area.x + x];
    /* Half of a wide character cannot stay. */
    if (cell->character == SECOND_HALF)
        cell[-1].character = ' ';
    if (area.x + x + width < canvas->width && cell[width].character == SECOND_HALF)
        cell[width].character = ' ';
    cell[0] = (struct cell){character, style};
    if (width == 2)
        cell[1] = (struct cell){SECOND_HALF, style};
    return width;
}

void area_fill(struct area area, uint32_t character, enum style style)
{
    for (int y = 0; y < area.height; y++)
        for (int x = 0; x < area.width; x++)
            area_put(area, x, y, character, style);
}

int canvas_text_width(const struct canvas *canvas, const char *text)
{
    int width = 0;
    while (*text)
        width += width_of(canvas, text_next_character(&text));
    return width;
}

void area_write(struct area *area, enum style style, const char *text)
{
    int x = 0;
    if (area->height == 0)
        return;
    while (*text && x < area->width)
        x += area_put(*area, x, 0, text_next_character(&text), style);
    if ((x > area->width || text[strspn(text, " ")]) && area->width > 1)
        area_put(*area, area->width - 1, 0, U'…', style);
    area_take_left(area, x);
}

void area_write_right(struct area *area, enum style style, const char *text)
{
    struct area place = area_take_right(area, canvas_text_width(area->canvas, text));
    area_write(&place, style, text);
}

void area_format(struct area *area, enum style style, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    area_write(area, style, text);
}

void area_paragraph(struct area area, enum style style, const char *text)
{
    struct area row = area_take_top(&area, 1);
    while (*text && area.height > 0) {
        char word[256];
        size_t length = strcspn(text, " ");
        text_copy_span(word, sizeof word, text, length);
        if (canvas_text_width(area.canvas, word) > row.width && row.width < area.width) {
            row = area_take_top(&area, 1);
            continue;
        }
        area_write(&row, style, word);
        area_take_left(&row, 1);
        text += length + (text[length] == ' ');
    }
    area_write(&row, style, text);
}

int area_paragraph_rows(const struct canvas *canvas, int width, const char *text)
{
    int rows = 1;
    for (int used = 0; *text;) {
        char word[256];
        size_t length = strcspn(text, " ");
        text_copy_span(word, sizeof word, text, length);
        bool wraps = used > 0 && used + canvas_text_width(canvas, word) > width;
        rows += wraps;
        used = (wraps ? 0 : used) + canvas_text_width(canvas, word) + 1;
        text += length + (text[length] == ' ');
    }
    return rows;
}

enum style style_of_tone(enum tone tone, enum style plain)
{
    const enum style styles[] = {plain, STYLE_DIM, STYLE_GOOD, STYLE_WARNING, STYLE_BAD};
    return styles[tone];
}
