#include "cli/fail_on.h"

#include "analysis/ramp.h"
#include "base/text.h"
#include "base/translate.h"
#include "cli/command.h"
#include "cli/system/console.h"

static bool take_condition(struct fail_on *fail_on, const char *word)
{
    struct value share = measured(0);
    for (enum status status = STATUS_UNKNOWN; status <= STATUS_HUNG; status++) {
        if (strcmp(word, status_name(status)) != 0)
            continue;
        fail_on->status = fail_on->status ? MIN(fail_on->status, status) : status;
        return true;
    }
    if (!options_parse_percent(word, &share.number) || share.number > 100)
        return false;
    fail_on->lost_pct = is_present(fail_on->lost_pct) && fail_on->lost_pct.number < share.number
                            ? fail_on->lost_pct
                            : share;
    return true;
}

static bool set_conditions(void *field, const char *value, struct error *error)
{
    char word[40];
    for (const char *at = value;; at++) {
        size_t length = strcspn(at, ",");
        text_copy_span(word, sizeof word, at, length);
        if (length >= sizeof word || !take_condition(field, word))
            return error_usage(
                error,
                "--fail-on takes unknown, losing_time, failed, hung or a percentage, not '%s'",
                value);
        if (!*(at += length))
            return true;
    }
}

void fail_on_option(struct option_list *options, struct fail_on *fail_on)
{
    static const struct option_spec spec = {0,
                                            "fail-on",
                                            N_("WHEN"),
                                            N_("exit with 3 on this status or a worse one, or "
                                               "if\nmore than this share is lost: hung,20%"),
                                            .apply = set_conditions,
                                            .choices = "unknown losing_time failed hung"};
    options_add(options, &spec, 1, fail_on);
}

int fail_on_judge(const struct fail_on *fail_on, const struct explanation *explanation)
{
    struct error notice;
    double lost_s = 0;
    ARRAY_EACH (loss, &explanation->losses)
        lost_s += loss_counts(loss) ? loss->finding.lost_s : 0;
    double lost_pct = 100 * ratio(lost_s, explanation->running_s);
    bool has_share = is_present(fail_on->lost_pct);
    int exit_code = EXIT_WORSE;
    if (fail_on->status && explanation->status >= fail_on->status) {
        error_set(&notice, "--fail-on: the status is %s", status_name(explanation->status));
    } else if (has_share && lost_pct > fail_on->lost_pct.number) {
        error_set(&notice, "--fail-on: %.1f%% of the running phase was lost", lost_pct);
    } else if ((has_share || fail_on->status) && explanation->wholeness >= RUN_GAPPED) {
        error_set(&notice,
                  "--fail-on: the recording is incomplete, and what it lacks may be worse");
        exit_code = EXIT_FAILED;
    } else if (has_share &&
               (explanation->running_s <= 0 || explanation->doubt == DOUBT_NOTHING_MEASURED)) {
        error_set(&notice, "--fail-on: the share that was lost is not known");
        exit_code = EXIT_FAILED;
    } else {
        return EXIT_OK;
    }
    console_notice(&notice);
    return exit_code;
}
