#include "analysis/code/code_profile.h"

#include "analysis/ramp.h"

/* A site that has less, and has not been seen lately, makes room for one that has just been. */
static const double stale_share = 0.03;

/* One episode has few samples, so a function needs this much of it to be named for it. */
static const double least_of_one = 0.25;

struct entries {
    const struct sites *sites;
    struct code_share *shares;
    size_t count;
};

static uint64_t function_of(const struct entries *entries, size_t position)
{
    return sites_function(entries->sites, entries->shares[position].site);
}

static void add_to(struct code_share *share, struct code_share more)
{
    share->share += more.share;
    share->reach += more.reach;
}

/* Moves it to that site, and joins it with a share that is there. With no site it is dropped. */
static void move(struct entries *entries, size_t position, site_id site)
{
    struct code_share *shares = entries->shares;
    size_t other = 0;
    while (other < entries->count && (other == position || shares[other].site != site))
        other++;
    shares[position].site = site;
    if (other < entries->count)
        add_to(&shares[other], shares[position]);
    if (other < entries->count || !site)
        memmove(&shares[position], &shares[position + 1],
                (--entries->count - position) * sizeof *shares);
}

static site_id caller_of(const struct entries *entries, size_t position)
{
    const struct site *site = sites_get(entries->sites, entries->shares[position].site);
    return site ? site->caller : 0;
}

static void fold(struct entries *entries, size_t position)
{
    const struct code_share *sibling = NULL;
    for (size_t i = 0; i < entries->count; i++)
        if (i != position && function_of(entries, i) == function_of(entries, position) &&
            (!sibling || entries->shares[i].share < sibling->share))
            sibling = &entries->shares[i];
    site_id target = sibling ? sibling->site : caller_of(entries, position);
    size_t count = entries->count, next = count;
    move(entries, position, target);
    /* Alone at its caller it would be the smallest still, and move on. Another callee joins it. */
    for (size_t i = 0; entries->count == count && i < count; i++)
        if (caller_of(entries, i) == target &&
            (next == count || entries->shares[i].share < entries->shares[next].share) &&
            entries->shares[i].share < entries->shares[position].share + stale_share)
            next = i;
    if (next < count)
        move(entries, next, target);
}

static bool has_site(const struct code_profile *profile, site_id site)
{
    for (int i = 0; profile && i < profile->count; i++)
        if (profile->shares[i].site == site)
            return true;
    return false;
}

static int compare_shares(const void *left, const void *right)
{
    const struct code_share *a = left, *b = right;
    return a->share != b->share ? COMPARE(b->share, a->share) : COMPARE(a->site, b->site);
}

static void keep(struct code_profile *profile, struct entries entries,
                 const struct code_profile *recent)
{
    while (entries.count > CODE_SHARE_LIMIT) {
        size_t least = 0;
        double least_worth = 2;
        for (size_t i = 0; i < entries.count; i++) {
            const struct code_share *share = &entries.shares[i];
            double worth = share->share + (has_site(recent, share->site) ? stale_share : 0);
            least = worth < least_worth ? i : least;
            least_worth = MIN(least_worth, worth);
        }
        fold(&entries, least);
    }
    array_sort(entries.shares, entries.count, sizeof *entries.shares, compare_shares);
    profile->sites = entries.sites;
    profile->count = (int)entries.count;
    for (size_t i = 0; i < entries.count; i++)
        profile->shares[i] = entries.shares[i];
}

void code_profile_set(struct code_profile *profile, const struct sites *sites,
                      struct code_share *shares, size_t count)
{
    keep(profile, (struct entries){sites, shares, count}, NULL);
}

void code_profile_merge(struct code_profile *profile, double lost_s,
                        const struct code_profile *other, double other_s)
{
    struct code_share shares[2 * CODE_SHARE_LIMIT];
    struct entries entries = {profile->sites ? profile->sites : other->sites, shares, 0};
    if (!entries.sites)
        return;
    profile->waiter = profile->waiter ? profile->waiter : other->waiter;
    /* A part in which no sample fell is taken to be like the rest. */
    double weights[] = {profile->count ? lost_s : 0, other->count ? other_s : 0};
    for (int side = 0; side < 2; side++) {
        const struct code_profile *from = side ? other : profile;
        float weight = (float)ratio(weights[side], weights[0] + weights[1]);
        for (int i = 0; i < from->count; i++) {
            struct code_share share = from->shares[i];
            shares[entries.count++] =
                (struct code_share){share.site, weight * share.share, weight * share.reach};
            move(&entries, entries.count - 1, share.site);
        }
    }
    keep(profile, entries, lost_s < other_s ? profile : other);
}

/* Whatever its lines were doing beneath. */
static double share_of_function(const struct entries *entries, size_t position)
{
    const struct site *site = sites_get(entries->sites, entries->shares[position].site);
    double share = 0;
    for (size_t i = 0; site && i < entries->count; i++) {
        const struct site *other = sites_get(entries->sites, entries->shares[i].site);
        if (other && (other->function == site->function ||
                      (other->caller == site->caller &&
                       frames_share_function(&other->line->frame, &site->line->frame))))
            share += entries->shares[i].share;
    }
    return share;
}

static int depth_of(const struct entries *entries, size_t position)
{
    int depth = 0;
    for (const struct site *site = sites_get(entries->sites, caller_of(entries, position));
         site && depth < STACK_DEPTH_LIMIT; site = sites_get(entries->sites, site->caller))
        depth++;
    return depth;
}

/*
 * The deepest go first, since what their callers get may make those large enough. One that finds no
 * such caller stays where it was.
 */
static void roll_up(struct entries *entries, double least_share)
{
    struct code_share copies[CODE_SHARE_LIMIT];
    struct entries rolled = {entries->sites, copies, entries->count};
    memcpy(copies, entries->shares, entries->count * sizeof *copies);
    for (int deepest = 1; deepest > 0;) {
        size_t chosen = 0;
        deepest = 0;
        for (size_t i = 0; i < rolled.count; i++) {
            int depth = depth_of(&rolled, i);
            if (depth <= deepest || share_of_function(&rolled, i) >= least_share)
                continue;
            chosen = i;
            deepest = depth;
        }
        if (deepest > 0)
            copies[chosen].site = caller_of(&rolled, chosen);
    }
    size_t count = entries->count;
    entries->count = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_large = share_of_function(&rolled, i) >= least_share;
        entries->shares[entries->count++] = is_large ? copies[i] : entries->shares[i];
        move(entries, entries->count - 1, entries->shares[entries->count - 1].site);
    }
}

double code_profile_share(const struct code_profile *profile)
{
    double share = 0;
    for (int i = 0; i < profile->count; i++)
        share += profile->shares[i].share;
    return share;
}

double code_profile_reach(const struct code_profile *profile)
{
    double reach = 0;
    for (int i = 0; i < profile->count; i++)
        reach += profile->shares[i].reach;
    return MIN(reach, 1);
}

static int compare_parts(const void *left, const void *right)
{
    const struct code_profile *a = left, *b = right;
    double a_share = code_profile_share(a), b_share = code_profile_share(b);
    return a_share != b_share ? COMPARE(b_share, a_share)
                              : COMPARE(a->shares->site, b->shares->site);
}

int code_profile_split(const struct code_profile *profile, double least_share,
                       struct code_profile parts[CODE_SHARE_LIMIT])
{
    struct code_share shares[CODE_SHARE_LIMIT];
    uint64_t functions[CODE_SHARE_LIMIT];
    struct entries entries = {profile->sites, shares, (size_t)profile->count};
    int count = 0;
    memcpy(shares, profile->shares, sizeof shares);
    roll_up(&entries, least_share);
    array_sort(shares, entries.count, sizeof *shares, compare_shares);
    for (size_t i = 0; i < entries.count; i++) {
        uint64_t function = function_of(&entries, i);
        int part = 0;
        if (!function)
            continue;
        while (part < count && functions[part] != function)
            part++;
        if (part == count)
            parts[count++] = (struct code_profile){profile->sites, .waiter = profile->waiter};
        functions[part] = function;
        parts[part].shares[parts[part].count++] = shares[i];
    }
    array_sort(parts, (size_t)count, sizeof *parts, compare_parts);
    return count;
}

void code_profile_focus(struct code_profile *profile)
{
    struct code_profile parts[CODE_SHARE_LIMIT];
    if (profile->count == 0)
        return;
    bool has_any = code_profile_split(profile, least_of_one, parts) > 0 &&
                   code_profile_share(parts) >= least_of_one * (1 - code_profile_share(profile));
    if (has_any)
        *profile = parts[0];
    else
        profile->count = 0;
}

const struct site *code_profile_site(const struct code_profile *profile)
{
    return profile->count ? sites_get(profile->sites, profile->shares->site) : NULL;
}

const struct site *code_profile_own_site(const struct code_profile *profile)
{
    const struct site *sites[] = {code_profile_site(profile),
                                  sites_get(profile->sites, profile->waiter)};
    for (size_t i = 0; i < COUNT_OF(sites); i++)
        if (sites[i] && sites[i]->line->author == AUTHOR_USER)
            return sites[i];
    return NULL;
}
