#include "analysis/job/rank_findings.h"

#include "analysis/ramp.h"
#include "base/text.h"

enum {
    PEER_LIMIT = 16 /* that a culprit's places are held against */
};

enum waiting finding_waits_for_ranks(const struct finding *finding, const struct rank *rank)
{
    const struct code_profile *code = &finding->code;
    const struct site *site =
        finding->chain_length > 1 ? sites_get(code->sites, code->waiter) : code_profile_site(code);
    const struct link *last = finding_last_link(finding);
    enum cause root = finding->root_cause;
    if (finding_holds_requests(finding) ||
        (cause_is_of_machine(root) && root != CAUSE_COMMUNICATION_BOUND &&
         root != CAUSE_SYNC_BOUND))
        return WAITING_NOT;
    if (finding->use == USE_STUCK || finding->use == USE_COMMUNICATING ||
        site_routine(site) == ROUTINE_COLLECTIVE)
        return WAITING_SURELY;
    if (site && last &&
        meeting_while(collective_call_of(site->example).meeting, finding->chain->kind, false) >
            MEETING_RENDEZVOUS)
        return WAITING_SURELY;
    if (finding->detail >= DETAIL_HOST_CODE && finding->detail <= DETAIL_TO_PEER)
        return WAITING_NOT;
    /* A chain that ends in the rank's own worker is its own, but a socket may lead to a peer. */
    if (last && finding->chain_length > 1)
        return last->who.pid == rank->who.pid || last->who.ppid == rank->who.pid ? WAITING_NOT
                                                                                 : WAITING_PERHAPS;
    bool is_blocked =
        root == CAUSE_LOCK_WAIT || root == CAUSE_NETWORK_WAIT || root == CAUSE_PEER_WAIT;
    bool is_plain = !site_routine(site) || site_routine(site) == ROUTINE_GPU_WAIT;
    return last && is_plain && (is_blocked || root == CAUSE_UNKNOWN) ? WAITING_PERHAPS
                                                                     : WAITING_NOT;
}

uint64_t finding_kind(const struct finding *finding)
{
    const struct site *site = code_profile_site(&finding->code);
    enum detail detail = finding->detail < DETAIL_AFFINITY ? finding->detail : DETAIL_NONE;
    uint64_t kind = (((uint64_t)finding->cause * CAUSE_COUNT + finding->root_cause) * USE_COUNT +
                     finding->use) *
                        PHASE_COUNT +
                    finding->phase;
    kind = text_hash(text_hash(TEXT_HASH_SEED + kind * DETAIL_COUNT + detail, finding->scope),
                     finding->operation);
    return site && finding->root_cause != CAUSE_CPU_STARVED ? kind ^ site->function : kind;
}

static struct finding finding_at(const struct rank *rank, const struct place *place,
                                 const struct sites *sites)
{
    enum cause cause =
        place_waits_for_ranks(place) ? CAUSE_COMMUNICATION_BOUND : cause_of_wait(place->kind);
    struct finding finding = {
        rank->first_ns,   rank->last_ns,   rank->watched_s,        .symptom = SYMPTOM_NO_PROGRESS,
        .gpu = rank->gpu, .use = USE_IDLE, .basis = BASIS_SAMPLED, .recording = rank->recording};
    if (!place->key || !rank->who.pid)
        return finding;
    finding.chain[finding.chain_length++] = (struct link){
        rank->who, 1, true, cause, place->kind, 1, (float)(place->kind == WAIT_RUNNING)};
    finding_end_with(&finding, cause);
    if (sites_get(sites, place->site))
        code_profile_set(&finding.code, sites, &(struct code_share){place->site, 1, 1}, 1);
    return finding;
}

struct finding rank_hang_finding(const struct rank *rank, const struct sites *sites)
{
    const struct stay *stay = &rank->stay;
    struct finding finding =
        finding_at(rank, stay->seconds > 0 ? &stay->place : &rank->last_place, sites);
    bool has_fault = rank->standing == STANDING_CULPRIT && (rank->xid || rank->has_lost_gpu);
    bool knows_more =
        rank->hang.root_cause != CAUSE_UNKNOWN && !place_waits_for_ranks(&stay->place);
    if (rank->hang.seconds > 0 && (knows_more || (!has_fault && stay->seconds <= 0))) {
        finding = rank->hang;
    } else if (has_fault) {
        finding_blame_machine(&finding, CAUSE_GPU_LOST, BASIS_SAMPLED);
        finding.detail = rank->has_lost_gpu ? DETAIL_NONE : DETAIL_XID;
        if (rank->xid)
            finding_cite_number(&finding, FIGURE_XID, rank->xid);
    } else if (rank->end_ns && stay->seconds <= 0) {
        finding_blame_machine(&finding, CAUSE_PEER_DIED, BASIS_SAMPLED);
        finding_blame_death(&finding, &(struct member){rank->who, .ending = rank->ending});
        finding.start_ns = finding.end_ns = rank->end_ns;
    } else if (stay->seconds > 0) {
        finding.start_ns = stay->start_ns;
        finding.use = 2 * stay->busy_s > stay->seconds ? USE_STUCK : USE_IDLE;
    }
    finding.recording = rank->recording;
    finding.lost_s = 0;
    return finding;
}

/* Its seconds are those that the rank has there above the others. */
static struct haunt haunt_of_lag(const struct job *job, const struct rank *rank)
{
    const struct rank *peers[PEER_LIMIT];
    struct haunt best = {0};
    size_t count = 0;
    double best_score = 0;
    ARRAY_EACH (peer, &job->ranks)
        if (peer->standing != STANDING_CULPRIT && count < PEER_LIMIT)
            peers[count++] = peer;
    ARRAY_EACH (haunt, &rank->haunts) {
        double place_s = rank_place_s(rank, haunt->place.key), excess_s = place_s;
        for (size_t i = 0; i < count; i++)
            excess_s -= rank_place_s(peers[i], haunt->place.key) / (double)count;
        /* Where all take turns, it is most likely the place that has as much time as the lag. */
        double score =
            (count > 0 ? excess_s : ratio(MIN(place_s, rank->lag_s), MAX(place_s, rank->lag_s))) *
            ratio(haunt->seconds, place_s);
        if (score > best_score && haunt->place.stance != STANCE_SETTING_UP &&
            !place_waits_for_ranks(&haunt->place)) {
            best = (struct haunt){haunt->place, excess_s};
            best_score = score;
        }
    }
    return best;
}

static double function_s(const struct rank *rank, const struct sites *sites, uint64_t function)
{
    double seconds = 0;
    ARRAY_EACH (haunt, &rank->haunts)
        seconds += sites_function(sites, haunt->place.site) == function ? haunt->seconds : 0;
    return seconds;
}

bool peers_wait_at(const struct job *job, const struct rank *rank, const struct sites *sites,
                   const struct site *site)
{
    double own_s = function_s(rank, sites, site->function), more_s = 0, count = 0;
    ARRAY_EACH (peer, &job->ranks)
        if (peer->standing != STANDING_CULPRIT && count++ < PEER_LIMIT)
            more_s += function_s(peer, sites, site->function) - own_s;
    return more_s > MIN(count, PEER_LIMIT) * rank->lag_s / 2;
}

struct finding rank_lag_finding(const struct job *job, const struct rank *rank,
                                const struct sites *sites)
{
    struct haunt haunt = haunt_of_lag(job, rank);
    struct finding finding = finding_at(rank, &haunt.place, sites);
    finding.basis = job->takes_turns ? BASIS_INFERRED : BASIS_SAMPLED;
    if (rank->has_own_gpu && (2 * haunt.seconds < rank->lag_s ||
                              site_routine(sites_get(sites, haunt.place.site)) == ROUTINE_GPU_WAIT))
        return rank_slower_gpu_finding(job, rank);
    return finding;
}

/* A clock that is within a card's own bounds still holds a job up, if its peers' are higher. */
struct finding rank_slower_gpu_finding(const struct job *job, const struct rank *rank)
{
    struct finding finding = finding_at(rank, &(struct place){0}, NULL);
    double peers_s = 0, cycles = 0;
    ARRAY_EACH (peer, &job->ranks) {
        double seconds = peer->standing == STANDING_CULPRIT ? 0 : peer->clock.seconds;
        peers_s += seconds;
        cycles += seconds * peer->clock.mhz;
    }
    double usual_mhz = ratio(cycles, peers_s);
    finding.detail = DETAIL_SLOWER_GPU;
    finding.basis = BASIS_INFERRED;
    if (rank->clock.reason && rank->clock.mhz < usual_mhz &&
        2 * (1 - rank->clock.mhz / usual_mhz) * job->span_s >= rank->lag_s) {
        finding_blame_machine(&finding, CAUSE_GPU_THROTTLED, BASIS_SAMPLED);
        finding.detail = rank->clock.reason;
        finding_cite(&finding, GAUGE_CLOCK, measured(rank->clock.mhz), measured(usual_mhz));
    }
    return finding;
}
