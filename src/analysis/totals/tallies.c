#include "analysis/totals/tallies.h"

#include "analysis/demangle.h"
#include "base/clock.h"
#include "base/text.h"
#include "model/scopes/scope_events.h"
#include "model/signals/progress.h"

static void add(tally_list *tallies, struct tally tally, struct buffer *label)
{
    tally.label = strdup(buffer_string(label));
    struct tally *slot = tally.label ? ARRAY_PUSH(tallies) : NULL;
    if (slot)
        *slot = tally;
    else
        free(tally.label);
}

static bool is_kernels(const struct series *series)
{
    return series->type == SERIES_PROFILE &&
           (strstr(series->name, "kernel") || traced_kind(series) == TRACED_KERNELS);
}

/* Kernels of one name are pooled, whichever series they are of, and so are all in nanoseconds. */
double tally_scale(const struct series *series)
{
    return is_kernels(series) && series_unit_ns(series) > 0 ? series_unit_ns(series) : 1;
}

struct tally tally_described(const struct series *series, const struct profile_frame *frame,
                             const char *progress, struct buffer *label)
{
    struct tally tally = {.type = series->type,
                          .unit_ns = series_unit_ns(series) / tally_scale(series),
                          .is_kernel = is_kernels(series),
                          .traced = traced_kind(series),
                          .is_progress = progress_is_named(progress, series->name)};
    buffer_clear(label);
    if (tally.traced == TRACED_DEVICE_TIME && series_tag(series, "device"))
        buffer_format(label, "%.*s %s", (int)strcspn(series->name, "_"), series->name,
                      series_tag(series, "device"));
    else if (!frame || (!tally.is_kernel && tally.traced != TRACED_GAPS))
        series_label(label, series);
    if (frame) {
        buffer_text(label, label->length ? ": " : "");
        demangle_frame(label, series, frame->name);
    }
    tally.label = (char *)buffer_string(label);
    return tally;
}

static void add_series(tally_list *tallies, const struct series *series, const char *progress,
                       struct buffer *label)
{
    ARRAY_EACH (frame, &series->frames) {
        struct tally tally = tally_described(series, frame, progress, label);
        tally.count = (double)frame->samples;
        tally.total = tally_scale(series) * (double)frame->value;
        add(tallies, tally, label);
    }
    if (series->type == SERIES_PROFILE || (!series->has_value && series->histogram.count == 0))
        return;
    struct tally tally = tally_described(series, NULL, progress, label);
    tally.count = (double)series->histogram.count;
    tally.total = series_real(series, series->value);
    for (size_t i = 0; i < QUANTILE_COUNT; i++) {
        union amount quantile = {0};
        if (series_quantile(series, series_quantiles[i].share, &quantile))
            tally.quantiles[i] = measured(series_real(series, quantile));
    }
    add(tallies, tally, label);
}

const char *tally_scope(const struct tally *tally)
{
    static const char start[] = SCOPE_DURATIONS " scope=";
    return tally->type == SERIES_HISTOGRAM && text_starts_with(tally->label, start)
               ? tally->label + strlen(start)
               : NULL;
}

/* A kernel is the same whoever timed it. */
int tally_sort(const struct tally *tally)
{
    return 8 * (int)tally->type + (tally->is_kernel ? TRACED_KERNELS : (int)tally->traced);
}

int tally_compare(const void *left, const void *right)
{
    const struct tally *a = left;
    const struct tally *b = right;
    int order = strcmp(a->label, b->label);
    return order ? order : COMPARE(tally_sort(a), tally_sort(b));
}

static void pool(struct tally *tally, struct tally *other)
{
    tally->count += other->count;
    tally->total += other->total;
    tally->is_progress |= other->is_progress;
    tally->early_count += other->early_count;
    tally->early_total += other->early_total;
    for (size_t i = 0; i < QUANTILE_COUNT; i++)
        if (is_present(other->quantiles[i]) &&
            other->quantiles[i].number >= tally->quantiles[i].number)
            tally->quantiles[i] = other->quantiles[i];
    free(other->label);
}

static void pool_all(tally_list *tallies)
{
    size_t kept = 0;
    ARRAY_SORT(tallies, tally_compare);
    ARRAY_EACH (tally, tallies) {
        if (kept > 0 && tally_compare(&tallies->items[kept - 1], tally) == 0)
            pool(&tallies->items[kept - 1], tally);
        else
            tallies->items[kept++] = *tally;
    }
    tallies->count = kept;
}

/* Probes are found within a few ticks of attaching. Under `run`, everything starts from zero. */
void head_start_add(struct head_start *head_start, const struct run_info *info,
                    const struct tick *tick)
{
    if (tick->starts_run)
        head_start->run_began_ns = tick->monotonic_ns;
    if (!tick->signals || info->command_line ||
        tick->monotonic_ns - head_start->run_began_ns > info->interval_ns + NS_PER_S)
        return;
    struct buffer label = {0};
    ARRAY_EACH (series, &tick->signals->series) {
        if ((*series)->type == SERIES_GAUGE || idmap_has(&head_start->seen, (*series)->identity))
            continue;
        idmap_put(&head_start->seen, (*series)->identity, 0);
        add_series(&head_start->tallies, *series, NULL, &label);
    }
    buffer_free(&label);
}

void head_start_free(struct head_start *head_start)
{
    tallies_free(&head_start->tallies);
    idmap_free(&head_start->seen);
}

/* A kernel that its program timed is also in the profile of a library that was injected there. */
static bool is_traced_too(const struct signals *signals, const struct series *series)
{
    int pid = series_pid(series);
    if (!pid || strcmp(series->name, LAUNCHED_KERNELS) != 0)
        return false;
    ARRAY_EACH (other, &signals->series)
        if (traced_kind(*other) == TRACED_KERNELS && (*other)->frames.count > 0 &&
            series_pid(*other) == pid)
            return true;
    return false;
}

bool tallies_want(const struct signals *signals, const struct series *series)
{
    return series->origin != ORIGIN_MACHINE && !is_traced_too(signals, series);
}

/* Their labels are "device: use". */
static bool are_of_one_device(const struct tally *a, const struct tally *b)
{
    return a->traced == TRACED_DEVICE_TIME && b->traced == TRACED_DEVICE_TIME &&
           strncmp(a->label, b->label, strcspn(a->label, ":") + 1) == 0;
}

static void sum_device_times(tally_list *tallies)
{
    for (size_t first = 0, end; first < tallies->count; first = end) {
        struct tally *items = tallies->items;
        double sum = items[first].total;
        for (end = first + 1;
             end < tallies->count && are_of_one_device(&items[first], &items[end]);)
            sum += items[end++].total;
        for (size_t i = first; i < end; i++)
            items[i].total_of_all = sum;
    }
}

tally_list tallies_of(const struct signals *signals, const struct head_start *head_start,
                      const char *progress)
{
    tally_list tallies = {0};
    struct buffer label = {0};
    for (size_t i = 0; signals && i < signals->series.count; i++)
        if (tallies_want(signals, signals->series.items[i]))
            add_series(&tallies, signals->series.items[i], progress, &label);
    ARRAY_EACH (early, &head_start->tallies) {
        buffer_clear(&label);
        buffer_text(&label, early->label);
        add(&tallies,
            (struct tally){.type = early->type,
                           .is_kernel = early->is_kernel,
                           .traced = early->traced,
                           .unit_ns = early->unit_ns,
                           .early_count = early->count,
                           .early_total = early->total},
            &label);
    }
    buffer_free(&label);
    pool_all(&tallies);
    /* Of a time that was never recorded again, the mean so far is all that can be said. */
    ARRAY_EACH (tally, &tallies) {
        bool is_sum = tally->type == SERIES_COUNTER || tally->traced == TRACED_DEVICE_TIME;
        if (tally->count > tally->early_count || (is_sum && tally->total >= tally->early_total)) {
            tally->count -= tally->early_count;
            tally->total -= tally->early_total;
        }
    }
    sum_device_times(&tallies);
    return tallies;
}

void tallies_add_run(tally_list *tallies, tally_list run, size_t runs)
{
    ARRAY_EACH (tally, &run) {
        tally->total /= tally->type == SERIES_GAUGE ? (double)runs : 1;
        if (!ARRAY_ADD(tallies, *tally))
            free(tally->label);
    }
    ARRAY_FREE(&run);
    pool_all(tallies);
    sum_device_times(tallies);
}

/* NULL unless there is just one. */
static const struct tally *only_device(const tally_list *tallies)
{
    const struct tally *first = NULL;
    ARRAY_EACH (tally, tallies) {
        if (tally->traced == TRACED_DEVICE_TIME && first && !are_of_one_device(first, tally))
            return NULL;
        first = !first && tally->traced == TRACED_DEVICE_TIME ? tally : first;
    }
    return first;
}

void tallies_match_device(tally_list *tallies, const tally_list *others)
{
    const struct tally *theirs = only_device(tallies) ? only_device(others) : NULL;
    struct buffer label = {0};
    ARRAY_EACH (tally, tallies) {
        if (!theirs || tally->traced != TRACED_DEVICE_TIME)
            continue;
        buffer_clear(&label);
        buffer_format(&label, "%.*s%s", (int)strcspn(theirs->label, ":"), theirs->label,
                      tally->label + strcspn(tally->label, ":"));
        char *renamed = strdup(buffer_string(&label));
        free(renamed ? tally->label : NULL);
        tally->label = renamed ? renamed : tally->label;
    }
    buffer_free(&label);
    ARRAY_SORT(tallies, tally_compare);
}

static int compare_times(const void *left, const void *right)
{
    const struct tally *a = left;
    const struct tally *b = right;
    int order = COMPARE(b->total, a->total);
    return order ? order : tally_compare(a, b);
}

tally_list tallies_of_kernels(const struct signals *signals, const struct head_start *head_start)
{
    tally_list tallies = tallies_of(signals, head_start, NULL);
    size_t kept = 0;
    double whole_ns = 0;
    ARRAY_EACH (tally, &tallies) {
        if (tally->is_kernel && tally->total * tally->unit_ns > 0) {
            whole_ns += tally->total;
            tallies.items[kept++] = *tally;
        } else {
            free(tally->label);
        }
    }
    tallies.count = kept;
    ARRAY_EACH (tally, &tallies)
        tally->total_of_all = whole_ns;
    ARRAY_SORT(&tallies, compare_times);
    return tallies;
}

void tallies_free(tally_list *tallies)
{
    ARRAY_EACH (tally, tallies)
        free(tally->label);
    ARRAY_FREE(tallies);
}
