#include "cli/top/screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <termios.h>
#include <unistd.h>

#include "base/platform.h"
#include "cli/environment.h"
#include "views/top/state.h"

static SCREEN *terminal;
static attr_t attributes[STYLE_COUNT];
static struct canvas shown;
static volatile sig_atomic_t wants_suspend;

/* For a signal handler, which cannot call ncurses. */
static struct termios first_modes;
static char farewell[256];

static const int fatal_signals[] = {SIGQUIT, SIGILL,  SIGABRT, SIGBUS,  SIGFPE, SIGSEGV,
                                    SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGSYS};

static void restore_and_die(int number)
{
    if (write(STDOUT_FILENO, farewell, strlen(farewell)) >= 0)
        tcsetattr(STDIN_FILENO, TCSANOW, &first_modes);
    raise(number);
}

static void note_suspend(int number)
{
    (void)number;
    wants_suspend = true;
}

/*
 * ncurses leaves the signal alone only if it is caught before newterm(). Otherwise it ignores it
 * while it draws, and its own handler takes the terminal back before a signal to quit can be seen.
 */
static void catch_suspend(void)
{
    struct sigaction before;
    if (sigaction(SIGTSTP, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(SIGTSTP, &(struct sigaction){.sa_handler = note_suspend}, NULL);
}

bool screen_suspend_if_asked(void)
{
    if (!wants_suspend)
        return false;
    wants_suspend = false;
    endwin();
    signal(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    catch_suspend();
    /* A change of size meanwhile was told to the shell, not to us. */
    raise(SIGWINCH);
    return true;
}

static void prepare_for_crashes(void)
{
    static const char *const names[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *sequence = tigetstr(names[i]);
        if (sequence && strlen(farewell) + strlen(sequence) < sizeof farewell)
            memcpy(strchr(farewell, '\0'), sequence, strlen(sequence) + 1);
    }
    struct sigaction action = {.sa_handler = restore_and_die,
                               .sa_flags = (int)(SA_RESETHAND | SA_NODEFER)};
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], &action, NULL);
}

static void choose_attributes(void)
{
    static const struct {
        short colour; /* -1 for the terminal's own */
        attr_t with_colour, without;
    } looks[STYLE_COUNT] = {
        [STYLE_PLAIN] = {-1, A_NORMAL, A_NORMAL},
        [STYLE_DIM] = {-1, A_DIM, A_DIM},
        [STYLE_BOLD] = {-1, A_BOLD, A_BOLD},
        [STYLE_HEADING] = {COLOR_CYAN, A_BOLD, A_BOLD},
        [STYLE_ACCENT] = {COLOR_CYAN, A_NORMAL, A_NORMAL},
        [STYLE_SECOND_ACCENT] = {COLOR_MAGENTA, A_NORMAL, A_NORMAL},
        [STYLE_GOOD] = {COLOR_GREEN, A_NORMAL, A_NORMAL},
        [STYLE_WARNING] = {COLOR_YELLOW, A_NORMAL, A_BOLD},
        [STYLE_BAD] = {COLOR_RED, A_BOLD, A_BOLD},
        [STYLE_BAND] = {COLOR_CYAN, A_REVERSE, A_REVERSE},
        [STYLE_SELECTED] = {-1, A_REVERSE, A_REVERSE | A_BOLD},
    };
    bool has_colour = !environment_or("NO_COLOR", NULL) && has_colors() && start_color() == OK &&
                      use_default_colors() == OK;
    for (int style = 0; style < STYLE_COUNT; style++) {
        attributes[style] = has_colour ? looks[style].with_colour : looks[style].without;
        if (has_colour && looks[style].colour >= 0 &&
            init_pair((short)style, looks[style].colour, -1) == OK)
            attributes[style] |= (attr_t)COLOR_PAIR(style);
    }
}

/* Only the character type is set, so numbers stay as they are. */
static bool use_utf8(void)
{
    const char *wanted =
        environment_or("LC_ALL", environment_or("LC_CTYPE", environment_or("LANG", "")));
    /* Over ssh and in containers, the user's locale is often not installed. */
    if (!setlocale(LC_CTYPE, "") && (strcasestr(wanted, "utf-8") || strcasestr(wanted, "utf8")))
        setlocale(LC_CTYPE, platform_utf8_locale);
    return strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

bool screen_is_possible(void)
{
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
           strcmp(environment_or("TERM", "dumb"), "dumb") != 0;
}

bool screen_open(bool *is_ascii)
{
    /* The console's font has no thin blocks. */
    *is_ascii |= !use_utf8() || strcmp(environment_or("TERM", ""), "linux") == 0;
    tcgetattr(STDIN_FILENO, &first_modes);
    /* They would fix the size for good. */
    unsetenv("LINES");
    unsetenv("COLUMNS");
    catch_suspend();
    terminal = newterm(NULL, stdout, stdin);
    if (!terminal) {
        signal(SIGTSTP, SIG_DFL);
        return false;
    }
    prepare_for_crashes();
    /* Until it has been left once, ncurses flushes at every move of the cursor. */
    endwin();
    refresh();
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    leaveok(stdscr, true);
    idcok(stdscr, false);
    set_escdelay(25);
    typeahead(-1);
    curs_set(0);
    choose_attributes();
    return true;
}

void screen_close(void)
{
    if (!terminal)
        return;
    /* In the background, touching the terminal would stop us. */
    if (!isendwin())
        endwin();
    signal(SIGTSTP, SIG_DFL);
    delscreen(terminal);
    terminal = NULL;
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        signal(fatal_signals[i], SIG_DFL);
    ARRAY_FREE(&shown.cells);
}

void screen_size(int *width, int *height)
{
    *width = getmaxx(stdscr);
    *height = getmaxy(stdscr);
}

static void show_cells(const struct cell *row, int y, int first, int end)
{
    for (int x = first; x < end;) {
        wchar_t run[CANVAS_LIMIT];
        int length = 0;
        uint32_t style = row[x].style;
        move(y, x);
        for (; x < end && (row[x].style == style || row[x].character == SECOND_HALF); x++)
            if (row[x].character != SECOND_HALF)
                run[length++] = (wchar_t)row[x].character;
        attrset((int)attributes[style]);
        addnwstr(run, length);
    }
}

static bool is_same(struct cell a, struct cell b)
{
    return a.character == b.character && a.style == b.style;
}

void screen_show(const struct canvas *canvas)
{
    if (shown.width != canvas->width || shown.height != canvas->height) {
        canvas_reset(&shown, canvas->width, canvas->height);
        erase();
    }
    /* ncurses would find what changed too, but at many times the cost. */
    for (int y = 0; y < shown.height; y++) {
        const struct cell *row = &canvas->cells.items[(size_t)y * (size_t)shown.width];
        struct cell *old = &shown.cells.items[(size_t)y * (size_t)shown.width];
        int first = 0;
        int end = shown.width;
        while (first < end && is_same(row[first], old[first]))
            first++;
        while (end > first && is_same(row[end - 1], old[end - 1]))
            end--;
        if (first < end)
            show_cells(row, y, first - (row[first].character == SECOND_HALF), end);
        memcpy(old, row, (size_t)shown.width * sizeof *row);
    }
    refresh();
}

uint32_t screen_key(void)
{
    static const struct {
        wint_t theirs;
        uint32_t ours;
    } keys[] = {
        {KEY_UP, PRESS_UP},         {KEY_DOWN, PRESS_DOWN},
        {KEY_LEFT, PRESS_LEFT},     {KEY_RIGHT, PRESS_RIGHT},
        {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_HOME, PRESS_HOME},     {KEY_END, PRESS_END},
        {KEY_BTAB, PRESS_BACK_TAB}, {KEY_BACKSPACE, PRESS_BACKSPACE},
        {KEY_ENTER, '\n'},          {KEY_F(1), '?'},
    };
    wint_t key;
    int kind = get_wch(&key);
    if (kind == ERR)
        return NO_KEY;
    for (size_t i = 0; i < COUNT_OF(keys) && kind == KEY_CODE_YES; i++)
        if (keys[i].theirs == key)
            return keys[i].ours;
    /* A sequence that terminfo does not know starts as Esc does, and must not quit. */
    wint_t next;
    if (kind == OK && key == PRESS_ESCAPE && get_wch(&next) == OK) {
        if (next != '[' && next != 'O') {
            unget_wch((wchar_t)next);
            return PRESS_ESCAPE;
        }
        flushinp();
        return REDRAW_KEY;
    }
    if (kind == KEY_CODE_YES || key == REDRAW_KEY || key == NO_KEY) {
        shown.width = 0;
        clearok(curscr, true);
        return REDRAW_KEY;
    }
    return key == 0x7f || key == '\b' ? PRESS_BACKSPACE : key == '\r' ? '\n' : (uint32_t)key;
}
