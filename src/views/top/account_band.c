#include "views/top/account_band.h"

#include "base/translate.h"
#include "views/account_parts.h"
#include "views/advice.h"
#include "views/verdict.h"

enum {
    MARGIN = 6,
    GAIN_COLUMNS = 13,
};

/* Neighbours differ in their shade too, for a terminal without colours. */
static void look_of(const struct account_part *parts, size_t i, enum style *style, uint32_t *shade)
{
    static const enum style of_losses[] = {STYLE_BAD, STYLE_WARNING, STYLE_SECOND_ACCENT,
                                           STYLE_ACCENT};
    bool is_work = parts[i].family == FAMILY_WORKING,
         is_loss = !is_work && parts[i].family != FAMILY_NO_FAULT;
    *style = is_work   ? STYLE_GOOD
             : is_loss ? of_losses[(i - (parts->family == FAMILY_WORKING)) % COUNT_OF(of_losses)]
                       : STYLE_DIM;
    *shade = is_work ? U'█' : !is_loss ? U'·' : i % 2 ? U'▒' : U'░';
}

static void draw_account_bar(struct area row, const struct explanation *explanation)
{
    struct account_part parts[ACCOUNT_PART_LIMIT];
    struct buffer words = {0};
    size_t count = account_parts(explanation, parts);
    double done = 0;
    words_seconds(&words, explanation->duration_s);
    area_format(&row, STYLE_DIM, _("last %s "), count ? buffer_string(&words) : "");
    struct area bar = area_take_left(&row, row.width / 3);
    for (size_t i = 0; i < count; i++) {
        enum style style;
        uint32_t shade;
        look_of(parts, i, &style, &shade);
        int x = (int)lround(done * bar.width);
        for (done += explanation_share(explanation, parts[i].seconds); x < lround(done * bar.width);
             x++)
            area_put(bar, x, 0, shade, style);
        buffer_clear(&words);
        buffer_text(&words, "  ");
        words_share(&words, explanation, parts[i].seconds);
        buffer_format(&words, " %s", parts[i].label);
        if (canvas_text_width(row.canvas, buffer_string(&words)) <= row.width)
            area_write(&row, style, buffer_string(&words));
    }
    buffer_free(&words);
}

/* It takes a second row if it needs one, and leaves `spared_rows`. */
static void draw_loss(struct area *band, int spared_rows, const struct explanation *explanation,
                      const struct loss *loss)
{
    struct buffer words = {0}, figure = {0};
    words_loss(&words, explanation, loss);
    int rows = area_paragraph_rows(band->canvas, band->width - MARGIN - GAIN_COLUMNS,
                                   buffer_string(&words));
    struct area area = area_take_top(band, MIN(rows, MIN(band->height - spared_rows, 2)));
    struct area share = area_take_left(&area, MARGIN), gain = area_take_left(&area, GAIN_COLUMNS);
    words_share(&figure, explanation, loss->finding.lost_s);
    area_format(&share, STYLE_BOLD, "%4s", buffer_string(&figure));
    buffer_clear(&figure);
    words_gain(&figure, explanation, loss);
    area_write(&gain, STYLE_PLAIN, buffer_string(&figure));
    area_paragraph(area, STYLE_PLAIN, buffer_string(&words));
    buffer_free(&words);
    buffer_free(&figure);
}

void draw_account(struct area area, const struct explanation *explanation)
{
    const struct loss *losses[LOSSES_TOLD];
    size_t count = verdict_losses(explanation, losses), first = 0;
    if (explanation->gpus_in_play == 0)
        return;
    draw_account_bar(area_take_top(&area, 1), explanation);
    while (first < count && !loss_counts(losses[first]))
        first++;
    bool has_remedy =
        first < count &&
        explanation_share(explanation, losses[first]->finding.lost_s) >= LOSING_SHARE / 2;
    int remedy_rows = has_remedy ? MIN(area_paragraph_rows(area.canvas, area.width - MARGIN,
                                                           advice_for(&losses[first]->finding)),
                                       area.height / 2)
                                 : 0;
    for (size_t i = first; i < count && area.height > remedy_rows; i++)
        draw_loss(&area, remedy_rows, explanation, losses[i]);
    if (!has_remedy || area.height == 0)
        return;
    struct area margin = area_take_left(&area, MARGIN);
    area_write(&margin, STYLE_BOLD, _("try"));
    area_paragraph(area, STYLE_PLAIN, advice_for(&losses[first]->finding));
}
