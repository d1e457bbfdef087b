/* Makes one explanation of those of several recordings, whose ranks ran side by side. */
#pragma once

#include "analysis/explanation.h"
#include "base/idmap.h"

/* Zeroed. */
struct joining {
    struct explanation whole;
    struct idmap first_by_host, total_by_gpu, seen_ranks;
};

/*
 * The part has had no jobs judged, and shares its sites with the others. It keeps all but its
 * ranks, and must outlive the whole, which borrows its freezes.
 */
void joining_add(struct joining *joining, struct explanation *part);

/* With its jobs judged, for the caller to free. */
struct explanation joining_finish(struct joining *joining);
