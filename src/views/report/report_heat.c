#include "views/report/report_heat.h"

#include "analysis/ramp.h"
#include "base/json.h"
#include "base/translate.h"
#include "views/account_parts.h"
#include "views/verdict.h"

enum {
    ROW_LIMIT = 1024 /* the culprits are sure of one */
};

static void append_label(struct buffer *out, const struct gpu_pick *pick)
{
    struct buffer label = {0};
    if (pick->rank)
        buffer_format(&label, "rank %d", pick->rank->id.number);
    else if (pick->gpu->index == STAND_IN)
        buffer_text(&label, _("program"));
    else
        buffer_format(&label, "GPU %d", pick->gpu->index);
    json_string(out, "label", buffer_string(&label));
    buffer_free(&label);
}

/* A rank that waits for another may read busy, so that its wait has no place in time. */
static void append_row(struct buffer *out, const struct gpu_pick *pick, int recording,
                       int64_t origin_ns)
{
    const struct heat_row *heat = &pick->gpu->heat;
    double cell_s = (double)heat->cell_ns / NS_PER_S, placed_s = 0, lost_s = 0;
    bool is_victim = pick->rank && pick->rank->standing == STANDING_VICTIM;
    json_begin_object(out, NULL);
    append_label(out, pick);
    json_real(out, "gpu", pick->gpu->recording == recording ? (double)pick->gpu->index : NAN);
    json_boolean(out, "is_culprit", pick->is_culprit);
    json_real(out, "origin",
              heat->count ? (double)(heat->origin_ns + (pick->rank ? pick->rank->offset_ns : 0) -
                                     origin_ns) /
                                NS_PER_S
                          : 0);
    json_real(out, "length", cell_s);
    json_begin_array(out, "cells");
    for (const struct heat_cell *cell = heat->cells; cell < heat->cells + heat->count; cell++) {
        placed_s += cell->lost_s;
        if (cell->lost_s < 0.005 * cell_s)
            continue;
        json_integer(out, NULL, cell->number);
        json_integer(out, NULL, (int64_t)MIN(round(100 * cell->lost_s / cell_s), 100));
        json_integer(out, NULL, is_victim ? CAUSE_COMMUNICATION_BOUND : cell->cause);
    }
    json_end_array(out);
    for (enum use use = USE_SLOWED; use <= USE_IDLE; use++)
        lost_s += pick->gpu->uses[use];
    json_fixed(out, "waits",
               is_victim ? 100 * ratio(MAX(lost_s - placed_s, 0), uses_held_s(pick->gpu->uses)) : 0,
               0);
    json_end_object(out);
}

void report_heat_json(struct buffer *out, const struct explanation *whole, int recording,
                      int64_t origin_ns)
{
    gpu_picks picks = verdict_gpus(whole, ROW_LIMIT);
    ARRAY_EACH (pick, &picks)
        if (pick->rank && pick->gpu->recording == recording) {
            origin_ns += pick->rank->offset_ns;
            break;
        }
    json_begin_object(out, "heat");
    json_string(out, "title", _("lost time, by cause"));
    json_string(out, "source",
                whole->jobs.count
                    ? _("the stronger the colour, the more was lost; a wait that reads busy is "
                        "spread over its row")
                    : _("the account; the more that was lost, the stronger the colour"));
    json_integer(out, "waiting", CAUSE_COMMUNICATION_BOUND);
    json_begin_array(out, "causes");
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        json_begin_array(out, NULL);
        json_string(out, NULL, cause_name(cause));
        json_string(out, NULL, family_name(cause_family(cause)));
        json_end_array(out);
    }
    json_end_array(out);
    json_begin_array(out, "rows");
    ARRAY_EACH (pick, &picks)
        if (pick->gpu->is_in_play)
            append_row(out, pick, recording, origin_ns);
    json_end_array(out);
    json_end_object(out);
    ARRAY_FREE(&picks);
}
