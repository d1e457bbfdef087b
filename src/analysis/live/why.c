#include "analysis/live/why.h"

#include "analysis/ramp.h"

/* A stall is news for this long after its end. */
static const int64_t remembered_ns = 300 * NS_PER_S;

const char *why_state_name(enum why_state state)
{
    static const char *const names[] = {"unknown", "vacant", "busy", "underused", "stalled"};
    return names[state];
}

static void judge_held(struct why *why, const struct gpu_account *account, int64_t now_ns)
{
    const struct latest *latest = &account->latest;
    why->is_hung = account->hang.seconds > 0 && account->hang.end_ns == now_ns;
    why->util = is_present(latest->util) ? latest->util : why->util;
    why->lost_share = ratio(latest->lost_s, latest->seconds);
    bool has_stall = account->last_episode.seconds > 0 && account->last_episode.end_ns == now_ns;
    if (has_stall && (!account->never_began || why->is_hung)) {
        why->state = WHY_STALLED;
        why->finding = account->last_episode;
    } else if (why->lost_share >= LOSING_SHARE) {
        why->state = WHY_UNDERUSED;
        why->finding = latest->largest;
    } else {
        why->state = account->never_began ? WHY_UNKNOWN : WHY_BUSY;
    }
}

struct why why_of(const struct engine *engine, int gpu)
{
    const struct book *book = engine_book(engine, gpu);
    const struct sample *sample = engine_sample(engine);
    const struct gpu_sample *row = sample_gpu(sample, gpu);
    struct why why = {.gpu = gpu};
    if (!book || !row)
        return why;
    struct gpu_account account = engine_peek(engine, book);
    why.util = row->gauges[GAUGE_GPU_UTIL];
    why.is_job = row->holding == HELD_AS_LISTED || account.has_worked;
    if (row->is_lost) {
        why.state = WHY_STALLED;
        why.finding = account.last_episode;
    } else if (book->is_held && book->is_measured) {
        judge_held(&why, &account, sample->end_ns);
    } else if (book->is_measured && is_present(row->load)) {
        why.state = WHY_VACANT;
    }
    bool is_starting = account.never_began && account.last_episode.end_ns == sample->end_ns;
    if (!is_starting && sample->end_ns - account.last_episode.end_ns < remembered_ns)
        why.last_stall = account.last_episode;
    code_profile_focus(&why.finding.code);
    code_profile_focus(&why.last_stall.code);
    gpu_account_free(&account);
    return why;
}
