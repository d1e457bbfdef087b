#include "views/report/report_stacks.h"

#include "base/text.h"
#include "base/translate.h"
#include "views/code_words.h"
#include "views/freeze_words.h"
#include "views/text/freeze_text.h"
#include "views/words.h"

enum {
    NARROWEST_LABEL = 50, /* of the whole; less would show half a letter */
    NARROWEST_BOX = 200,  /* as a part of the whole */
    BOX_LIMIT = 600,
    LABEL_LIMIT = 200,
};

/* A stack from its thread inwards. Each part is a line: a hue, a label, a tab and a title. */
struct path {
    struct buffer text;
    uint64_t count;
};

typedef ARRAY(struct path) path_list;

enum {
    HUE_OF_THREADS = 215,
    HUE_OF_LIBRARIES = 190
};

/* Also empties the two. */
static void add_part(struct path *path, int hue, struct buffer *label, struct buffer *title)
{
    char part[LABEL_LIMIT];
    buffer_format(&path->text, "%03d", hue);
    for (struct buffer *words = label; words; words = words == label ? title : NULL) {
        TEXT_COPY(part, buffer_string(words->length ? words : label));
        text_append_clean(&path->text, part, '?', "");
        buffer_char(&path->text, words == label ? '\t' : '\n');
    }
    buffer_clear(label);
    buffer_clear(title);
}

static int hue_of(const char *file, size_t length)
{
    return (int)(text_hash_span(TEXT_HASH_SEED, file, length) % 60);
}

static void keep_path(path_list *paths, struct path path)
{
    buffer_string(&path.text);
    if (path.text.failed || path.count == 0 || !ARRAY_ADD(paths, path))
        buffer_free(&path.text);
}

static struct path path_of(const struct counted_stack *stack)
{
    struct path path = {.count = stack->count};
    struct stack_frame frames[STACK_DEPTH_LIMIT + 1];
    struct buffer label = {0}, title = {0};
    words_thread(&label, &stack->who);
    add_part(&path, HUE_OF_THREADS, &label, &title);
    for (size_t depth = stack_split(stack->frames, frames); depth-- > 0;) {
        freeze_words_frame(&label, &frames[depth], false);
        freeze_words_frame(&title, &frames[depth], true);
        add_part(&path, hue_of(frames[depth].file, frames[depth].file_length), &label, &title);
    }
    buffer_free(&label);
    buffer_free(&title);
    return path;
}

/* Of a run of frames that are not the user's, only the first and the last are worth a box. */
static struct path path_of_loss(const struct stack_time *time)
{
    struct path path = {.count = (uint64_t)MIN(1e9 * time->lost_s, 1e17)};
    const struct stack *levels[STACK_DEPTH_LIMIT];
    struct buffer label = {0}, title = {0};
    size_t depth = stack_unfold(time->stack, levels);
    buffer_text(&label, *time->who.name ? time->who.name : "?");
    add_part(&path, HUE_OF_THREADS, &label, &title);
    for (size_t i = 0; i < depth; i++) {
        bool is_users = levels[i]->author == AUTHOR_USER;
        if (!is_users && i > 0 && i + 1 < depth && levels[i - 1]->author != AUTHOR_USER &&
            levels[i + 1]->author != AUTHOR_USER)
            continue;
        (is_users ? words_frame : words_function)(&label, &levels[i]->frame);
        add_part(&path,
                 is_users ? hue_of(levels[i]->frame.file, strlen(levels[i]->frame.file))
                          : HUE_OF_LIBRARIES,
                 &label, &title);
    }
    buffer_free(&label);
    buffer_free(&title);
    return path;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(((const struct path *)left)->text.data, ((const struct path *)right)->text.data);
}

static void open_box(struct page *page, const char *line, uint64_t count, uint64_t parent_count,
                     uint64_t total)
{
    char part[LABEL_LIMIT];
    const char *label = line + 3, *title = strchr(label, '\t') + 1;
    buffer_format(page->out, "<div style=\"width:%.2f%%\"><span style=\"--hue:%.3s\" title=\"",
                  floor(1e4 * (double)count / (double)parent_count) / 100, line);
    text_copy_span(part, sizeof part, title, strcspn(title, "\n"));
    html_text(page, part);
    buffer_format(page->out, ": %.1f%%\">", 100.0 * (double)count / (double)total);
    text_copy_span(part, sizeof part, label,
                   count < total / NARROWEST_LABEL ? 0 : strcspn(label, "\t"));
    html_text(page, part);
    html_markup(page, "</span>");
}

/* The paths are sorted, so those under one box are in a row. */
static void append_boxes(struct page *page, const struct path *paths, size_t path_count,
                         uint64_t total)
{
    struct box {
        size_t end, offset; /* of its paths; and where its children's names are in them */
        uint64_t count;
    } open[STACK_DEPTH_LIMIT + 3] = {{path_count, 0, total}};
    size_t depth = 0, boxes = 0;
    for (size_t next = 0; depth > 0 || next < path_count;) {
        if (next == open[depth].end) {
            html_markup(page, "</div>");
            depth--;
            continue;
        }
        const char *line = paths[next].text.data + open[depth].offset;
        size_t length = strcspn(line, "\n") + 1;
        struct box box = {next, open[depth].offset + length, 0};
        do
            box.count += paths[box.end++].count;
        while (*line && box.end < open[depth].end &&
               strncmp(paths[box.end].text.data + open[depth].offset, line, length) == 0);
        if (!*line || box.count < total / NARROWEST_BOX || ++boxes > BOX_LIMIT) {
            next = box.end;
            continue;
        }
        open_box(page, line, box.count, open[depth].count, total);
        open[++depth] = box;
    }
}

/* The page's words are its caption. Also frees the paths. */
static void append_flame(struct page *page, path_list *paths, uint64_t total)
{
    ARRAY_SORT(paths, compare_paths);
    if (paths->count > 0) {
        html_words(page, "p class=\"note\"");
        html_markup(page, "<section class=\"flame\">");
        append_boxes(page, paths->items, paths->count, total);
        html_markup(page, "</section>");
    }
    buffer_clear(&page->words);
    ARRAY_EACH (path, paths)
        buffer_free(&path->text);
    ARRAY_FREE(paths);
}

void report_flame(struct page *page, const struct stack_tally *samples)
{
    path_list paths = {0};
    ARRAY_EACH (stack, &samples->stacks)
        keep_path(&paths, path_of(stack));
    buffer_format(&page->words,
                  _("Where the threads ran: %llu samples. A box calls those below it."),
                  (unsigned long long)samples->total);
    append_flame(page, &paths, samples->total);
}

void report_lost_flame(struct page *page, const struct stack_times *times)
{
    path_list paths = {0};
    struct buffer seconds = {0};
    uint64_t total = 0;
    ARRAY_EACH (time, &times->list)
        if (time->stack && time->lost_s > 0)
            keep_path(&paths, path_of_loss(time));
    ARRAY_EACH (path, &paths)
        total += path->count;
    if (total > 0)
        html_element(page, "h2", _("The code that lost it"));
    words_nanoseconds(&seconds, (double)total);
    buffer_format(&page->words,
                  _("The width of a box is the GPU time that was lost there, of the %s that have a "
                    "stack. A box calls those below it."),
                  buffer_string(&seconds));
    append_flame(page, &paths, total);
    buffer_free(&seconds);
}

static void append_fact(void *context, const char *label, const char *text, const char *stack)
{
    struct page *page = context;
    if (*label)
        html_element(page, "dt", label);
    html_markup(page, "<dd>");
    html_text(page, text);
    html_markup(page, stack ? "<ol class=\"stack\">" : "");
    for (struct stack_frame frame; stack_next_frame(&stack, &frame);) {
        freeze_words_frame(&page->words, &frame, true);
        html_words(page, "li");
    }
    html_markup(page, stack ? "</ol></dd>" : "</dd>");
}

/* The flame graph has the stacks. */
static void append_fact_without_stack(void *page, const char *label, const char *text,
                                      const char *stack)
{
    if (!stack)
        append_fact(page, label, text, NULL);
}

void report_freeze(struct page *page, const struct freeze *freeze)
{
    struct buffer gist = {0};
    freeze_words_gist(&gist, freeze);
    html_markup(page, "<dl class=\"freeze\">");
    append_fact(page, _("freeze"), buffer_string(&gist), NULL);
    freeze_words_wait(freeze, append_fact, page);
    freeze_words_meanwhile(freeze, append_fact_without_stack, page);
    html_markup(page, "</dl>");
    buffer_free(&gist);
}

void report_other_freezes(struct page *page, const struct explanation *explanation,
                          const episode_picks *listed)
{
    size_t count = 0;
    ARRAY_EACH (freeze, &explanation->freezes) {
        bool is_listed = false;
        ARRAY_EACH (episode, listed)
            is_listed |= (*episode)->freeze == *freeze;
        if (is_listed)
            continue;
        if (count++ == 0)
            html_element(page, "h2", _("Other freezes"));
        html_markup(page, "<details class=\"finding\">");
        freeze_text_heading(&page->words, *freeze);
        page->words.length -= page->words.length > 0;
        html_words(page, "summary");
        report_freeze(page, *freeze);
        report_flame(page, &(*freeze)->samples);
        html_markup(page, "</details>\n");
    }
}
