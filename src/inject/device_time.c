#include "inject/device_time.h"

#include <gpuwhy/detail/gaps.h>
#include <stdbool.h>
#include <unistd.h>

#include "inject/shared_section.h"

enum {
    PENDING_LIMIT = 1 << 16
};

static const uint64_t longest_delay_ns = 10000000000;

static const char *busy_series, *division_series;

static struct device {
    struct sweep sweep; /* zeroed before its first span */
    uint64_t busy_ns;   /* in all */
    gpuwhy_probe_entry *busy;
    gpuwhy_profile_frame *uses[TRACED_USE_COUNT];
} devices[DEVICE_LIMIT];

static struct span pending[PENDING_LIMIT], spare[PENDING_LIMIT / 2];
static size_t pending_count;
static bool is_disordered;
static struct sweep_waits waits;

/* The recorder joins its samples of stacks to the long gaps of the busiest device. */
static struct gpuwhy_impl_gaps *shared_gaps;
static const struct device *shared_device;
static pid_t sharer; /* a forked child has memory of its own for its probes */

static uint64_t earlier(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

void device_time_begin(const char *busy_name, const char *division_name)
{
    busy_series = busy_name;
    division_series = division_name;
}

static void open_device(struct device *device, uint64_t start_ns)
{
    char ordinal[16];
    snprintf(ordinal, sizeof ordinal, "%d", (int)(device - devices));
    const char *const keys[] = {"device"}, *const values[] = {ordinal};
    device->busy = gpuwhy_probe_register(busy_series, GPUWHY_COUNTER, keys, values, 1);
    gpuwhy_probe_entry *division =
        gpuwhy_probe_register(division_series, GPUWHY_PROFILE, keys, values, 1);
    for (enum traced_use use = 0; use < TRACED_USE_COUNT; use++)
        device->uses[use] = gpuwhy_profile_frame_get(division, traced_use_name(use));
    device->sweep.divided_ns = start_ns;
    if (sharer != getpid())
        shared_gaps = shared_section_add(device->busy, GPUWHY_IMPL_GAPS, sizeof *shared_gaps);
    sharer = getpid();
}

static void share_gap(uint64_t start_ns, uint64_t end_ns)
{
    uint64_t count = shared_gaps->count;
    GPUWHY_IMPL_PUT(shared_gaps->times_ns[count % GPUWHY_IMPL_GAPS_KEPT][0], start_ns);
    GPUWHY_IMPL_PUT(shared_gaps->times_ns[count % GPUWHY_IMPL_GAPS_KEPT][1], end_ns);
    GPUWHY_IMPL_RELEASE(shared_gaps->count, count + 1);
}

/* Before more spans are taken. Another device takes over only once it has done twice as much. */
static void choose_shared_device(void)
{
    if (shared_gaps && sharer != getpid())
        shared_gaps = NULL;
    for (const struct device *device = devices; shared_gaps && device < devices + DEVICE_LIMIT;
         device++) {
        if (device->busy_ns <= (shared_device ? 2 * shared_device->busy_ns : 0))
            continue;
        GPUWHY_IMPL_PUT(
            shared_gaps->since_ns,
            later(device->sweep.divided_ns, shared_device ? shared_device->sweep.divided_ns : 0));
        shared_device = device;
    }
}

static inline void record_busy(struct device *device, uint64_t until_ns)
{
    for (struct sweep_piece busy; sweep_take_busy(&device->sweep, until_ns, &busy);) {
        gpuwhy_profile_add(device->uses[busy.use], busy.end_ns - busy.start_ns);
        gpuwhy_add(device->busy, busy.end_ns - busy.start_ns);
        device->busy_ns += busy.end_ns - busy.start_ns;
    }
}

static void take(const struct span *span)
{
    struct device *device = &devices[span->device];
    struct sweep_piece gap;
    if (span->use == TRACED_SYNC_GAP) {
        sweep_add_wait(&waits, span->end_ns, span->start_ns);
        return;
    }
    if (!device->sweep.divided_ns)
        open_device(device, span->start_ns);
    record_busy(device, span->start_ns);
    if (sweep_take_gap(&device->sweep, &waits, span->start_ns, &gap)) {
        gpuwhy_profile_add(device->uses[gap.use], gap.end_ns - gap.start_ns);
        gpuwhy_profile_add(span->gaps, gap.end_ns - gap.start_ns);
        if (gap.use == TRACED_HOST_GAP && device == shared_device && shared_gaps)
            share_gap(gap.start_ns, gap.end_ns);
    }
    sweep_add(&device->sweep, &waits, span->use, span->end_ns);
}

/* Only the spans that are out of place move, so a list that is nearly in order costs little. */
static void merge(const struct span *first, struct span *right, const struct span *end)
{
    struct span *to = right;
    while (to > first && to[-1].start_ns > right->start_ns)
        to--;
    const struct span *left = spare, *left_end = spare + (right - to);
    memcpy(spare, to, (size_t)(right - to) * sizeof *to);
    while (left < left_end)
        *to++ = right < end && right->start_ns < left->start_ns ? *right++ : *left++;
}

static void sort_pending(void)
{
    for (size_t width = 1; is_disordered && width < pending_count; width *= 2)
        for (size_t middle = width; middle < pending_count; middle += 2 * width)
            if (pending[middle - 1].start_ns > pending[middle].start_ns)
                merge(&pending[middle - width], &pending[middle],
                      &pending[earlier(middle + width, pending_count)]);
    is_disordered = false;
}

static void take_first(size_t count)
{
    choose_shared_device();
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(pending[earlier(i + 8, count - 1)].gaps);
        take(&pending[i]);
    }
    pending_count -= count;
    memmove(pending, pending + count, pending_count * sizeof *pending);
}

void device_time_add(struct span span)
{
    if (span.device >= DEVICE_LIMIT)
        return;
    if (pending_count == PENDING_LIMIT) {
        sort_pending();
        take_first(PENDING_LIMIT * 3 / 4);
    }
    is_disordered |= pending_count > 0 && pending[pending_count - 1].start_ns > span.start_ns;
    pending[pending_count++] = span;
}

void device_time_settle(uint64_t complete_ns)
{
    uint64_t until_ns =
        later(complete_ns, later(gpuwhy_now_ns(), longest_delay_ns) - longest_delay_ns);
    size_t count = 0;
    sort_pending();
    while (count < pending_count && pending[count].start_ns < until_ns)
        count++;
    take_first(count);
    /* A span that is still running is left for later, so that it is recorded in one piece. */
    for (struct device *device = devices; device < devices + DEVICE_LIMIT; device++)
        if (!sweep_is_busy_after(&device->sweep, until_ns))
            record_busy(device, until_ns);
    if (shared_gaps && shared_device)
        GPUWHY_IMPL_RELEASE(shared_gaps->until_ns, shared_device->sweep.divided_ns);
}
