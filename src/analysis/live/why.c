#include "analysis/live/why.h"

#include "analysis/ramp.h"

/* A stall is news for this long after its end, and is listed for that long. */
static const int64_t remembered_ns = 300 * NS_PER_S, recalled_ns = 3600 * NS_PER_S;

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
    bool is_starting =
        account.never_began && !why.is_hung && account.last_episode.end_ns == sample->end_ns;
    if (!is_starting && sample->end_ns - account.last_episode.end_ns < remembered_ns)
        why.last_stall = why.latest_stall = account.last_episode;
    const finding_list *booked = &book->account.episodes;
    for (size_t i = 0; i < booked->count; i++)
        if (sample->end_ns - booked->items[i].end_ns < remembered_ns &&
            booked->items[i].seconds > why.last_stall.seconds)
            why.last_stall = booked->items[i];
    code_profile_focus(&why.finding.code);
    code_profile_focus(&why.last_stall.code);
    code_profile_focus(&why.latest_stall.code);
    gpu_account_free(&account);
    return why;
}

static int compare_latest_first(const void *left, const void *right)
{
    return COMPARE((*(const struct finding *const *)right)->start_ns,
                   (*(const struct finding *const *)left)->start_ns);
}

size_t why_recall_stalls(const struct why *why, const struct engine *engine,
                         const struct finding *stalls[STALLS_RECALLED])
{
    const struct book *book = engine_book(engine, why->gpu);
    size_t count = 0;
    if (why->latest_stall.seconds > 0)
        stalls[count++] = &why->latest_stall;
    for (size_t i = 0, kept = count; book && i < book->account.episodes.count; i++) {
        const struct finding *episode = &book->account.episodes.items[i];
        size_t shortest = kept;
        if (engine_sample(engine)->end_ns - episode->end_ns >= recalled_ns ||
            (kept && episode->start_ns == stalls[0]->start_ns))
            continue;
        for (size_t other = kept; other < count; other++)
            shortest = stalls[other]->seconds < stalls[shortest]->seconds ? other : shortest;
        if (count < STALLS_RECALLED)
            stalls[count++] = episode;
        else if (episode->seconds > stalls[shortest]->seconds)
            stalls[shortest] = episode;
    }
    array_sort(stalls, count, sizeof(const struct finding *), compare_latest_first);
    return count;
}

void why_forget_targets(struct why *why)
{
    finding_forget_targets(&why->finding);
    finding_forget_targets(&why->last_stall);
    finding_forget_targets(&why->latest_stall);
}
