/* What each key does. */

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/translate.h"
#include "views/top/state.h"

/* Which processes are shown, and in what order. */

struct ranked {
    const struct process_row *row;
    double number; /* rising */
    const char *name;
    int direction;
    bool is_pinned;
};

const struct live_gpu *top_shown_gpu(const struct top_state *state, const struct live_state *live)
{
    ARRAY_EACH (gpu, &live->gpus)
        if ((*gpu)->row.index == state->gpu || live->gpus.count == 1)
            return *gpu;
    return NULL;
}

static bool matches(const struct process_row *row, const char *filter)
{
    char pid[16];
    snprintf(pid, sizeof pid, "%d", row->pid);
    return strcasestr(row->name, filter) || strcasestr(row->user, filter) || strstr(pid, filter) ||
           strstr(row->container, filter);
}

static bool has_hung(const struct live_state *live, int pid)
{
    ARRAY_EACH (gpu, &live->gpus) {
        const struct why *why = &(*gpu)->why;
        if (why->is_hung && why->finding.chain_length > 0 && why->finding.chain->who.pid == pid)
            return true;
    }
    return false;
}

/* Until the user picks an order, a short table must not hide the process that hangs. */
static struct ranked rank(const struct top_state *state, const struct live_state *live,
                          const struct process_row *row)
{
    const double numbers[ORDER_COUNT] = {
        [BY_MEMORY] = -(row->vram_mib.number + row->gtt_mib.number) - (row->gpu_index >= 0),
        [BY_LOAD] = -row->util_pct.number - is_present(row->util_pct),
        [BY_CPU] = -row->cpu_pct.number,
        [BY_PID] = row->pid,
    };
    return (struct ranked){row, numbers[state->order], state->order == BY_NAME ? row->name : "",
                           state->is_reversed ? -1 : 1,
                           state->order == BY_MEMORY && !state->is_reversed &&
                               has_hung(live, row->pid)};
}

static int compare_ranks(const void *left, const void *right)
{
    const struct ranked *a = left;
    const struct ranked *b = right;
    if (a->is_pinned != b->is_pinned)
        return a->is_pinned ? -1 : 1;
    int order =
        a->number != b->number ? COMPARE(a->number, b->number) : strcasecmp(a->name, b->name);
    return a->direction * (order ? order : COMPARE(a->row, b->row));
}

process_listing top_list_processes(const struct top_state *state, const struct live_state *live)
{
    const struct live_gpu *gpu = top_shown_gpu(state, live);
    ARRAY(struct ranked) ranks = {0};
    ARRAY_EACH (row, &live->processes)
        if ((!gpu || row->gpu_index < 0 || row->gpu_index == gpu->row.index) &&
            (!state->filter[0] || matches(row, state->filter)))
            (void)ARRAY_ADD(&ranks, rank(state, live, row));
    ARRAY_SORT(&ranks, compare_ranks);
    process_listing listing = {0};
    ARRAY_EACH (ranked, &ranks)
        (void)ARRAY_ADD(&listing, ranked->row);
    ARRAY_FREE(&ranks);
    return listing;
}

int top_selected_row(const struct top_state *state, const process_listing *listing)
{
    ARRAY_EACH (row, listing)
        if ((*row)->pid == state->selected_pid && (*row)->gpu_index == state->selected_gpu)
            return (int)(row - listing->items);
    return -1;
}

enum {
    PAGE_ROWS = 10
};

static void type(struct top_state *state, uint32_t key)
{
    size_t length = strlen(state->filter);
    struct buffer added = {0};
    if (key == PRESS_ESCAPE)
        state->filter[0] = '\0';
    if (key == PRESS_ESCAPE || key == '\n')
        state->is_typing = false;
    if (key == PRESS_BACKSPACE && length > 0) {
        while (--length > 0 && (state->filter[length] & 0xc0) == 0x80)
            continue;
        state->filter[length] = '\0';
    } else if (key < PRESS_UP && text_is_printable(key)) {
        text_append_character(&added, key);
        if (length + added.length < sizeof state->filter)
            text_copy(state->filter + length, sizeof state->filter - length, buffer_string(&added));
    }
    buffer_free(&added);
}

static void move(struct top_state *state, const struct live_state *live, int rows)
{
    if (state->page != PAGE_MAIN || state->shows_help) {
        state->scroll = MAX(state->scroll + rows, 0);
        return;
    }
    process_listing listing = top_list_processes(state, live);
    int row = CLAMP(top_selected_row(state, &listing) + rows, 0, (int)listing.count - 1);
    if (listing.count > 0) {
        state->selected_pid = listing.items[row]->pid;
        state->selected_gpu = listing.items[row]->gpu_index;
    }
    ARRAY_FREE(&listing);
}

static void turn_to(struct top_state *state, enum page page)
{
    state->page = state->page == page ? PAGE_MAIN : page;
    state->scroll = 0;
}

static void pick_gpu(struct top_state *state, int index)
{
    state->gpu = index;
    if (state->page != PAGE_DETAILS || index == ALL_GPUS)
        turn_to(state, PAGE_MAIN);
}

/* The overview comes before the first. */
static void step_gpu(struct top_state *state, const struct live_state *live, int step)
{
    int places = (int)live->gpus.count + 1;
    int place = 0;
    ARRAY_EACH (gpu, &live->gpus)
        place = (*gpu)->row.index == state->gpu ? (int)(gpu - live->gpus.items) + 1 : place;
    place = (place + step + places) % places;
    pick_gpu(state, place ? live->gpus.items[place - 1]->row.index : ALL_GPUS);
}

/* Far enough into it for the charts to show it. */
static int64_t landing_in(const struct finding *episode)
{
    return episode->end_ns - MAX(episode->end_ns - episode->start_ns - 3 * NS_PER_S, 0);
}

static void jump(struct top_state *state, const struct live_state *live, bool is_forward)
{
    struct playback *playback = &state->playback;
    const struct finding *found = NULL;
    ARRAY_EACH (episode, &playback->explanation->episodes)
        if (is_forward ? !found && landing_in(episode) > playback->position_ns
                       : landing_in(episode) < playback->position_ns)
            found = episode;
    if (!found) {
        TEXT_COPY(state->message,
                  is_forward ? _("There is no later stall.") : _("There is no earlier stall."));
        return;
    }
    playback->position_ns = landing_in(found);
    playback->is_paused = true;
    if (state->gpu != ALL_GPUS && found->gpu >= 0 && live->gpus.count > 1)
        state->gpu = found->gpu;
}

static bool steer_playback(struct top_state *state, const struct live_state *live, uint32_t key)
{
    struct playback *playback = &state->playback;
    const struct explanation *whole = playback->explanation;
    if (key == ' ') {
        playback->is_paused = !playback->is_paused;
        if (!playback->is_paused && playback->position_ns >= whole->end_ns)
            playback->position_ns = whole->start_ns;
    } else if (key == PRESS_LEFT || key == PRESS_RIGHT) {
        playback->position_ns += (key == PRESS_LEFT ? -5 : 5) * NS_PER_S;
    } else if (key == '<' || key == '>') {
        playback->position_ns += (key == '<' ? -60 : 60) * NS_PER_S;
    } else if (key == PRESS_HOME || key == PRESS_END) {
        playback->position_ns = key == PRESS_HOME ? whole->start_ns : whole->end_ns;
    } else if (key == '+' || key == '=' || key == '-') {
        playback->speed = CLAMP(playback->speed * (key == '-' ? 0.5 : 2), 0.25, 1024);
    } else if (key == 'n' || key == 'N' || key == 'p') {
        jump(state, live, key == 'n');
    } else {
        return false;
    }
    playback->position_ns = MAX(MIN(playback->position_ns, whole->end_ns), whole->start_ns);
    return true;
}

static void choose_view(struct top_state *state, const struct live_state *live, uint32_t key)
{
    switch (key) {
    case 'o':
        pick_gpu(state, ALL_GPUS);
        break;
    case '\t':
    case PRESS_RIGHT:
    case PRESS_BACK_TAB:
    case PRESS_LEFT:
        step_gpu(state, live, key == '\t' || key == PRESS_RIGHT ? 1 : -1);
        break;
    case 'd':
    case 'k':
        turn_to(state, key == 'd' ? PAGE_DETAILS : PAGE_PROBES);
        break;
    case '\n':
    case 't':
        if (state->page == PAGE_MAIN)
            move(state, live, 0);
        turn_to(state, state->page == PAGE_MAIN && state->selected_pid ? PAGE_THREADS : PAGE_MAIN);
        break;
    case PRESS_BACKSPACE:
        turn_to(state, PAGE_MAIN);
        break;
    case 's':
        state->order = (state->order + 1) % ORDER_COUNT;
        break;
    case 'r':
        state->is_reversed = !state->is_reversed;
        break;
    case '/':
        state->is_typing = true;
        turn_to(state, PAGE_MAIN);
        break;
    default:
        ARRAY_EACH (gpu, &live->gpus)
            if (key >= '0' && key <= '9' && (*gpu)->row.index == (int)(key - '0'))
                pick_gpu(state, (*gpu)->row.index);
    }
}

enum top_action top_press(struct top_state *state, const struct live_state *live, uint32_t key)
{
    state->message[0] = '\0';
    if (state->is_typing) {
        type(state, key);
    } else if (key == 'q' || key == 'Q' || (key == PRESS_ESCAPE && !state->shows_help)) {
        return ACTION_QUIT;
    } else if (key == PRESS_UP || key == PRESS_DOWN) {
        move(state, live, key == PRESS_UP ? -1 : 1);
    } else if (key == PRESS_PAGE_UP || key == PRESS_PAGE_DOWN) {
        move(state, live, key == PRESS_PAGE_UP ? -PAGE_ROWS : PAGE_ROWS);
    } else if (key == '?' || key == 'h' || state->shows_help) {
        state->shows_help = !state->shows_help;
        state->scroll = 0;
    } else if (key == 'w' && !state->playback.explanation) {
        return ACTION_SAVE;
    } else if (!state->playback.explanation || !steer_playback(state, live, key)) {
        choose_view(state, live, key);
    }
    return ACTION_NONE;
}
