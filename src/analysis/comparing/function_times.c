#include "analysis/comparing/function_times.h"

#include "analysis/ramp.h"
#include "base/file.h"
#include "base/text.h"

enum {
    ALIGNED_LINES = 48 /* of one function */
};

/* The time of one thread at one site, in each step. */
struct function_place {
    uint64_t function; /* with its role */
    enum function_role role;
    enum side side;
    const struct code_frame *frame, *caller;
    bool is_deep; /* its caller is neither the program's outermost function nor called by that */
    double seconds, extent;
};

struct survey {
    size_t feeders;
    ARRAY(struct function_place) places;
    struct idmap sides_by_name; /* of files and of functions: a bit for each */
};

static uint64_t hash_of(const char *name)
{
    return text_hash(TEXT_HASH_SEED, name);
}

static void note_name(struct survey *survey, const char *name, enum side side)
{
    size_t known = idmap_get(&survey->sides_by_name, hash_of(name));
    idmap_put(&survey->sides_by_name, hash_of(name),
              (known == IDMAP_NONE ? 0 : known) | 1U << side);
}

static bool is_on_both(const struct survey *survey, const char *name)
{
    return idmap_get(&survey->sides_by_name, hash_of(name)) == (1U << SIDE_COUNT) - 1;
}

static bool waits_for_gpu(const struct curve *curve, const struct site *site)
{
    return site_routine(site) == ROUTINE_COLLECTIVE || curve->wait == WAIT_GPU ||
           curve->wait == WAIT_VSYNC || site_routine(site) == ROUTINE_GPU_WAIT;
}

static bool waits_for_peer(const struct curve *curve, const struct site *site)
{
    return (curve->wait >= WAIT_LOCK && curve->wait <= WAIT_CHILD) || curve->wait == WAIT_POLL ||
           (curve->wait != WAIT_RUNNING && site_routine(site) == ROUTINE_DATA_LOADER);
}

/*
 * Those whose own code waits for the GPU; or else the first that was seen, which is the main one.
 */
static struct idmap find_feeders(const struct trial *trial)
{
    struct idmap feeders = {0};
    int first = 0;
    ARRAY_EACH (curve, &trial->history->curves) {
        const struct site *site =
            curve->kind == CURVE_SITE ? sites_get(trial->own->sites, curve->site) : NULL;
        first = first || !site ? first : curve->id;
        if (site && site->example && stack_telling_frame(site->example)->author == AUTHOR_USER &&
            waits_for_gpu(curve, site) &&
            trial_rate(trial, (size_t)(curve - trial->history->curves.items)).total > 0)
            idmap_put(&feeders, (uint64_t)curve->id, 0);
    }
    if (feeders.count == 0)
        idmap_put(&feeders, (uint64_t)first, 0);
    return feeders;
}

/* A worker that only waits does so for as long as a step is, so its waits go by their share. */
static void add_places(struct survey *survey, const struct trial *trial, enum side side,
                       double runs, double step_s)
{
    const struct sites *sites = trial->own->sites;
    struct idmap feeders = find_feeders(trial);
    for (size_t i = 0; i < trial->history->curves.count; i++) {
        const struct curve *curve = &trial->history->curves.items[i];
        const struct site *site = curve->kind == CURVE_SITE ? sites_get(sites, curve->site) : NULL;
        double share = site ? trial_rate(trial, i).total : 0;
        if (!site || share <= 0)
            continue;
        bool is_feeder = idmap_has(&feeders, (uint64_t)curve->id);
        bool is_for_gpu = waits_for_gpu(curve, site), is_for_peer = waits_for_peer(curve, site);
        if (!is_feeder && (is_for_gpu || is_for_peer))
            continue;
        const struct site *caller = sites_get(sites, site->caller),
                          *above = caller ? sites_get(sites, caller->caller) : NULL;
        struct function_place place = {0,
                                       !is_feeder    ? FUNCTION_ON_WORKER
                                       : is_for_gpu  ? FUNCTION_WAITS_FOR_GPU
                                       : is_for_peer ? FUNCTION_WAITS_FOR_WORKER
                                                     : FUNCTION_ON_FEEDER,
                                       side,
                                       &site->line->frame,
                                       caller ? &caller->line->frame : NULL,
                                       above && above->caller,
                                       share / runs *
                                           (is_feeder ? trial->cost.value / (double)feeders.count
                                            : curve->wait == WAIT_RUNNING ? trial->cost.value
                                                                          : step_s),
                                       side == SIDE_B ? trial_extent(trial, i) : 0};
        (void)ARRAY_ADD(&survey->places, place);
        note_name(survey, path_last_part(place.frame->file), side);
        for (; site; site = sites_get(sites, site->caller))
            note_name(survey, site->line->frame.function, side);
    }
    survey->feeders = MAX(survey->feeders, feeders.count);
    idmap_free(&feeders);
}

static int compare_places(const void *left, const void *right)
{
    const struct function_place *a = left, *b = right;
    return a->function != b->function ? COMPARE(a->function, b->function)
                                      : COMPARE(a->frame->line, b->frame->line);
}

struct line_time {
    const struct code_frame *frame;
    double seconds;
};

static size_t list_lines(const struct function_place *first, const struct function_place *end,
                         enum side side, struct line_time *lines)
{
    size_t count = 0;
    for (const struct function_place *one = first; one < end; one++) {
        if (one->side != side)
            continue;
        if (count == 0 ||
            (lines[count - 1].frame->line != one->frame->line && count < ALIGNED_LINES))
            lines[count++] = (struct line_time){one->frame, 0};
        lines[count - 1].seconds += one->seconds;
    }
    return count;
}

/*
 * Lines keep their order when they move, so they are paired as a diff would, with as much time in
 * common as can be. Gives the line of that side which has most that the other's has not.
 */
static const struct code_frame *changed_line(const struct function_place *first,
                                             const struct function_place *end, enum side side)
{
    struct line_time ours[ALIGNED_LINES], theirs[ALIGNED_LINES], best = {first->frame, -INFINITY};
    double common[ALIGNED_LINES + 1][ALIGNED_LINES + 1] = {0};
    size_t count = list_lines(first, end, side, ours),
           other_count = list_lines(first, end, !side, theirs);
    for (size_t i = count; i-- > 0;)
        for (size_t j = other_count; j-- > 0;) {
            double shared = MIN(ours[i].seconds, theirs[j].seconds);
            /* Of two that hold all of a line, it is more likely the one that is no larger. */
            double paired =
                shared * (1 + ratio(shared, MAX(ours[i].seconds, theirs[j].seconds)) / 8);
            common[i][j] =
                MAX(MAX(common[i + 1][j], common[i][j + 1]), common[i + 1][j + 1] + paired);
        }
    for (size_t i = 0, j = 0; i < count; i++) {
        while (j < other_count && common[i][j] == common[i][j + 1])
            j++;
        bool is_paired = j < other_count && common[i][j] != common[i + 1][j];
        double more_s = ours[i].seconds - (is_paired ? theirs[j++].seconds : 0);
        best = more_s > best.seconds ? (struct line_time){ours[i].frame, more_s} : best;
    }
    return best.frame;
}

static bool share_caller(const struct function_place *a, const struct function_place *b)
{
    return a->caller && b->caller && strcmp(a->caller->function, b->caller->function) == 0;
}

/* Of a helper that many call, the change is most often in one of those. */
static void find_caller(const struct survey *survey, const struct function_place *first,
                        const struct function_place *end, enum side side,
                        struct contribution *function)
{
    const struct function_place *best = NULL;
    double best_s[SIDE_COUNT] = {0};
    for (const struct function_place *one = first; one < end; one++) {
        double seconds[SIDE_COUNT] = {0};
        for (const struct function_place *other = first; one->side == side && other < end; other++)
            seconds[other->side] += share_caller(one, other) ? other->seconds : 0;
        if (seconds[side] - seconds[!side] > best_s[side] - best_s[!side]) {
            best = one;
            memcpy(best_s, seconds, sizeof best_s);
        }
    }
    if (!best ||
        2 * (best_s[side] - best_s[!side]) < function->seconds[side] - function->seconds[!side])
        return;
    bool is_shared = best_s[side] < 0.9 * function->seconds[side],
         is_alone = !is_on_both(survey, best->caller->function);
    function->caller = !is_shared && !is_alone && best->is_deep ? best->caller : NULL;
    if (is_shared || is_alone) {
        function->callee = function->frame;
        function->frame = best->caller;
        memcpy(function->seconds, best_s, sizeof best_s);
    }
    *(side == SIDE_B ? &function->is_new : &function->is_gone) |= is_alone;
}

static struct contribution function_of(const struct survey *survey,
                                       const struct function_place *first,
                                       const struct function_place *end)
{
    struct contribution function = {CONTRIBUTION_FUNCTION, .frame = first->frame};
    for (const struct function_place *one = first; one < end; one++) {
        function.seconds[one->side] += one->seconds;
        function.extent = MAX(function.extent, one->extent);
    }
    enum side side = function.seconds[SIDE_B] > function.seconds[SIDE_A] ? SIDE_B : SIDE_A;
    *(side == SIDE_B ? &function.is_new : &function.is_gone) = function.seconds[!side] <= 0;
    function.frame = changed_line(first, end, side);
    find_caller(survey, first, end, side, &function);
    return function;
}

/* A function is known by its name, and by its file's unless that has been renamed. */
double function_times_list(trial_list sides[SIDE_COUNT],
                           contribution_list lists[FUNCTION_ROLE_COUNT])
{
    struct survey survey = {0};
    bool all_have_stacks = true;
    EACH_TRIAL (trial, sides) {
        size_t known = survey.places.count;
        add_places(&survey, trial, (enum side)trial_side, (double)sides[trial_side].count,
                   sides[SIDE_B].items->cost.value);
        all_have_stacks &= survey.places.count > known;
    }
    ARRAY_EACH (one, &survey.places) {
        const char *file = path_last_part(one->frame->file);
        one->function = text_hash(hash_of(one->frame->function) + one->role,
                                  is_on_both(&survey, file) ? file : "");
    }
    ARRAY_SORT(&survey.places, compare_places);
    const struct function_place *all = survey.places.items;
    for (size_t first = 0, end = 0; all_have_stacks && first < survey.places.count; first = end) {
        while (end < survey.places.count && all[end].function == all[first].function)
            end++;
        (void)ARRAY_ADD(&lists[all[first].role], function_of(&survey, &all[first], &all[end]));
    }
    ARRAY_FREE(&survey.places);
    idmap_free(&survey.sides_by_name);
    return (double)survey.feeders;
}
