#include "cli/top/top_player.h"

#include "base/clock.h"

enum {
    SHORTEST_FRAME_MS = 50,
    LONGEST_FRAME_MS = 250,
};

/* Reading on is cheaper than seeking, for this many screens of history. */
static const int64_t near_histories = 4;

static void read_next(struct top_player *player)
{
    struct feed *feed = player->feed;
    player->next = steady_tick(&player->steady, feed->info, feed->next(feed));
}

/* A seek lands before the first step back of the clock, where the two kinds of time agree. */
static bool start_before(struct top_player *player, int64_t epoch_ns, struct error *error)
{
    live_state_free(&player->live);
    player->live.wanted_gpus = player->wanted_gpus;
    player->steady = (struct steady_time){0};
    player->is_started = true;
    if (!player->feed->seek(player->feed, epoch_ns, error))
        return false;
    read_next(player);
    return true;
}

static void play_on(struct top_player *player, struct playback *playback)
{
    int64_t now_ns = clock_now();
    if (!playback->is_paused && player->moved_ns) {
        playback->position_ns += (int64_t)((double)(now_ns - player->moved_ns) * playback->speed);
        /* The time between two runs is not worth sitting through. */
        if (player->next && player->next->elapsed_ns == 0)
            playback->position_ns = MAX(playback->position_ns, tick_epoch_ns(player->next));
    }
    player->moved_ns = playback->is_paused ? 0 : now_ns;
    if (playback->position_ns >= playback->explanation->end_ns) {
        playback->position_ns = playback->explanation->end_ns;
        playback->is_paused = true;
    }
}

bool top_player_follow(struct top_player *player, struct playback *playback, struct error *error)
{
    struct live_state *live = &player->live;
    play_on(player, playback);
    int64_t history_ns = HISTORY_TICKS * MIN(player->feed->info->interval_ns, 3600 * NS_PER_S);
    int64_t ahead_ns = playback->position_ns - live_time_ns(live);
    bool is_far = player->next &&
                  playback->position_ns - tick_epoch_ns(player->next) > near_histories * history_ns;
    if ((!player->is_started || (live->tick_count > 1 && ahead_ns < 0) || is_far) &&
        !start_before(player, playback->position_ns - history_ns, error))
        return false;
    while (player->next &&
           (tick_epoch_ns(player->next) <= playback->position_ns || live->tick_count == 0)) {
        if (player->feed->skip_scopes)
            player->feed->skip_scopes(player->feed,
                                      playback->position_ns - player->steady.shift_ns);
        live->shift_ns = player->steady.shift_ns;
        live_state_add(live, player->feed->info, player->next);
        read_next(player);
    }
    live_state_judge(live);
    return true;
}

int top_player_wait_ms(const struct top_player *player, const struct playback *playback)
{
    if (playback->is_paused)
        return -1;
    double due_ns =
        player->next ? (double)(tick_epoch_ns(player->next) - playback->position_ns) : 0;
    return (int)CLAMP(due_ns / playback->speed / NS_PER_MS + 1, SHORTEST_FRAME_MS,
                      LONGEST_FRAME_MS);
}
