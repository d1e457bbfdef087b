#include "model/frame_pace.h"

#include "base/array.h"
#include "base/clock.h"

static int compare_lengths(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

/* The upper quartile, since frames that come in pairs have a median that none keeps to. */
void frame_pace_add(struct frame_pace *pace, int64_t length_ns)
{
    int64_t sorted[COUNT_OF(pace->lengths_ns)];
    pace->lengths_ns[pace->count++ % COUNT_OF(sorted)] = length_ns;
    if (pace->count < COUNT_OF(sorted) / 2 || pace->count % 4 != 0)
        return;
    size_t count = (size_t)MIN(pace->count, COUNT_OF(sorted));
    memcpy(sorted, pace->lengths_ns, sizeof sorted);
    array_sort(sorted, count, sizeof *sorted, compare_lengths);
    pace->usual_ns = MAX(sorted[count * 3 / 4], 1);
}

/* One missed refresh at 60 Hz just counts. */
bool frame_pace_is_late(const struct frame_pace *pace, int64_t length_ns)
{
    return pace->usual_ns &&
           length_ns - pace->usual_ns >= MAX(pace->usual_ns / 4 * 3, 15 * NS_PER_MS);
}

int64_t frame_pace_suspicion_ns(const struct frame_pace *pace)
{
    return pace->usual_ns + MAX(pace->usual_ns / 3, 6 * NS_PER_MS);
}
