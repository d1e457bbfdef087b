#include "views/job_words.h"

#include <ctype.h>

#include "base/file.h"
#include "base/translate.h"

enum {
    RUNS_TOLD = 6,   /* of numbers */
    GROUPS_TOLD = 3, /* of the culprits, and of the others */
};

static void append_numbers(struct buffer *out, const int *numbers, size_t count)
{
    size_t first = 0;
    for (int runs = 0; first < count && runs < RUNS_TOLD; runs++) {
        size_t end = first + 1;
        while (end < count && numbers[end] - 1 == numbers[end - 1])
            end++;
        end = end - first == 2 ? first + 1 : end;
        buffer_format(out, "%s%d",
                      first == 0     ? ""
                      : end == count ? _(" and ")
                                     : ", ",
                      numbers[first]);
        if (end - first > 1)
            buffer_format(out, "-%d", numbers[end - 1]);
        first = end;
    }
    if (first < count)
        buffer_format(out, _(" and %zu more"), count - first);
}

static bool has_several_hosts(const struct explanation *explanation)
{
    const struct recorded *recordings = explanation->recordings.items;
    for (size_t i = explanation->recordings.count; i-- > 1;)
        if (strcmp(recordings[i].host, recordings->host) != 0)
            return true;
    return false;
}

void words_ranks(struct buffer *out, const struct explanation *explanation, const int *numbers,
                 size_t count, int host)
{
    buffer_text(out, count == 1 ? _("rank ") : _("ranks "));
    append_numbers(out, numbers, count);
    if (explanation_host(explanation, host) && has_several_hosts(explanation))
        buffer_format(out, _(" on %s"), explanation_host(explanation, host));
}

static void append_place(struct buffer *out, const struct rank_group *rank_group)
{
    const struct place *place = &rank_group->place;
    buffer_text(out, *place->collective             ? place->collective
                     : place_waits_for_ranks(place) ? _("a collective")
                                                    : place->function);
    if (*rank_group->operands)
        buffer_format(out, _(" of %s"), rank_group->operands);
    if (*rank_group->process_group) {
        buffer_format(out, _(" (number %lld of group %s"), (long long)rank_group->sequence,
                      rank_group->process_group);
        buffer_format(out, "%s%s%s", *rank_group->purpose ? ", " : "", rank_group->purpose,
                      *place->file ? "; " : ")");
    }
    if (*place->file)
        buffer_format(out, "%s%s", *rank_group->process_group ? "" : " (",
                      path_last_part(place->file));
    if (*place->file && place->line)
        buffer_format(out, ":%d", place->line);
    buffer_text(out, *place->file ? ")" : "");
}

static void append_ending(struct buffer *out, const struct rank_group *rank_group)
{
    struct ending ending = rank_group->ending;
    if (ending.signal)
        buffer_format(out, _(", of signal %d"), ending.signal);
    else if (is_present(ending.status))
        buffer_format(out, _(", with status %.0f"), ending.status.number);
    else if (!ending.oom)
        buffer_text(out, _(", in a way that could not be read"));
    if (ending.oom)
        buffer_text(out, ending.oom == OOM_CGROUP
                             ? _(", from the OOM killer at its cgroup's memory limit")
                             : _(", from the kernel's OOM killer"));
    if (rank_group->xid)
        buffer_format(out, _(", after Xid error %d"), rank_group->xid);
}

/* For a thread that has no stack. */
static const char *awaited_by(enum wait_kind kind)
{
    switch (cause_of_wait(kind)) {
    case CAUSE_LOCK_WAIT:
        return _(" on a lock or a queue");
    case CAUSE_NETWORK_WAIT:
        return _(" on the network");
    case CAUSE_DISK_IO:
        return _(" on the disk");
    case CAUSE_TERMINAL_WAIT:
        return _(" at its terminal");
    case CAUSE_PEER_WAIT:
        return _(" on another process");
    default:
        return "";
    }
}

/* `culprits` is how many a group waits for, if that is to be said. */
static void append_stand(struct buffer *out, const struct rank_group *rank_group, bool is_plural,
                         size_t culprits)
{
    const struct place *place = &rank_group->place;
    bool waits = place_waits_for_ranks(place) || culprits > 0 || !place->key;
    if (!waits && place->kind <= WAIT_QUEUED)
        buffer_text(out, is_plural ? _("compute") : _("computes"));
    else if (!waits && cause_of_wait(place->kind) == CAUSE_SLEEPING)
        buffer_text(out, is_plural ? _("sleep") : _("sleeps"));
    else if (place->kind == WAIT_STOPPED)
        buffer_text(out, is_plural ? _("are stopped") : _("is stopped"));
    else
        buffer_text(out, is_plural ? _("wait") : _("waits"));
    if (culprits > 0)
        buffer_text(out, culprits == 1 ? _(" for it") : _(" for them"));
    else if (place->kind == WAIT_GPU)
        buffer_text(out, _(" for the GPU"));
    if (*place->function || *place->collective) {
        buffer_text(out, _(" in "));
        append_place(out, rank_group);
    } else if (culprits == 0) {
        buffer_text(out, awaited_by(place->kind));
    }
}

static void append_rank_state(struct buffer *out, const struct rank_group *rank_group,
                              bool is_plural, size_t culprits)
{
    static const char *const phrases[RANK_STATE_COUNT][2] = {
        [RANK_STATE_LATE] = {N_("comes late"), N_("come late")},
        [RANK_STATE_ENDED] = {N_("followed"), N_("followed")},
        [RANK_STATE_FAULTY_GPU] = {N_("has a GPU that failed"), N_("have GPUs that failed")},
        [RANK_STATE_AT_WORK] = {N_("was not waiting"), N_("were not waiting")},
        [RANK_STATE_GONE] = {N_("is gone, and how it ended cannot be had"),
                             N_("are gone, and how they ended cannot be had")},
        [RANK_STATE_UNSEEN] = {N_("was not seen"), N_("were not seen")},
        [RANK_STATE_NO_DUMP] = {N_("left no dump"), N_("left no dumps")},
        [RANK_STATE_NOT_ARRIVED] = {N_("has nothing pending, and never entered "),
                                    N_("have nothing pending, and never entered ")},
        [RANK_STATE_LEFT_BEHIND] = {N_("never finished, as its peers did, "),
                                    N_("never finished, as their peers did, ")},
    };
    if (rank_group->state == RANK_STATE_AT_PLACE) {
        append_stand(out, rank_group, is_plural, culprits);
    } else if (rank_group->state == RANK_STATE_ENDED && (rank_group->is_culprit || culprits == 0)) {
        buffer_text(out, rank_group->is_culprit ? _("ended first") : _("ended"));
        append_ending(out, rank_group);
    } else {
        buffer_text(out, translate(phrases[rank_group->state][is_plural]));
    }
    if (rank_group->state == RANK_STATE_NOT_ARRIVED || rank_group->state == RANK_STATE_LEFT_BEHIND)
        append_place(out, rank_group);
    if (rank_group->state == RANK_STATE_FAULTY_GPU && rank_group->xid)
        buffer_format(out, _(", with Xid error %d"), rank_group->xid);
}

void words_rank_state(struct buffer *out, const struct rank_group *rank_group, bool is_plural)
{
    append_rank_state(out, rank_group, is_plural,
                      !rank_group->is_culprit && rank_group->state == RANK_STATE_ENDED &&
                          !is_present(rank_group->ending.status));
}

static void append_group(struct buffer *out, const struct explanation *explanation,
                         const struct job *job, const struct rank_group *rank_group)
{
    size_t count = rank_group->ranks.count,
           culprits =
               job->trouble == TROUBLE_MISMATCH || rank_group->is_culprit ? 0 : job->culprits.count;
    if (count == (size_t)job->size)
        count == 2 ? buffer_text(out, _("both ranks"))
                   : buffer_format(out, _("all %zu ranks"), count);
    else if (count > 1 && !rank_group->is_culprit &&
             count + job->culprits.count == (size_t)job->size)
        buffer_format(out, _("the other %zu"), count);
    else
        words_ranks(out, explanation, rank_group->ranks.items, count, rank_group->host);
    buffer_char(out, ' ');
    append_rank_state(out, rank_group, count > 1, culprits);
}

static void append_stragglers(struct buffer *out, const struct explanation *explanation,
                              const struct job *job)
{
    struct buffer ranks = {0};
    int host = job->groups.count > 0 && job->bad_host < 0 ? job->groups.items->host : -1;
    words_ranks(&ranks, explanation, job->culprits.items, job->culprits.count, host);
    if (explanation_host(explanation, job->bad_host))
        buffer_format(out, _("the straggler is the host %s, with %s"),
                      explanation_host(explanation, job->bad_host), buffer_string(&ranks));
    else if (job->culprits.count == 1)
        buffer_format(out, _("the straggler is %s"), buffer_string(&ranks));
    else
        buffer_format(out,
                      job->takes_turns ? _("the stragglers are %s, in turns")
                                       : _("the stragglers are %s"),
                      buffer_string(&ranks));
    buffer_format(out, _(". The others wait for %.0f%% of their time"), 100 * job->waited_share);
    buffer_free(&ranks);
}

void words_trouble(struct buffer *out, const struct explanation *explanation, const struct job *job)
{
    size_t told[2] = {0}, untold[2] = {0};
    if (job->trouble == TROUBLE_STRAGGLERS) {
        append_stragglers(out, explanation, job);
        return;
    }
    if (job->trouble == TROUBLE_MISMATCH)
        buffer_text(out, _("the ranks' collectives do not match: "));
    else if (explanation_host(explanation, job->bad_host))
        buffer_format(out, _("the host %s is at fault: "),
                      explanation_host(explanation, job->bad_host));
    ARRAY_EACH (rank_group, &job->groups) {
        if (told[rank_group->is_culprit]++ >= GROUPS_TOLD &&
            rank_group->state != RANK_STATE_UNSEEN) {
            untold[rank_group->is_culprit] += rank_group->ranks.count;
            continue;
        }
        buffer_text(out, rank_group > job->groups.items ? "; " : "");
        append_group(out, explanation, job, rank_group);
    }
    if (untold[true] > 0)
        buffer_format(out, _("; more culprits: %zu"), untold[true]);
    if (untold[false] > 0)
        buffer_format(out, _("; ranks that are held up elsewhere: %zu"), untold[false]);
}

void words_trouble_as_sentence(struct buffer *out, const struct explanation *explanation,
                               const struct job *job)
{
    size_t start = out->length;
    words_trouble(out, explanation, job);
    if (out->length > start)
        out->data[start] = (char)toupper((unsigned char)out->data[start]);
}

const char *advice_for_job(const struct job *job)
{
    const struct rank_group *rank_group = job->groups.items;
    if (job->trouble <= TROUBLE_STRAGGLERS || !rank_group)
        return NULL;
    if (job->trouble == TROUBLE_MISMATCH)
        return _("Every rank must call the same collectives in the same order. Look for a branch "
                 "that only some "
                 "take, such as on the rank or on a batch's contents.");
    if (rank_group->ending.oom)
        return _("Use less memory on the host, with fewer workers or smaller caches, or raise the "
                 "job's limit.");
    if (rank_group->xid || rank_group->state == RANK_STATE_FAULTY_GPU ||
        rank_group->state == RANK_STATE_LEFT_BEHIND)
        return _("Look for an Xid or a PCIe error in that host's kernel log, and take the GPU out "
                 "of service if it comes again.");
    if (rank_group->state == RANK_STATE_ENDED && rank_group->is_culprit &&
        !is_present(rank_group->ending.status))
        return _("Read that rank's own output. Its status was lost because its parent reaped it at "
                 "once; "
                 "Linux keeps it from 6.15 on.");
    if (rank_group->state == RANK_STATE_ENDED && ending_is_clean(rank_group->ending))
        return _(
            "That rank finished before the others. Give every rank the same number of batches.");
    if (rank_group->state == RANK_STATE_ENDED && !rank_group->is_culprit)
        return _("They all ended alike, so look at what ended the job: its launcher, its scheduler "
                 "or a time limit.");
    if (rank_group->state == RANK_STATE_ENDED || rank_group->state == RANK_STATE_GONE ||
        rank_group->state == RANK_STATE_NO_DUMP)
        return _("Read that rank's own output, and its host's kernel log. The other ranks' errors "
                 "only follow from it.");
    if (rank_group->state == RANK_STATE_NOT_ARRIVED)
        return _("That rank is stuck on the host. Next time, run gpuwhy now there before the job "
                 "is ended, to see its line.");
    if (job->groups.items[job->groups.count - 1].state == RANK_STATE_UNSEEN &&
        (job->culprits.count == 0 || rank_group->state == RANK_STATE_UNSEEN))
        return _(
            "Look at every host: srun --overlap gpuwhy now -o look, and then gpuwhy explain look.");
    if (job->culprits.count == 0 && place_waits_for_ranks(&rank_group->place))
        return _("Every rank has arrived, so suspect the network or a GPU. NCCL_DEBUG=WARN and "
                 "each host's kernel log may say which.");
    return NULL;
}
