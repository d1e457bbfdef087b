#include "views/prometheus.h"

#include <math.h>

#include "base/text.h"
#include "model/series_json.h"
#include "views/prometheus_names.h"

/* A series gives one or more families: a histogram also its range, a profile also its samples. */
enum part {
    MAIN,
    MINIMUM,
    MAXIMUM,
    SAMPLES,
};

struct entry {
    char *family;
    size_t order;
    const struct series *series;
    enum part part;
    struct unit_change unit;
};

struct page {
    struct buffer *out;
    ARRAY(struct entry) entries;
    struct buffer labels;
    struct buffer scratch;
    struct idmap seen; /* label sets in this family: two tags can come out alike */
};

static const char *type_of(const struct entry *entry)
{
    if (entry->part == MINIMUM || entry->part == MAXIMUM || entry->series->type == SERIES_GAUGE)
        return "gauge";
    return entry->series->type == SERIES_HISTOGRAM ? "histogram" : "counter";
}

static void add_entry(struct page *page, const struct series *series, enum part part,
                      const char *ending)
{
    buffer_clear(&page->scratch);
    struct entry entry = {.order = page->entries.count, .series = series, .part = part};
    entry.unit = prometheus_metric_name(&page->scratch, series->name, series->type);
    buffer_text(&page->scratch, ending);
    entry.family = strdup(buffer_string(&page->scratch));
    if (entry.family && ARRAY_RESERVE(&page->entries, page->entries.count + 1)) {
        page->entries.items[page->entries.count++] = entry;
    } else {
        free(entry.family);
        page->out->failed = true;
    }
}

static void add_entries(struct page *page, const struct series *series)
{
    if (series->type == SERIES_PROFILE && series->frames.count > 0) {
        add_entry(page, series, MAIN, "_total");
        add_entry(page, series, SAMPLES, "_samples_total");
    } else if (series->type == SERIES_HISTOGRAM ? series_is_shown(series) : series->has_value) {
        add_entry(page, series, MAIN, series->type == SERIES_COUNTER ? "_total" : "");
    }
    if (series->histogram.has_range && series_is_shown(series)) {
        add_entry(page, series, MINIMUM, "_min");
        add_entry(page, series, MAXIMUM, "_max");
    }
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    int order = strcmp(a->family, b->family);
    return order ? order : COMPARE(a->order, b->order);
}

static void append_label_value(struct buffer *out, const char *value)
{
    buffer_text(out, "=\"");
    while (*value) {
        const char *start = value;
        uint32_t character = text_next_character(&value);
        if (character == '\n')
            buffer_text(out, "\\n");
        else if (character == '"' || character == '\\')
            buffer_format(out, "\\%c", (char)character);
        else if (text_is_printable(character))
            buffer_bytes(out, start, (size_t)(value - start));
        else /* spelled out, so that names which differ only here stay apart */
            for (; start < value; start++)
                buffer_format(out, "\\\\x%02x", (unsigned char)*start);
    }
    buffer_char(out, '"');
}

static void make_labels(struct page *page, const struct series *series)
{
    uint64_t names[TAG_LIMIT] = {0};
    buffer_clear(&page->labels);
    for (size_t i = 0; i < series->tag_count; i++) {
        /* To Prometheus, an empty label is no label. */
        if (!*series->tags[i].value)
            continue;
        buffer_clear(&page->scratch);
        prometheus_label_name(&page->scratch, series->tags[i].key);
        names[i] = text_hash(TEXT_HASH_SEED, buffer_string(&page->scratch));
        for (size_t earlier = 0; earlier < i; earlier++)
            if (names[earlier] == names[i])
                buffer_format(&page->scratch, "_%zu", i);
        buffer_text(&page->labels, page->labels.length > 0 ? "," : "");
        buffer_text(&page->labels, buffer_string(&page->scratch));
        append_label_value(&page->labels, series->tags[i].value);
    }
}

static void append_amount(struct buffer *out, const struct entry *entry, union amount amount)
{
    double real = series_real(entry->series, amount) * entry->unit.multiplier / entry->unit.divisor;
    if (!entry->series->is_real && entry->unit.multiplier == entry->unit.divisor)
        buffer_unsigned(out, amount.whole);
    else if (isfinite(real))
        buffer_real(out, real);
    else
        buffer_text(out, isnan(real) ? "NaN" : real > 0 ? "+Inf" : "-Inf");
}

/* Up to the value. `extra` is one more label, or NULL. */
static void begin_sample(struct page *page, const struct entry *entry, const char *ending,
                         const char *extra, const char *extra_value)
{
    struct buffer *out = page->out;
    buffer_text(out, entry->family);
    buffer_text(out, ending);
    if (page->labels.length > 0 || extra) {
        buffer_char(out, '{');
        buffer_text(out, buffer_string(&page->labels));
        if (extra) {
            buffer_text(out, page->labels.length > 0 ? "," : "");
            buffer_text(out, extra);
            append_label_value(out, extra_value);
        }
        buffer_char(out, '}');
    }
    buffer_char(out, ' ');
}

static void append_count(struct page *page, const struct entry *entry, const char *ending,
                         const char *bound, uint64_t count)
{
    begin_sample(page, entry, ending, bound ? "le" : NULL, bound);
    buffer_unsigned(page->out, count);
    buffer_char(page->out, '\n');
}

static void append_value(struct page *page, const struct entry *entry, const char *ending,
                         union amount amount)
{
    begin_sample(page, entry, ending, NULL, NULL);
    append_amount(page->out, entry, amount);
    buffer_char(page->out, '\n');
}

/* Each bucket is a series to Prometheus, so probes get four to a power of two, from min to max. */
static void append_histogram(struct page *page, const struct entry *entry)
{
    const struct series *series = entry->series;
    const struct histogram *histogram = &series->histogram;
    uint64_t below = 0;
    for (size_t i = 0; i < histogram->counts.count; i++) {
        union amount limit = series_bin_limit(series, i);
        uint64_t next = limit.whole + 1;
        below += histogram->counts.items[i];
        if (!series->is_real && (below == 0 || (next && next >> __builtin_ctzll(next) > 7)))
            continue;
        buffer_clear(&page->scratch);
        append_amount(&page->scratch, entry, limit);
        append_count(page, entry, "_bucket", buffer_string(&page->scratch), below);
        if (!series->is_real && below == histogram->count)
            break;
    }
    append_count(page, entry, "_bucket", "+Inf", histogram->count);
    if (series->has_value)
        append_value(page, entry, "_sum", series->value);
    append_count(page, entry, "_count", NULL, histogram->count);
}

static void append_profile(struct page *page, const struct entry *entry)
{
    ARRAY_EACH (frame, &entry->series->frames) {
        begin_sample(page, entry, "", "frame", frame->name);
        if (entry->part == SAMPLES)
            buffer_unsigned(page->out, frame->samples);
        else
            append_amount(page->out, entry, (union amount){.whole = frame->value});
        buffer_char(page->out, '\n');
    }
}

static void append_entry(struct page *page, const struct entry *entry)
{
    const struct series *series = entry->series;
    if (entry->part == MINIMUM || entry->part == MAXIMUM)
        append_value(page, entry, "",
                     entry->part == MINIMUM ? series->histogram.min : series->histogram.max);
    else if (series->type == SERIES_HISTOGRAM)
        append_histogram(page, entry);
    else if (series->type == SERIES_PROFILE)
        append_profile(page, entry);
    else
        append_value(page, entry, "", series->value);
}

static void begin_family(struct page *page, const struct entry *entry)
{
    static const char *const parts[] = {"", "Lowest value. ", "Highest value. ",
                                        "Times added to. "};
    const struct series *series = entry->series;
    const char *fallback = series->origin == ORIGIN_ENGINE ? "From the engine's own metrics"
                                                           : "A probe in the program";
    buffer_format(page->out, "# HELP %s %s%s\n# TYPE %s %s\n", entry->family, parts[entry->part],
                  series->help ? series->help : fallback, entry->family, type_of(entry));
    idmap_clear(&page->seen);
}

void prometheus_text(struct buffer *out, const struct signals *signals)
{
    struct page page = {.out = out};
    const struct series **sorted = signals_sorted(signals);
    out->failed |= !sorted;
    for (const struct series **series = sorted; sorted && *series; series++)
        add_entries(&page, *series);
    free(sorted);
    ARRAY_SORT(&page.entries, compare_entries);

    size_t clashes = 0;
    const struct entry *first = NULL;
    ARRAY_EACH (entry, &page.entries) {
        if (!first || strcmp(first->family, entry->family) != 0)
            begin_family(&page, first = entry);
        make_labels(&page, entry->series);
        uint64_t labels = text_hash(TEXT_HASH_SEED, buffer_string(&page.labels));
        /* A scraper refuses the whole page for one series that is there twice. */
        if (strcmp(type_of(first), type_of(entry)) != 0 ||
            idmap_get(&page.seen, labels) != IDMAP_NONE)
            clashes++;
        else if (idmap_put(&page.seen, labels, 0))
            append_entry(&page, entry);
    }
    if (clashes > 0)
        buffer_format(out,
                      "# HELP gpuwhy_clashing_series Left out, since another has the same name and "
                      "labels here\n"
                      "# TYPE gpuwhy_clashing_series gauge\ngpuwhy_clashing_series %zu\n",
                      clashes);
    buffer_text(out,
                "# HELP gpuwhy_build_info The version of gpuwhy\n# TYPE gpuwhy_build_info gauge\n"
                "gpuwhy_build_info{version=\"" GPUWHY_VERSION "\"} 1\n");

    ARRAY_EACH (entry, &page.entries)
        free(entry->family);
    ARRAY_FREE(&page.entries);
    buffer_free(&page.labels);
    buffer_free(&page.scratch);
    idmap_free(&page.seen);
}
