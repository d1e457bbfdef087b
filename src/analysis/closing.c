#include "analysis/closing.h"

#include "analysis/account/book.h"
#include "analysis/account/freezes.h"
#include "analysis/code_rows.h"
#include "analysis/status.h"
#include "analysis/totalling.h"

/*
 * A card that is only presumed to be the program's is not, with less than this of the best's work.
 */
static const double bystander_share = 0.25;

/* Creating a context keeps a GPU busy for less. */
static const double least_work_s = 0.5;

static void void_bystanders(struct accounts *accounts)
{
    double most_s = 0;
    ARRAY_EACH (account, &accounts->gpus)
        most_s = account->has_worked ? MAX(most_s, account->working_s) : most_s;
    ARRAY_EACH (account, &accounts->gpus)
        if (!account->was_listed && account->working_s < bystander_share * most_s &&
            account->last_episode.root_cause != CAUSE_GPU_LOST &&
            !(account->has_worked && account->hang.seconds > 0))
            gpu_account_void(account);
}

/* A program that never got to work lost its time after all, if it hung or found no room. */
static void adopt_unjudged(struct gpu_account *account, const struct finding *full_vram)
{
    if (account->hang.seconds <= 0 && !full_vram)
        return;
    ARRAY_EACH (loss, &account->unjudged) {
        if (account->hang.seconds <= 0)
            finding_take_cause(&loss->finding, full_vram);
        account->unmeasured_s = MAX(account->unmeasured_s - loss->finding.lost_s, 0);
        ledger_add_loss(&account->ledger, loss);
    }
    if (account->hang.seconds > 0 && account->unjudged.count > 0)
        gpu_account_add_episode(account, &account->hang);
    account->has_stopped |= account->unjudged.count > 0;
}

/* Gives one that may be why the program failed, or did its work on the CPU; or NULL. */
static const struct finding *take_warnings(const struct accounts *accounts,
                                           struct explanation *explanation)
{
    const struct finding *telling = NULL;
    ARRAY_EACH (account, &accounts->gpus) {
        const struct finding *full = account_full_vram(account, explanation->end_ns);
        bool was_kept_out = explanation->never_used_gpu && full && full->detail == DETAIL_CROWDED;
        bool is_booked[CAUSE_COUNT] = {0};
        is_booked[account->hang.root_cause] = true;
        ARRAY_EACH (loss, &account->ledger)
            is_booked[loss->finding.root_cause] |=
                loss->finding.detail == DETAIL_XID ||
                loss->finding.lost_s >= LOSING_SHARE * account->working_s;
        for (const struct finding *warning = account->warnings;
             warning < account->warnings + WARNING_COUNT; warning++) {
            bool is_news =
                warning->root_cause != CAUSE_VRAM_FULL || was_kept_out ||
                (full && ending_is_bad(explanation->ending) && gpu_account_is_in_play(account));
            if (warning->seconds > 0 && is_news && !is_booked[warning->root_cause])
                (void)ARRAY_ADD(&explanation->warnings, *warning);
        }
        telling = was_kept_out ? full : telling;
    }
    return telling;
}

static void add_account(struct explanation *explanation, const struct gpu_account *account)
{
    struct gpu_total total = {account->index, .is_in_play = gpu_account_is_in_play(account),
                              .heat = account->heat};
    gpu_account_uses(account, total.uses);
    (void)ARRAY_ADD(&explanation->gpus, total);
    if (!total.is_in_play)
        return;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        explanation->phase_s[phase] += MAX(account->phase_s[phase], 0);
    gauge_sums_merge(&explanation->gauges, &account->gauges);
    ledger_merge(&explanation->losses, &account->ledger);
    ARRAY_EACH (episode, &account->episodes)
        (void)ARRAY_ADD(&explanation->episodes, *episode);
    explanation->episode_count += account->episode_count;
}

static bool waits_for_requests(const struct gpu_account *account)
{
    ARRAY_EACH (loss, &account->ledger)
        if (loss->finding.root_cause == CAUSE_NO_REQUESTS)
            return true;
    return false;
}

void accounts_close(struct accounts *accounts, struct explanation *explanation)
{
    bool any_worked = false, any_listed = false, any_in_play = false;
    if (!accounts->are_chosen)
        void_bystanders(accounts);
    ARRAY_EACH (account, &accounts->gpus) {
        adopt_unjudged(account, NULL);
        any_worked |= account->has_worked || account->working_s >= least_work_s ||
                      waits_for_requests(account);
        any_listed |= account->was_listed;
        any_in_play |= gpu_account_is_in_play(account);
    }
    explanation->never_used_gpu =
        explanation->has_gpu && accounts->is_of_named_program && !any_worked;
    adopt_unjudged(&accounts->stand_in, take_warnings(accounts, explanation));
    bool stands_in = accounts->gpus.count == 0 ||
                     (!any_worked && !any_listed && !accounts->are_chosen &&
                      (accounts->stand_in.has_worked ||
                       (!any_in_play && gpu_account_is_in_play(&accounts->stand_in))));
    struct gpu_account *judged = stands_in ? &accounts->stand_in : accounts->gpus.items;
    size_t count = stands_in ? 1 : accounts->gpus.count;
    for (size_t i = 0; i < count; i++) {
        freezes_apply(explanation, &judged[i]);
        add_account(explanation, &judged[i]);
    }
    for (size_t i = 0; i < accounts->gpus.count && explanation->gauges.known_s[GAUGE_GPU_UTIL] <= 0;
         i++)
        gauge_sums_merge(&explanation->gauges, &accounts->gpus.items[i].gauges);
    explanation_total(explanation);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        explanation->phase_s[phase] /= MAX(explanation->gpus_in_play, 1);
    status_judge(explanation, judged, count);
    code_rows_split(explanation);
    ledger_sort(&explanation->losses);
}
