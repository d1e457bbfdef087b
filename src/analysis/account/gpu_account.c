#include "analysis/account/gpu_account.h"

void gpu_account_add_time(struct gpu_account *account, enum use use, double seconds)
{
    *(use == USE_WORKING  ? &account->working_s
      : use == USE_UNUSED ? &account->unused_s
                          : &account->unmeasured_s) += seconds;
    account->counters.uses[use] += seconds;
}

void gpu_account_warn(struct gpu_account *account, enum card_warning warning,
                      const struct finding *finding)
{
    struct finding *known = &account->warnings[warning], before = *known;
    *known = *finding;
    known->gpu = account->index;
    known->start_ns = before.seconds > 0 ? before.start_ns : finding->start_ns;
    known->seconds += before.seconds;
}

void gpu_account_add_heat(struct gpu_account *account, const struct finding *finding,
                          int64_t start_ns, int64_t end_ns)
{
    heat_row_add(&account->heat, start_ns, end_ns, finding->lost_s, finding->root_cause);
}

void gpu_account_count_loss(struct gpu_account *account, const struct finding *finding)
{
    struct counters *counters = &account->counters;
    counters->uses[finding->use] += finding->lost_s;
    (finding->use == USE_IDLE ? counters->idle_s : counters->busy_lost_s)[finding->root_cause] +=
        finding->lost_s;
}

static int compare_largest_first(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return a->lost_s != b->lost_s ? COMPARE(b->lost_s, a->lost_s)
                                  : COMPARE(a->start_ns, b->start_ns);
}

void gpu_account_add_episode(struct gpu_account *account, const struct finding *episode)
{
    account->episode_count++;
    account->last_episode = *episode;
    if (account->episodes.count >= account->episode_limit) {
        ARRAY_SORT(&account->episodes, compare_largest_first);
        account->episodes.count = account->episode_limit * 3 / 4;
    }
    (void)ARRAY_ADD(&account->episodes, *episode);
}

void gpu_account_uses(const struct gpu_account *account, double uses[USE_COUNT])
{
    memset(uses, 0, USE_COUNT * sizeof *uses);
    uses[USE_WORKING] = account->working_s;
    uses[USE_UNUSED] = account->unused_s;
    uses[USE_UNMEASURED] = account->unmeasured_s;
    ARRAY_EACH (loss, &account->ledger)
        uses[loss->finding.use] += loss->finding.lost_s;
}

void gpu_account_void(struct gpu_account *account)
{
    struct gpu_account emptied = {account->index,
                                  account->episode_limit,
                                  .unused_s = account->unused_s + account->working_s +
                                              ledger_total_s(&account->ledger),
                                  .unmeasured_s = account->unmeasured_s,
                                  .counters = account->counters,
                                  .gauges = account->gauges};
    gpu_account_free(account);
    *account = emptied;
}

struct gpu_account gpu_account_copy(const struct gpu_account *account, bool with_history)
{
    struct gpu_account copy = *account;
    copy.ledger = copy.unjudged = (loss_list){0};
    copy.episodes = (finding_list){0};
    if (with_history) {
        ARRAY_COPY(&copy.ledger, &account->ledger);
        ARRAY_COPY(&copy.unjudged, &account->unjudged);
        ARRAY_COPY(&copy.episodes, &account->episodes);
    }
    return copy;
}

void gpu_account_free(struct gpu_account *account)
{
    ARRAY_FREE(&account->ledger);
    ARRAY_FREE(&account->unjudged);
    ARRAY_FREE(&account->episodes);
}
