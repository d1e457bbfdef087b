#include "model/driver_jobs/coverage.h"

enum {
    PIECE_LIMIT = 256
};

/* Old pieces are joined, gaps and all. */
struct covered {
    int64_t from_ns, until_ns, busy_ns;
};

static void join_old_pieces(struct coverage *coverage)
{
    struct covered *pieces = coverage->pieces.items;
    size_t kept = 0;
    for (size_t i = 0; i < PIECE_LIMIT / 2; i += 2)
        pieces[kept++] = (struct covered){pieces[i].from_ns, pieces[i + 1].until_ns,
                                          pieces[i].busy_ns + pieces[i + 1].busy_ns};
    memmove(pieces + kept, pieces + PIECE_LIMIT / 2, PIECE_LIMIT / 2 * sizeof *pieces);
    coverage->pieces.count = kept + PIECE_LIMIT / 2;
}

/* Of that piece's busy time, what lies from then on. */
static int64_t busy_from(const struct covered *piece, int64_t from_ns)
{
    int64_t length_ns = piece->until_ns - piece->from_ns, part_ns = piece->until_ns - from_ns;
    if (part_ns >= length_ns || piece->busy_ns == length_ns)
        return MIN(part_ns, piece->busy_ns);
    return (int64_t)((double)piece->busy_ns * (double)part_ns / (double)length_ns);
}

void coverage_add(struct coverage *coverage, int64_t from_ns, int64_t until_ns)
{
    struct covered later[4]; /* two cores may tell of their ends a little out of order */
    size_t later_count = 0;
    while (coverage->pieces.count > 0) {
        struct covered *last = &coverage->pieces.items[coverage->pieces.count - 1];
        if (last->until_ns <= from_ns)
            break;
        if (last->from_ns > until_ns && later_count < COUNT_OF(later)) {
            later[later_count++] = *last;
            coverage->pieces.count--;
            continue;
        }
        int64_t shared_ns = busy_from(last, from_ns);
        until_ns = MAX(until_ns, last->until_ns);
        coverage->total_ns -= shared_ns;
        *last = (struct covered){last->from_ns, from_ns, last->busy_ns - shared_ns};
        coverage->pieces.count -= last->from_ns >= from_ns;
    }
    coverage->total_ns += until_ns - from_ns;
    for (struct covered piece = {from_ns, until_ns, until_ns - from_ns};;
         piece = later[--later_count]) {
        if (coverage->pieces.count == PIECE_LIMIT)
            join_old_pieces(coverage);
        (void)ARRAY_ADD(&coverage->pieces, piece);
        if (later_count == 0)
            return;
    }
}

void coverage_free(struct coverage *coverage)
{
    ARRAY_FREE(&coverage->pieces);
}
