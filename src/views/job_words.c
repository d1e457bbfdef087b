#include "views/job_words.h"

#include <ctype.h>

#include "base/file.h"
#include "base/translate.h"

enum {
    RUNS_TOLD = 6,    /* of numbers */
    PARTIES_TOLD = 3, /* of the culprits, and of the others */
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

static void append_place(struct buffer *out, const struct party *party)
{
    const struct place *place = &party->place;
    buffer_text(out, *place->collective             ? place->collective
                     : place_waits_for_ranks(place) ? _("a collective")
                                                    : place->function);
    if (*party->operands)
        buffer_format(out, _(" of %s"), party->operands);
    if (*party->process_group) {
        buffer_format(out, _(" (number %lld of group %s"), (long long)party->sequence,
                      party->process_group);
        buffer_format(out, "%s%s%s", *party->purpose ? ", " : "", party->purpose,
                      *place->file ? "; " : ")");
    }
    if (*place->file)
        buffer_format(out, "%s%s", *party->process_group ? "" : " (", path_last_part(place->file));
    if (*place->file && place->line)
        buffer_format(out, ":%d", place->line);
    buffer_text(out, *place->file ? ")" : "");
}

static void append_ending(struct buffer *out, const struct party *party)
{
    struct ending ending = party->ending;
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
    if (party->xid)
        buffer_format(out, _(", after Xid error %d"), party->xid);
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

/* `culprits` is how many a party waits for, if that is to be said. */
static void append_stand(struct buffer *out, const struct party *party, bool is_plural,
                         size_t culprits)
{
    const struct place *place = &party->place;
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
        append_place(out, party);
    } else if (culprits == 0) {
        buffer_text(out, awaited_by(place->kind));
    }
}

static void append_plight(struct buffer *out, const struct party *party, bool is_plural,
                          size_t culprits)
{
    static const char *const phrases[PLIGHT_COUNT][2] = {
        [PLIGHT_LATE] = {N_("comes late"), N_("come late")},
        [PLIGHT_ENDED] = {N_("followed"), N_("followed")},
        [PLIGHT_FAULTY_GPU] = {N_("has a GPU that failed"), N_("have GPUs that failed")},
        [PLIGHT_AT_WORK] = {N_("was not waiting"), N_("were not waiting")},
        [PLIGHT_GONE] = {N_("is gone, and how it ended cannot be had"),
                         N_("are gone, and how they ended cannot be had")},
        [PLIGHT_UNSEEN] = {N_("was not seen"), N_("were not seen")},
        [PLIGHT_NO_DUMP] = {N_("left no dump"), N_("left no dumps")},
        [PLIGHT_NOT_ARRIVED] = {N_("has nothing pending, and never entered "),
                                N_("have nothing pending, and never entered ")},
        [PLIGHT_LEFT_BEHIND] = {N_("never finished, as its peers did, "),
                                N_("never finished, as their peers did, ")},
    };
    if (party->plight == PLIGHT_AT_PLACE) {
        append_stand(out, party, is_plural, culprits);
    } else if (party->plight == PLIGHT_ENDED && (party->is_culprit || culprits == 0)) {
        buffer_text(out, party->is_culprit ? _("ended first") : _("ended"));
        append_ending(out, party);
    } else {
        buffer_text(out, translate(phrases[party->plight][is_plural]));
    }
    if (party->plight == PLIGHT_NOT_ARRIVED || party->plight == PLIGHT_LEFT_BEHIND)
        append_place(out, party);
    if (party->plight == PLIGHT_FAULTY_GPU && party->xid)
        buffer_format(out, _(", with Xid error %d"), party->xid);
}

void words_plight(struct buffer *out, const struct party *party, bool is_plural)
{
    append_plight(out, party, is_plural,
                  !party->is_culprit && party->plight == PLIGHT_ENDED &&
                      !is_present(party->ending.status));
}

static void append_party(struct buffer *out, const struct explanation *explanation,
                         const struct job *job, const struct party *party)
{
    size_t count = party->ranks.count,
           culprits =
               job->trouble == TROUBLE_MISMATCH || party->is_culprit ? 0 : job->culprits.count;
    if (count == (size_t)job->size)
        count == 2 ? buffer_text(out, _("both ranks"))
                   : buffer_format(out, _("all %zu ranks"), count);
    else if (count > 1 && !party->is_culprit && count + job->culprits.count == (size_t)job->size)
        buffer_format(out, _("the other %zu"), count);
    else
        words_ranks(out, explanation, party->ranks.items, count, party->host);
    buffer_char(out, ' ');
    append_plight(out, party, count > 1, culprits);
}

static void append_stragglers(struct buffer *out, const struct explanation *explanation,
                              const struct job *job)
{
    struct buffer ranks = {0};
    int host = job->parties.count > 0 && job->bad_host < 0 ? job->parties.items->host : -1;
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
    ARRAY_EACH (party, &job->parties) {
        if (told[party->is_culprit]++ >= PARTIES_TOLD && party->plight != PLIGHT_UNSEEN) {
            untold[party->is_culprit] += party->ranks.count;
            continue;
        }
        buffer_text(out, party > job->parties.items ? "; " : "");
        append_party(out, explanation, job, party);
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
    const struct party *party = job->parties.items;
    if (job->trouble <= TROUBLE_STRAGGLERS || !party)
        return NULL;
    if (job->trouble == TROUBLE_MISMATCH)
        return _("Every rank must call the same collectives in the same order. Look for a branch "
                 "that only some "
                 "take, such as on the rank or on a batch's contents.");
    if (party->ending.oom)
        return _("Use less memory on the host, with fewer workers or smaller caches, or raise the "
                 "job's limit.");
    if (party->xid || party->plight == PLIGHT_FAULTY_GPU || party->plight == PLIGHT_LEFT_BEHIND)
        return _("Look for an Xid or a PCIe error in that host's kernel log, and take the GPU out "
                 "of service if it comes again.");
    if (party->plight == PLIGHT_ENDED && party->is_culprit && !is_present(party->ending.status))
        return _("Read that rank's own output. Its status was lost because its parent reaped it at "
                 "once; "
                 "Linux keeps it from 6.15 on.");
    if (party->plight == PLIGHT_ENDED && ending_is_clean(party->ending))
        return _(
            "That rank finished before the others. Give every rank the same number of batches.");
    if (party->plight == PLIGHT_ENDED && !party->is_culprit)
        return _("They all ended alike, so look at what ended the job: its launcher, its scheduler "
                 "or a time limit.");
    if (party->plight == PLIGHT_ENDED || party->plight == PLIGHT_GONE ||
        party->plight == PLIGHT_NO_DUMP)
        return _("Read that rank's own output, and its host's kernel log. The other ranks' errors "
                 "only follow from it.");
    if (party->plight == PLIGHT_NOT_ARRIVED)
        return _("That rank is stuck on the host. Next time, run gpuwhy now there before the job "
                 "is ended, to see its line.");
    if (job->parties.items[job->parties.count - 1].plight == PLIGHT_UNSEEN &&
        (job->culprits.count == 0 || party->plight == PLIGHT_UNSEEN))
        return _(
            "Look at every host: srun --overlap gpuwhy now -o look, and then gpuwhy explain look.");
    if (job->culprits.count == 0 && place_waits_for_ranks(&party->place))
        return _("Every rank has arrived, so suspect the network or a GPU. NCCL_DEBUG=WARN and "
                 "each host's kernel log may say which.");
    return NULL;
}
