#include "views/prometheus/prometheus.h"

#include <math.h>

#include "base/text.h"
#include "model/signals/series_json.h"
#include "views/prometheus/prometheus_names.h"

/* A series gives one or more families: a histogram also its range, a profile also its samples. */
enum part {
    MAIN,
    MINIMUM,
    MAXIMUM,
    SAMPLES,
};

/* Changing names to Prometheus's rules is slow, so it is done once and kept with the series. */
struct exposition {
    struct unit_change unit;
    const char *labels;
    char name[];
};

struct entry {
    const struct series *series;
    const struct exposition *exposition;
    enum part part;
    const char *ending; /* with the name, it makes the family */
    uint64_t family_hash;
};

struct metrics_page {
    struct buffer *out;
    ARRAY(struct entry) entries;
    struct buffer labels;
    struct buffer scratch;
};

static const char *type_of(const struct entry *entry)
{
    if (entry->part == MINIMUM || entry->part == MAXIMUM || entry->series->type == SERIES_GAUGE)
        return "gauge";
    return entry->series->type == SERIES_HISTOGRAM ? "histogram" : "counter";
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

static void make_labels(struct metrics_page *page, const struct series *series)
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

static const struct exposition *exposition_of(struct metrics_page *page, struct series *series)
{
    if (series->exposition)
        return series->exposition;
    make_labels(page, series);
    buffer_clear(&page->scratch);
    struct unit_change unit = prometheus_metric_name(&page->scratch, series->name, series->type);
    size_t name_size = page->scratch.length + 1;
    struct exposition *kept = malloc(sizeof *kept + name_size + page->labels.length + 1);
    if (kept) {
        kept->unit = unit;
        memcpy(kept->name, buffer_string(&page->scratch), name_size);
        kept->labels =
            memcpy(kept->name + name_size, buffer_string(&page->labels), page->labels.length + 1);
    }
    return series->exposition = kept;
}

static void add_entry(struct metrics_page *page, struct series *series, enum part part,
                      const char *ending)
{
    struct entry entry = {series, exposition_of(page, series), part, ending, 0};
    if (entry.exposition)
        entry.family_hash = text_hash(text_hash(TEXT_HASH_SEED, entry.exposition->name), ending);
    page->out->failed |= !entry.exposition || !ARRAY_ADD(&page->entries, entry);
}

static void add_entries(struct metrics_page *page, struct series *series)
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

/* As strcmp() would have their whole names: one's ending can be a part of the other's name. */
static int compare_families(const struct entry *a, const struct entry *b)
{
    const char *left[] = {a->exposition->name, a->ending};
    const char *right[] = {b->exposition->name, b->ending};
    for (;; left[!*left[0]]++, right[!*right[0]]++) {
        unsigned char mine = (unsigned char)*left[!*left[0]];
        unsigned char theirs = (unsigned char)*right[!*right[0]];
        if (mine != theirs || !mine)
            return COMPARE(mine, theirs);
    }
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    if (a->family_hash != b->family_hash)
        return compare_families(a, b);
    int order = strcmp(a->exposition->labels, b->exposition->labels);
    return order ? order : series_compare(&a->series, &b->series);
}

static void append_amount(struct buffer *out, const struct entry *entry, union amount amount)
{
    struct unit_change unit = entry->exposition->unit;
    double real = series_real(entry->series, amount) * unit.multiplier / unit.divisor;
    if (!entry->series->is_real && unit.multiplier == unit.divisor)
        buffer_unsigned(out, amount.whole);
    else if (isfinite(real))
        buffer_real(out, real);
    else
        buffer_text(out, isnan(real) ? "NaN" : real > 0 ? "+Inf" : "-Inf");
}

/* Up to the value. `extra` is one more label, or NULL. */
static void begin_sample(struct metrics_page *page, const struct entry *entry, const char *ending,
                         const char *extra, const char *extra_value)
{
    struct buffer *out = page->out;
    const char *labels = entry->exposition->labels;
    buffer_text(out, entry->exposition->name);
    buffer_text(out, entry->ending);
    buffer_text(out, ending);
    if (*labels || extra) {
        buffer_char(out, '{');
        buffer_text(out, labels);
        if (extra) {
            buffer_text(out, *labels ? "," : "");
            buffer_text(out, extra);
            append_label_value(out, extra_value);
        }
        buffer_char(out, '}');
    }
    buffer_char(out, ' ');
}

static void append_count(struct metrics_page *page, const struct entry *entry, const char *ending,
                         const char *bound, uint64_t count)
{
    begin_sample(page, entry, ending, bound ? "le" : NULL, bound);
    buffer_unsigned(page->out, count);
    buffer_char(page->out, '\n');
}

static void append_value(struct metrics_page *page, const struct entry *entry, const char *ending,
                         union amount amount)
{
    begin_sample(page, entry, ending, NULL, NULL);
    append_amount(page->out, entry, amount);
    buffer_char(page->out, '\n');
}

/* Each bucket is a series to Prometheus, so probes get four to a power of two, from min to max. */
static void append_histogram(struct metrics_page *page, const struct entry *entry)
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

static void append_profile(struct metrics_page *page, const struct entry *entry)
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

static void append_entry(struct metrics_page *page, const struct entry *entry)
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

static void begin_family(struct metrics_page *page, const struct entry *entry)
{
    static const char *const parts[] = {"", "Lowest value. ", "Highest value. ",
                                        "Times added to. "};
    const struct series *series = entry->series;
    const char *fallback = series->origin == ORIGIN_ENGINE ? "From the engine's own metrics"
                                                           : "A probe in the program";
    const char *name = entry->exposition->name;
    buffer_format(page->out, "# HELP %s%s %s%s\n# TYPE %s%s %s\n", name, entry->ending,
                  parts[entry->part], series->help ? series->help : fallback, name, entry->ending,
                  type_of(entry));
}

static void append_entries(struct metrics_page *page, size_t *clashes)
{
    const struct entry *first = NULL;
    const struct entry *last = NULL;
    ARRAY_EACH (entry, &page->entries) {
        if (!first || first->family_hash != entry->family_hash) {
            begin_family(page, first = entry);
            last = NULL;
        }
        /* A scraper refuses the whole page for one series that is there twice. */
        if (strcmp(type_of(first), type_of(entry)) != 0 ||
            (last && strcmp(last->exposition->labels, entry->exposition->labels) == 0))
            ++*clashes;
        else
            append_entry(page, last = entry);
    }
}

void prometheus_text(struct buffer *out, const struct signals *signals)
{
    struct metrics_page page = {.out = out};
    size_t clashes = 0;
    ARRAY_EACH (series, &signals->series)
        add_entries(&page, *series);
    ARRAY_SORT(&page.entries, compare_entries);
    append_entries(&page, &clashes);
    if (clashes > 0)
        buffer_format(out,
                      "# HELP gpuwhy_clashing_series Left out, since another has the same name and "
                      "labels here\n"
                      "# TYPE gpuwhy_clashing_series gauge\ngpuwhy_clashing_series %zu\n",
                      clashes);
    buffer_text(out,
                "# HELP gpuwhy_build_info The version of gpuwhy\n# TYPE gpuwhy_build_info gauge\n"
                "gpuwhy_build_info{version=\"" GPUWHY_VERSION "\"} 1\n");

    ARRAY_FREE(&page.entries);
    buffer_free(&page.labels);
    buffer_free(&page.scratch);
}
