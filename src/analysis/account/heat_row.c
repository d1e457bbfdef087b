#include "analysis/account/heat_row.h"

#include <math.h>

#include "base/array.h"
#include "base/clock.h"

static const int64_t usual_cell_ns = 125 * NS_PER_MS;

static void join(struct heat_cell *cell, struct heat_cell more)
{
    cell->lost_s += more.lost_s;
    cell->margin_s += cell->cause == more.cause ? more.margin_s : -more.margin_s;
    cell->cause = cell->margin_s < 0 ? more.cause : cell->cause;
    cell->margin_s = fabsf(cell->margin_s);
}

static void coarsen(struct heat_row *row)
{
    int kept = 0;
    row->cell_ns *= 2;
    for (int i = 0; i < row->count; i++) {
        struct heat_cell cell = row->cells[i];
        cell.number /= 2;
        if (kept > 0 && row->cells[kept - 1].number == cell.number)
            join(&row->cells[kept - 1], cell);
        else
            row->cells[kept++] = cell;
    }
    row->count = kept;
}

static void add_cell(struct heat_row *row, struct heat_cell cell)
{
    int place = row->count;
    while (place > 0 && row->cells[place - 1].number > cell.number)
        place--;
    if (place > 0 && row->cells[place - 1].number == cell.number) {
        join(&row->cells[place - 1], cell);
        return;
    }
    memmove(&row->cells[place + 1], &row->cells[place],
            (size_t)(row->count++ - place) * sizeof cell);
    row->cells[place] = cell;
}

void heat_row_add(struct heat_row *row, int64_t start_ns, int64_t end_ns, double lost_s,
                  enum cause cause)
{
    if (!(lost_s > 0))
        return;
    row->cell_ns = row->cell_ns ? row->cell_ns : usual_cell_ns;
    row->origin_ns = row->count ? row->origin_ns : start_ns;
    int64_t from_ns = CLAMP(start_ns - row->origin_ns, 0, INT64_MAX / 8);
    int64_t to_ns = CLAMP(end_ns - row->origin_ns, from_ns + 1, INT64_MAX / 4);
    while (to_ns / row->cell_ns > UINT32_MAX ||
           row->count + (to_ns - 1) / row->cell_ns - from_ns / row->cell_ns >= HEAT_CELL_LIMIT)
        coarsen(row);
    for (int64_t at_ns = from_ns, next_ns; at_ns < to_ns; at_ns = next_ns) {
        next_ns = MIN((at_ns / row->cell_ns + 1) * row->cell_ns, to_ns);
        float part_s = (float)(lost_s * (double)(next_ns - at_ns) / (double)(to_ns - from_ns));
        add_cell(row, (struct heat_cell){(uint32_t)(at_ns / row->cell_ns), part_s, part_s,
                                         (uint8_t)cause});
    }
}
