/* What the user has chosen to see, and what each key does to it. */
#pragma once

#include "analysis/explanation.h"
#include "analysis/live/live_state.h"

enum page {
    PAGE_MAIN,
    PAGE_DETAILS,
    PAGE_PROBES,
    PAGE_THREADS,
};

enum process_order {
    BY_MEMORY,
    BY_LOAD,
    BY_CPU,
    BY_PID,
    BY_NAME,
    ORDER_COUNT,
};

struct playback {
    const struct explanation *explanation; /* NULL when live */
    int64_t position_ns;
    double speed;
    bool is_paused;
};

enum {
    ALL_GPUS = -1
};

/* Zeroed, with `gpu` set. */
struct top_state {
    enum page page;
    bool shows_help;
    int gpu; /* its index, or ALL_GPUS for the overview */
    enum process_order order;
    bool is_reversed;
    char filter[64];
    bool is_typing;
    int selected_pid, selected_gpu;
    int scroll; /* drawing brings it within bounds */
    struct playback playback;
    char message[256]; /* until the next key */
};

/* Past Unicode. */
enum top_key {
    PRESS_UP = 0x110000,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_BACK_TAB,
    PRESS_BACKSPACE,
    PRESS_ESCAPE = 0x1b,
};

enum top_action {
    ACTION_NONE,
    ACTION_QUIT,
    ACTION_SAVE,
};

enum top_action top_press(struct top_state *state, const struct live_state *live, uint32_t key);

/* NULL for the overview, and where there is no GPU. */
const struct live_gpu *top_shown_gpu(const struct top_state *state, const struct live_state *live);

/* The processes that the table has, in its order, for the caller to free. */
typedef ARRAY(const struct process_row *) process_listing;
process_listing top_list_processes(const struct top_state *state, const struct live_state *live);

/* The selected one's place in that, or -1. */
int top_selected_row(const struct top_state *state, const process_listing *listing);
