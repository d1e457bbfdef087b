#include "views/verdict.h"

#include "analysis/ramp.h"
#include "base/translate.h"
#include "views/advice.h"
#include "views/code_words.h"
#include "views/job_words.h"

/* A smaller loss gets a line only for an episode that people notice, of the second length. */
static const double least_share = 0.02, noticeable_s = 0.95;

/* Beside a loss that is so much larger, no episode is news. */
static const double least_of_largest = 0.002;

enum {
    JOBS_TOLD = 3
};

/* A smaller gain rounds to none. */
static const double least_speedup = 1.015;

void words_share(struct buffer *out, const struct explanation *explanation, double gpu_seconds)
{
    double percent = 100 * explanation_share(explanation, gpu_seconds);
    buffer_format(out, "%.*f%%", percent >= 0.005 && percent < 0.95 ? 1 + (percent < 0.095) : 0,
                  percent);
}

static void append_work(struct buffer *out, const struct explanation *explanation)
{
    struct buffer share = {0}, length = {0};
    words_share(&share, explanation, explanation->uses_in_play[USE_WORKING]);
    words_length(&length, explanation,
                 uses_total_s(explanation->uses_in_play) / explanation->gpus_in_play);
    if (explanation->gpus_in_play > 1 && explanation->gpus.items[0].index != STAND_IN)
        buffer_format(out, _("%d GPUs worked %s of %s"), explanation->gpus_in_play,
                      buffer_string(&share), buffer_string(&length));
    else if (explanation->gpus.items[0].index == STAND_IN)
        buffer_format(out, _("The program worked %s of %s"), buffer_string(&share),
                      buffer_string(&length));
    else
        buffer_format(out, _("The GPU worked %s of %s"), buffer_string(&share),
                      buffer_string(&length));
    double working_s = explanation->uses_in_play[USE_WORKING];
    double running_share = ratio(working_s, explanation->running_s);
    if (running_share >= explanation_share(explanation, working_s) + least_share)
        buffer_format(out, _(", and %.0f%% of the running phase"), 100 * running_share);
    buffer_text(out, ". ");
    buffer_free(&share);
    buffer_free(&length);
}

static void append_gpus(struct buffer *out, const struct explanation *explanation, uint64_t gpus,
                        int recording)
{
    int count = __builtin_popcountll(gpus);
    if (explanation->recordings.count > 1 && explanation_host(explanation, recording))
        buffer_format(out, "%s%s", explanation_host(explanation, recording),
                      count == 1 ? ", " : ": ");
    if (count == 1 && explanation->gpus.count > 1)
        buffer_format(out, "GPU %d: ", __builtin_ctzll(gpus));
    else if (count > 1 && count < explanation->gpus_in_play)
        buffer_format(out, _("%d GPUs: "), count);
}

static void append_owners(struct buffer *out, const struct explanation *explanation,
                          const struct loss *loss)
{
    struct rank_span ranks = loss->ranks;
    if (ranks.count == 0) {
        append_gpus(out, explanation, loss->gpus, loss->finding.recording);
        return;
    }
    if (ranks.count == ranks.of_job)
        buffer_text(out, _("every rank"));
    else
        words_ranks(out, explanation, &explanation->row_ranks.items[ranks.first], ranks.count,
                    ranks.host);
    if (ranks.count == 1 && __builtin_popcountll(loss->gpus) == 1)
        buffer_format(out, ", GPU %d", __builtin_ctzll(loss->gpus));
    buffer_text(out, ": ");
}

static void append_finding(struct buffer *out, const struct explanation *explanation,
                           const struct finding *finding)
{
    append_gpus(out, explanation, finding->gpu >= 0 ? UINT64_C(1) << finding->gpu : 0,
                finding->recording);
    words_finding(out, finding);
}

/* The job that the hang is of, or NULL. */
static const struct job *hung_job(const struct explanation *explanation)
{
    const struct job *job = explanation_troubled_job(explanation);
    return explanation->status == STATUS_HUNG && job && job->trouble >= TROUBLE_HANG &&
                   job->hang_s == explanation->hang.seconds
               ? job
               : NULL;
}

static void append_hang(struct buffer *out, const struct explanation *explanation)
{
    buffer_text(out, explanation->hang.seconds > 0 ? _("Hung for the last ") : _("Hung"));
    if (explanation->hang.seconds > 0)
        words_seconds(out, explanation->hang.seconds);
    buffer_text(out, ": ");
    if (hung_job(explanation))
        words_trouble(out, explanation, hung_job(explanation));
    else
        append_finding(out, explanation, &explanation->hang);
    buffer_text(out, ". ");
}

static void append_troubles(struct buffer *out, const struct explanation *explanation)
{
    for (size_t i = 0;
         explanation_troubled_job(explanation) && i < MIN(explanation->jobs.count, JOBS_TOLD);
         i++) {
        const struct job *job = &explanation->jobs.items[i];
        if (!job->trouble || job == hung_job(explanation))
            continue;
        if (i > 0)
            buffer_format(out, _("In another job, of %d ranks, "), job->size);
        (i > 0 ? words_trouble : words_trouble_as_sentence)(out, explanation, job);
        buffer_text(out, ". ");
    }
}

static void append_status(struct buffer *out, const struct explanation *explanation)
{
    static const char *const doubts[] = {
        [DOUBT_TOO_SHORT] = N_("Too short to judge."),
        [DOUBT_NOTHING_MEASURED] =
            N_("Nothing to judge by: for much of the time there is no GPU load and no "
               "progress. Record a GPU, or name a probe with --progress."),
        [DOUBT_NO_GPU_USED] = N_("No process used a GPU."),
        [DOUBT_ONLY_FULL_LOAD] = N_("Not known to be healthy: a hung GPU reads fully busy too, and "
                                    "nothing else showed progress."),
        [DOUBT_COUNT_STANDS_STILL] = N_("Not known to be healthy: its count of progress stands "
                                        "still, and a hung GPU reads fully busy too."),
        [DOUBT_HELD_DOWN] =
            N_("Not known to be healthy: the clock was held down, at a cost that is not known."),
        [DOUBT_KILLED] =
            N_("Not known to be healthy: its process on the GPU was killed at the end, "
               "whether by the command or by something else."),
        [DOUBT_XID] = N_("Not known to be healthy: the driver reported a fault."),
        [DOUBT_INCOMPLETE] = N_("Nothing went wrong in the part that it has."),
        [DOUBT_NO_ACTIVITY] =
            N_("The trace has no activity of a GPU, so there is nothing to judge. The profiler "
               "records that with ProfilerActivity.CUDA, and nsys with --trace=cuda."),
        [DOUBT_OUTSIDE_SPAN] =
            N_("Not known to be healthy: much of its steps lies before the GPU's first activity or "
               "after its last. Trace more steps, once the program has warmed up."),
        [DOUBT_CUSTOM_COLLECTIVES] =
            N_("Not known to be healthy: much of its work is in custom all-reduce or all-gather "
               "kernels, which may have been waiting for other ranks."),
        [DOUBT_NOTHING_PENDING] =
            N_("The dumps show no rank waiting for another, and cannot show more than that."),
    };
    if (explanation->status == STATUS_HUNG) {
        append_hang(out, explanation);
    } else if (explanation->status == STATUS_LOSING_TIME || explanation->status == STATUS_HEALTHY) {
        buffer_format(out, "%s ",
                      explanation->status == STATUS_HEALTHY ? _("Healthy.") : _("Losing time."));
    } else if (explanation->doubt == DOUBT_NO_ACTIVITY && explanation->wholeness == RUN_CUT_SHORT) {
        buffer_format(
            out, "%s ",
            _("The GPU's activities come last in a trace, and this one ends before them."));
    } else if (explanation->status == STATUS_UNKNOWN &&
               !(explanation->never_used_gpu && explanation->doubt == DOUBT_NO_GPU_USED)) {
        buffer_format(out, "%s ", translate(doubts[explanation->doubt]));
    }
    append_troubles(out, explanation);
    if (explanation->never_used_gpu && explanation->status != STATUS_HUNG &&
        explanation->doubt != DOUBT_TOO_SHORT)
        buffer_format(out, "%s ",
                      explanation->start_was_seen ? _("The program never used its GPU.")
                                                  : _("The program gave its GPU no work."));
    if (!ending_is_failure(explanation->ending) &&
        (ending_is_bad(explanation->ending) || explanation->ending.was_asked))
        buffer_text(out, _("The command was interrupted. "));
    else if (explanation->ending.is_hidden)
        buffer_format(out,
                      _("The command gave status 0, but its process on the GPU failed with %.0f. "),
                      explanation->ending.status.number);
    else if (explanation->ending.signal)
        buffer_format(out, _("The command was ended by signal %d. "), explanation->ending.signal);
    else if (ending_is_bad(explanation->ending))
        buffer_format(out, _("The command failed, with status %.0f. "),
                      explanation->ending.status.number);
}

void words_headline(struct buffer *out, const struct explanation *explanation)
{
    if (explanation->wholeness == RUN_CUT_SHORT)
        buffer_text(out, _("The recording was cut short, so it is incomplete. "));
    else if (explanation->wholeness >= RUN_LIMITED)
        buffer_text(out, _("The recording hit a limit, so it is incomplete. "));
    else if (explanation->wholeness == RUN_ENDED_EARLY)
        buffer_text(out, _("The command ran on after the recording, which has only its start. "));
    if (explanation->gpus_in_play > 0)
        append_work(out, explanation);
    append_status(out, explanation);
    if (explanation->unseen_ranks > 0 && explanation->jobs.count == 0)
        buffer_format(out, _("Ranks of its job that are not in the recording: %d. "),
                      explanation->unseen_ranks);
    out->length -= out->length > 0;
    /* They are little of the time that is lost, and all that a player notices. */
    if (explanation->late_frame_count > 0) {
        buffer_format(out, _(" Late frames: %llu. The longest took "),
                      (unsigned long long)explanation->late_frame_count);
        words_nanoseconds(out, explanation->longest_frame_s * NS_PER_S);
        buffer_char(out, '.');
    }
}

static bool is_worth_telling(const struct explanation *explanation, const struct loss *loss)
{
    bool is_noticed =
        loss->episode_count > 0 && (loss->finding.symptom == SYMPTOM_LATE_FRAME ||
                                    loss->episodes_s >= noticeable_s * (double)loss->episode_count);
    return is_noticed || explanation_share(explanation, loss->finding.lost_s) >= least_share;
}

size_t verdict_losses(const struct explanation *explanation, const struct loss *told[LOSSES_TOLD])
{
    size_t count = 0;
    ARRAY_EACH (loss, &explanation->losses)
        if (count < LOSSES_TOLD && is_worth_telling(explanation, loss) &&
            (count == 0 || loss->finding.lost_s >= least_of_largest * told[0]->finding.lost_s))
            told[count++] = loss;
    return count;
}

const char *verdict_rest(const struct explanation *explanation, enum use use)
{
    if (explanation_share(explanation, explanation->uses_in_play[use]) < least_share)
        return NULL;
    return use == USE_UNUSED ? _("not held by the program") : _("not measured");
}

static const struct loss *largest_fault(const struct explanation *explanation)
{
    ARRAY_EACH (loss, &explanation->losses)
        if (loss_counts(loss) && is_worth_telling(explanation, loss))
            return explanation->status <= STATUS_UNKNOWN ? NULL : loss;
    return NULL;
}

/* A lost card has no row, since what it would have done is not known. */
static const struct finding *outage_of(const struct explanation *explanation)
{
    ARRAY_EACH (episode, &explanation->episodes)
        if (episode->use == USE_UNMEASURED)
            return episode;
    return NULL;
}

const struct finding *verdict_culprit(const struct explanation *explanation)
{
    const struct loss *loss = largest_fault(explanation);
    if (explanation->status == STATUS_HUNG)
        return &explanation->hang;
    if (outage_of(explanation))
        return outage_of(explanation);
    if (explanation->warnings.count > 0 &&
        (!loss || explanation_share(explanation, loss->finding.lost_s) < LOSING_SHARE))
        return explanation->warnings.items;
    return loss ? &loss->finding : NULL;
}

static void append_rhythm(struct buffer *out, const struct explanation *explanation,
                          const struct loss *loss)
{
    struct buffer period = {0}, length = {0};
    if (loss->episode_count == 0 || 2 * loss->steady_s > loss->finding.lost_s)
        return;
    words_length(&length, explanation, loss->episodes_s / (double)loss->episode_count);
    /* Several GPUs of one program stall together. */
    uint64_t times = MAX(loss->episode_count / (uint64_t)loss_gpu_count(loss), 1);
    words_length(&period, explanation,
                 (double)(loss->last_episode_ns - loss->first_episode_ns) / NS_PER_S /
                     (double)MAX(times - 1, 1));
    if (times == 1)
        buffer_format(out, _(", once, for %s"), buffer_string(&length));
    else
        buffer_format(out, _(", every %s, for %s, %llu times"), buffer_string(&period),
                      buffer_string(&length), (unsigned long long)times);
    buffer_free(&period);
    buffer_free(&length);
}

void words_loss(struct buffer *out, const struct explanation *explanation, const struct loss *loss)
{
    append_owners(out, explanation, loss);
    if (loss->finding.phase != PHASE_RUNNING)
        buffer_text(out,
                    loss->finding.phase == PHASE_START_UP ? _("start-up: ") : _("shut-down: "));
    words_finding(out, &loss->finding);
    append_rhythm(out, explanation, loss);
    if (loss->waiters > 0 && loss->ranks.count < loss->ranks.of_job)
        buffer_format(out, loss->waiters == 1 ? _("; %d rank waits") : _("; %d ranks wait"),
                      loss->waiters);
    else if (loss->waiters > 0)
        buffer_text(out, _("; the others wait"));
}

void words_gain(struct buffer *out, const struct explanation *explanation, const struct loss *loss)
{
    double speedup = explanation_speedup(explanation, loss);
    if (cause_is_by_design(loss->finding.root_cause))
        buffer_text(out, _("by design"));
    else if (speedup >= least_speedup && speedup < HIGHEST_SPEEDUP &&
             explanation->status != STATUS_HUNG)
        buffer_format(out, _("up to %.*fx"), speedup < 1.095 ? 2 : speedup < 9.95, speedup);
}

void words_verdict(struct buffer *out, const struct explanation *explanation)
{
    const struct loss *loss = largest_fault(explanation);
    const struct finding *outage = outage_of(explanation);
    words_headline(out, explanation);
    if (explanation->status == STATUS_HUNG || (!loss && !outage))
        return;
    buffer_char(out, ' ');
    if (outage) {
        buffer_text(out, _("For "));
        words_seconds(out, outage->seconds);
        buffer_text(out, ", ");
        append_finding(out, explanation, outage);
    } else {
        words_share(out, explanation, loss->finding.lost_s);
        buffer_text(out, ": ");
        words_loss(out, explanation, loss);
    }
    buffer_char(out, '.');
}

static void append_warning(struct buffer *out, const struct explanation *explanation,
                           const struct finding *warning)
{
    buffer_format(out, "%s (%s), ", _("Warning"), cause_name(warning->root_cause));
    append_finding(out, explanation, warning);
    buffer_bytes(out, ".", 2);
}

static void append_choice(struct buffer *out, const struct explanation *explanation)
{
    struct buffer indexes = {0};
    ARRAY_EACH (gpu, &explanation->gpus)
        buffer_format(&indexes, "%s%d", indexes.length ? ", " : "", gpu->index);
    buffer_format(out, _("Of the %d GPUs that were recorded, only GPU %s was judged."),
                  __builtin_popcountll(explanation->recorded_gpus), buffer_string(&indexes));
    buffer_char(out, '\0');
    buffer_free(&indexes);
}

void words_warnings(struct buffer *out, const struct explanation *explanation)
{
    if (explanation->gpus_are_chosen &&
        (size_t)__builtin_popcountll(explanation->recorded_gpus) > explanation->gpus.count)
        append_choice(out, explanation);
    if (outage_of(explanation) && explanation->hang.root_cause != CAUSE_GPU_LOST)
        append_warning(out, explanation, outage_of(explanation));
    ARRAY_EACH (warning, &explanation->warnings)
        append_warning(out, explanation, warning);
    ARRAY_EACH (fault, &explanation->clock_faults) {
        buffer_format(out, "%s (%s), ", _("Warning"), cause_name(CAUSE_CLOCK_FAULT));
        words_clock_fault(out, fault);
        buffer_char(out, '\0');
    }
    if (stacks_are_missed(explanation, verdict_culprit(explanation)))
        words_withheld_stacks(out, explanation);
}

const char *verdict_advice(const struct explanation *explanation)
{
    const struct job *job = explanation_troubled_job(explanation);
    const struct finding *culprit = verdict_culprit(explanation);
    const char *of_job = job ? advice_for_job(job) : NULL;
    return of_job || !culprit ? of_job : advice_for(culprit);
}

gpu_picks verdict_gpus(const struct explanation *explanation, size_t count)
{
    gpu_picks picks = {0};
    struct idmap pick_by_seat = {0};
    size_t culprits = 0, kept = 0;
    ARRAY_EACH (gpu, &explanation->gpus)
        if (ARRAY_ADD(&picks, (struct gpu_pick){.gpu = gpu}))
            idmap_put(&pick_by_seat, gpu_seat(gpu->recording, gpu->index), picks.count - 1);
    ARRAY_EACH (job, &explanation->jobs) {
        ARRAY_EACH (rank, &job->ranks) {
            size_t position = rank->has_own_gpu
                                  ? idmap_get(&pick_by_seat, gpu_seat(rank->recording, rank->gpu))
                                  : IDMAP_NONE;
            if (position >= picks.count || picks.items[position].rank)
                continue;
            picks.items[position].rank = rank;
            culprits += picks.items[position].is_culprit = job_blames(job, rank->id.number);
        }
    }
    size_t others = count - MIN(culprits, count);
    ARRAY_EACH (pick, &picks) {
        if (kept == count || (!pick->is_culprit && others == 0))
            continue;
        others -= !pick->is_culprit;
        picks.items[kept++] = *pick;
    }
    picks.count = kept;
    idmap_free(&pick_by_seat);
    return picks;
}
