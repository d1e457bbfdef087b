/* The terminal, through ncurses. It is put back as it was on every exit, a crash included. */
#pragma once

#include "views/top/canvas.h"

/* Whether a full-screen program can run here. */
bool screen_is_possible(void);

/* False if the terminal is of an unknown kind. Sets `is_ascii` if it cannot show Unicode. */
bool screen_open(bool *is_ascii);
void screen_close(void);

/*
 * After Ctrl-Z, stops the program and gives true once it goes on. The next show resumes the screen.
 */
bool screen_suspend_if_asked(void);

void screen_size(int *width, int *height);
void screen_show(const struct canvas *canvas);

enum {
    NO_KEY = 0,
    REDRAW_KEY = 0x0c, /* also after a change of size */
};

/* Never waits. A character, or one of enum top_key. */
uint32_t screen_key(void);
