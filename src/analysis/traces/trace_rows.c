#include "analysis/traces/trace_rows.h"

#include "analysis/ramp.h"
#include "base/text.h"

enum {
    SITES_WEIGHED = 64 /* of a row; the rest of its time has no line */
};

/* An operator or an annotation gets a row of its own with this much of its device's time. */
static const double least_labelled = 0.01;

static const struct meaning {
    enum cause cause;
    enum detail detail;
} meanings[ROLE_COUNT] = {
    [ROLE_NONE] = {CAUSE_CPU_BOUND, DETAIL_HOST_CODE},
    [ROLE_TO_DEVICE] = {CAUSE_TRANSFER_BOUND, DETAIL_TO_DEVICE},
    [ROLE_TO_DEVICE_PAGEABLE] = {CAUSE_TRANSFER_BOUND, DETAIL_TO_DEVICE_PAGEABLE},
    [ROLE_TO_HOST] = {CAUSE_TRANSFER_BOUND, DETAIL_TO_HOST},
    [ROLE_TO_HOST_PAGEABLE] = {CAUSE_TRANSFER_BOUND, DETAIL_TO_HOST_PAGEABLE},
    [ROLE_WITHIN_DEVICE] = {CAUSE_TRANSFER_BOUND, DETAIL_WITHIN_DEVICE},
    [ROLE_TO_PEER] = {CAUSE_TRANSFER_BOUND, DETAIL_TO_PEER},
    [ROLE_GPU_WAIT] = {CAUSE_SYNC_BOUND, DETAIL_NONE},
    [ROLE_ALLOCATION] = {CAUSE_CPU_BOUND, DETAIL_ALLOCATION},
    [ROLE_SLEEP] = {CAUSE_SLEEPING, DETAIL_NONE},
    [ROLE_RUNTIME] = {CAUSE_CPU_BOUND, DETAIL_IN_RUNTIME},
    [ROLE_COLLECTIVE] = {CAUSE_COMMUNICATION_BOUND, DETAIL_HOST_COLLECTIVE},
    [ROLE_LOCK] = {CAUSE_LOCK_WAIT, DETAIL_NONE},
    [ROLE_DISK] = {CAUSE_DISK_IO, DETAIL_NONE},
    [ROLE_NETWORK] = {CAUSE_NETWORK_WAIT, DETAIL_NONE},
    [ROLE_SYSTEM_CALL] = {CAUSE_UNKNOWN, DETAIL_SYSTEM_CALL},
    [ROLE_PROFILER] = {CAUSE_CPU_BOUND, DETAIL_PROFILER},
    [ROLE_LOADER] = {CAUSE_CPU_BOUND, DETAIL_LOADER},
    [ROLE_LOADER_WORKERS] = {CAUSE_PEER_WAIT, DETAIL_LOADER_WORKERS},
};

/* All that sets rows apart, but for their labels. */
struct sort {
    int device;
    uint16_t thread;
    enum use use;
    struct meaning meaning;
};

struct label {
    uint32_t operation, scope;
};

struct sum {
    double ns, inferred_ns;
    struct label best_label; /* of a sort */
    double best_ns;
};

struct row {
    struct finding finding;
    ARRAY(struct code_share) shares;
    double episodes_s;
};

struct booker {
    const struct trace *trace;
    const struct swept_trace *swept;
    struct gap_charges *charges;
    struct sites *sites;
    ARRAY(struct sum) sums;
    ARRAY(struct row) rows;
    struct idmap sum_by_key, row_by_key, share_by_site;
    struct sum spare; /* for when memory is short */
};

struct task trace_task(const struct trace *trace, uint16_t thread)
{
    struct task who = {0};
    if (thread < trace->threads.count) {
        who = (struct task){trace->threads.items[thread].pid,
                            .tid = trace->threads.items[thread].tid};
        TEXT_COPY(who.name, trace->threads.items[thread].name);
    }
    return who;
}

/* The threads of a process launch by turns, so what comes of launching is the main one's. */
static struct sort sort_of(const struct booker *booker, const struct charge *charge)
{
    uint16_t thread = charge->thread == NO_THREAD ? booker->swept->devices[charge->device]->thread
                                                  : charge->thread;
    struct sort sort = {charge->device, trace_main_thread(booker->trace, thread), USE_IDLE,
                        meanings[charge->role]};
    switch ((enum reason)charge->reason) {
    case REASON_LAUNCH:
        sort.meaning = (struct meaning){CAUSE_LAUNCH_BOUND, DETAIL_NONE};
        break;
    case REASON_SYNC:
        sort.meaning = meanings[ROLE_GPU_WAIT];
        break;
    case REASON_QUEUED:
        sort.meaning = (struct meaning){CAUSE_UNKNOWN, DETAIL_QUEUED};
        sort.thread = NO_THREAD;
        break;
    case REASON_COPY:
        sort.use = USE_COPYING;
        sort.meaning =
            charge->role ? sort.meaning : (struct meaning){CAUSE_TRANSFER_BOUND, DETAIL_NONE};
        break;
    case REASON_COLLECTIVE:
        sort.use = USE_COMMUNICATING;
        sort.meaning = (struct meaning){CAUSE_COMMUNICATION_BOUND, DETAIL_NONE};
        break;
    default:
        sort.thread = sort.meaning.cause == CAUSE_SYNC_BOUND ? sort.thread : charge->thread;
        sort.meaning = charge->path || charge->role
                           ? sort.meaning
                           : (struct meaning){CAUSE_UNKNOWN, DETAIL_UNTRACED_CODE};
    }
    return sort;
}

static uint64_t key_of(struct sort sort, const struct label *label)
{
    uint64_t key =
        ((((uint64_t)sort.device << 16 | sort.thread) * USE_COUNT + sort.use) * CAUSE_COUNT +
         sort.meaning.cause) *
            DETAIL_COUNT +
        sort.meaning.detail;
    return label ? path_place_key(
                       (struct path_place){label->operation, NO_NAME, label->scope, 0, ROLE_NONE}) *
                           UINT64_C(0x9e3779b97f4a7c15) +
                       ~key
                 : key;
}

static struct sum *sum_at(struct booker *booker, uint64_t key)
{
    if (!idmap_has(&booker->sum_by_key, key) && ARRAY_PUSH(&booker->sums))
        idmap_put(&booker->sum_by_key, key, booker->sums.count - 1);
    size_t position = idmap_get(&booker->sum_by_key, key);
    return position < booker->sums.count ? &booker->sums.items[position] : &booker->spare;
}

/* A DataLoader's annotation only repeats its role, and a launch is no news unless it takes long. */
static struct label label_of(const struct booker *booker, const struct charge *charge)
{
    struct path_place place = call_paths_get(&booker->charges->walk.paths, charge->path)->place;
    bool is_plain = charge->reason == REASON_LAUNCH || charge->role >= ROLE_LOADER;
    bool is_of_call = charge->role == ROLE_ALLOCATION || charge->role == ROLE_RUNTIME ||
                      (place.operation == NO_NAME && place.role != ROLE_RUNTIME);
    return is_plain ? (struct label){NO_NAME, NO_NAME}
                    : (struct label){is_of_call ? place.call : place.operation, place.scope};
}

static void add_up(struct booker *booker, const struct charge *charge)
{
    struct sort sort = sort_of(booker, charge);
    struct label label = label_of(booker, charge);
    double labelled_ns = sum_at(booker, key_of(sort, &label))->ns += charge->ns;
    struct sum *sum = sum_at(booker, key_of(sort, NULL));
    sum->ns += charge->ns;
    sum->inferred_ns += charge->reason == REASON_LATE_GUESS ? charge->ns : 0;
    if (labelled_ns > sum->best_ns) {
        sum->best_ns = labelled_ns;
        sum->best_label = label;
    }
}

/* Code that holds the device up is split by its labels. Other rows have one if most of them do. */
static struct label row_label(struct booker *booker, const struct charge *charge, struct sort sort)
{
    const struct trace_device *device = &booker->trace->devices[sort.device];
    struct label label = label_of(booker, charge), none = {NO_NAME, NO_NAME};
    if (sort.meaning.detail != DETAIL_HOST_CODE && sort.meaning.detail != DETAIL_IN_RUNTIME) {
        const struct sum *sum = sum_at(booker, key_of(sort, NULL));
        return 2 * sum->best_ns > sum->ns ? sum->best_label : none;
    }
    bool is_large = sum_at(booker, key_of(sort, &label))->ns >=
                    least_labelled * (double)(device->last_ns - device->first_ns);
    return is_large ? label : none;
}

static void cite(const struct booker *booker, struct finding *finding, enum role role)
{
    const struct trace_device *device = &booker->trace->devices[finding->gpu];
    const double *ns = booker->swept->devices[finding->gpu]->ns;
    double bytes = 0, copying_ns = 0;
    for (enum traced_use use = 0; use < TRACED_USE_COUNT; use++)
        if (ns[use] > 0)
            finding_cite_number(finding, GAUGE_TRACED + (int)use,
                                100 * ratio(ns[use], (double)(device->last_ns - device->first_ns)));
    if (device->kernels > 0)
        finding_cite_number(finding, GAUGE_KERNEL_US,
                            ns[TRACED_WORK] / 1e3 / (double)device->kernels);
    for (size_t i = 0; finding->use == USE_COPYING && i < booker->trace->names.list.count; i++) {
        const struct trace_name *name = &booker->trace->names.list.items[i];
        bytes += name->role == role ? name->bytes : 0;
        copying_ns += name->role == role && name->bytes > 0 ? name->total_ns : 0;
    }
    if (bytes > 0)
        finding_cite_number(finding, FIGURE_COPY_RATE, ratio(bytes, copying_ns));
}

static struct finding finding_of(struct booker *booker, const struct charge *charge,
                                 struct sort sort, struct label label)
{
    const struct trace *trace = booker->trace;
    const struct trace_device *device = &trace->devices[sort.device];
    const struct sum *sum = sum_at(booker, key_of(sort, NULL));
    struct finding finding = {trace->base_ns + device->first_ns, trace->base_ns + device->last_ns,
                              (double)(device->last_ns - device->first_ns) / NS_PER_S,
                              .gpu = sort.device, .use = sort.use};
    if (sort.thread != NO_THREAD)
        finding.chain[finding.chain_length++] = (struct link){
            trace_task(trace, sort.thread), 1, true, sort.meaning.cause, WAIT_OTHER, 1, 1};
    finding_end_with(&finding, sort.meaning.cause);
    finding.detail = sort.meaning.detail;
    finding.basis = 2 * sum->inferred_ns > sum->ns ? BASIS_INFERRED : BASIS_TRACED;
    if (label.operation != NO_NAME)
        TEXT_COPY(finding.operation, trace->names.list.items[label.operation].text);
    if (label.scope != NO_NAME)
        TEXT_COPY(finding.scope, trace->names.list.items[label.scope].text);
    cite(booker, &finding, charge->role);
    return finding;
}

/* NULL without memory. */
static struct row *row_of(struct booker *booker, const struct charge *charge)
{
    struct sort sort = sort_of(booker, charge);
    struct label label = row_label(booker, charge, sort);
    uint64_t key = key_of(sort, &label);
    if (!idmap_has(&booker->row_by_key, key) &&
        ARRAY_ADD(&booker->rows, (struct row){.finding = finding_of(booker, charge, sort, label)}))
        idmap_put(&booker->row_by_key, key, booker->rows.count - 1);
    size_t position = idmap_get(&booker->row_by_key, key);
    return position < booker->rows.count ? &booker->rows.items[position] : NULL;
}

static site_id site_of(struct booker *booker, const struct charge *charge, double seconds)
{
    struct call_paths *paths = &booker->charges->walk.paths;
    bool has_line =
        call_paths_get(paths, charge->path)->has_frames && charge->reason != REASON_QUEUED;
    return has_line ? sites_take(booker->sites, call_paths_stack(paths, charge->path), seconds) : 0;
}

static bool add_to_row(struct booker *booker, const struct charge *charge)
{
    struct row *row = row_of(booker, charge);
    double seconds = charge->ns / NS_PER_S;
    site_id site = row ? site_of(booker, charge, seconds) : 0;
    if (row)
        row->finding.lost_s += seconds;
    if (!site)
        return row != NULL;
    uint64_t key = (uint64_t)(row - booker->rows.items) << 32 | site;
    if (!idmap_has(&booker->share_by_site, key) &&
        ARRAY_ADD(&row->shares, (struct code_share){site, 0, 0}))
        idmap_put(&booker->share_by_site, key, row->shares.count - 1);
    size_t position = idmap_get(&booker->share_by_site, key);
    if (position < row->shares.count)
        row->shares.items[position].share += (float)seconds;
    return true;
}

static int compare_shares(const void *left, const void *right)
{
    const struct code_share *a = left, *b = right;
    return a->share != b->share ? COMPARE(b->share, a->share) : COMPARE(a->site, b->site);
}

static void book_row(const struct booker *booker, struct row *row, struct gpu_account *account)
{
    ARRAY_SORT(&row->shares, compare_shares);
    ARRAY_EACH (share, &row->shares)
        share->reach = share->share /= (float)row->finding.lost_s;
    if (row->shares.count > 0)
        code_profile_set(&row->finding.code, booker->sites, row->shares.items,
                         MIN(row->shares.count, SITES_WEIGHED));
    ledger_add_loss(&account->ledger,
                    &(struct loss){row->finding, row->finding.lost_s, UINT64_C(1) << account->index,
                                   .steady_s = MAX(row->finding.lost_s - row->episodes_s, 0)});
}

static void book_episode(struct booker *booker, const struct long_gap *gap, const struct row *row,
                         struct gpu_account *account)
{
    struct finding episode = row->finding;
    site_id site = site_of(booker, &booker->charges->list.items[gap->charge], 0);
    episode.start_ns = booker->trace->base_ns + gap->start_ns;
    episode.end_ns = booker->trace->base_ns + gap->end_ns;
    episode.lost_s = episode.seconds = (double)(gap->end_ns - gap->start_ns) / NS_PER_S;
    episode.code = (struct code_profile){0};
    if (site)
        code_profile_set(&episode.code, booker->sites, &(struct code_share){site, 1, 1}, 1);
    gpu_account_add_episode(account, &episode);
    ledger_count_episode(&account->ledger, &episode);
}

bool trace_rows_book(const struct trace *trace, const struct swept_trace *swept,
                     struct gap_charges *charges, struct sites *sites,
                     struct gpu_account *const accounts[GPU_LIMIT])
{
    struct booker booker = {trace, swept, charges, .sites = sites};
    bool is_booked = true;
    ARRAY_EACH (charge, &charges->list)
        add_up(&booker, charge);
    ARRAY_EACH (charge, &charges->list)
        is_booked = is_booked && add_to_row(&booker, charge);
    for (size_t i = 0; is_booked && i < charges->long_gaps.count; i++) {
        const struct long_gap *gap = &charges->long_gaps.items[i];
        row_of(&booker, &charges->list.items[gap->charge])->episodes_s +=
            (double)(gap->end_ns - gap->start_ns) / NS_PER_S;
    }
    ARRAY_EACH (row, &booker.rows) {
        book_row(&booker, row, accounts[row->finding.gpu]);
        ARRAY_FREE(&row->shares);
    }
    for (size_t i = 0; is_booked && i < charges->long_gaps.count; i++) {
        const struct long_gap *gap = &charges->long_gaps.items[i];
        const struct row *row = row_of(&booker, &charges->list.items[gap->charge]);
        book_episode(&booker, gap, row, accounts[row->finding.gpu]);
    }
    ARRAY_FREE(&booker.sums);
    ARRAY_FREE(&booker.rows);
    idmap_free(&booker.sum_by_key);
    idmap_free(&booker.row_by_key);
    idmap_free(&booker.share_by_site);
    return is_booked;
}
