#include "probe_loops.h"

#include <gpuwhy/probe.h>
#include <stdatomic.h>

/*
 * The baseline: one block of relaxed atomics that all threads share, inlined; four bins to a power
 * of two; and a linear scan of frame names.
 */
struct block {
    _Alignas(64) atomic_ullong count, sum, min, max, total;
    atomic_ullong bins[256];
};

struct instrument {
    int is_profile;
    struct block *block;
};

static struct {
    char name[128];
    atomic_ullong value, samples;
} frames[FRAME_COUNT];

static struct block blocks[17];
static struct instrument instruments[17];
static struct instrument *shared_counters[16], *shared_histogram;
static gpuwhy_probe_entry *counters[16], *histogram, *profile;

#define ADD(place, amount) atomic_fetch_add_explicit(&(place), (amount), memory_order_relaxed)

static inline void shared_record(struct instrument *instrument, unsigned long long value)
{
    if (!instrument || instrument->is_profile)
        return;
    struct block *block = instrument->block;
    unsigned shift = 61U - (unsigned)__builtin_clzll(value | 4);
    ADD(block->count, 1);
    ADD(block->sum, value);
    ADD(block->bins[shift * 4 + (unsigned)(value >> shift)], 1);
    unsigned long long seen = atomic_load_explicit(&block->min, memory_order_relaxed);
    while (value < seen && !atomic_compare_exchange_weak(&block->min, &seen, value))
        continue;
    seen = atomic_load_explicit(&block->max, memory_order_relaxed);
    while (value > seen && !atomic_compare_exchange_weak(&block->max, &seen, value))
        continue;
}

static inline void shared_add(struct instrument *instrument, uint64_t increase)
{
    if (instrument && !instrument->is_profile)
        ADD(instrument->block->total, increase);
}

static inline void shared_add_by_name(const char *name, uint64_t value)
{
    for (size_t i = 0; i < FRAME_COUNT; i++) {
        if (strncmp(frames[i].name, name, sizeof frames[i].name - 1) == 0) {
            ADD(frames[i].value, value);
            ADD(frames[i].samples, 1);
            return;
        }
    }
}

/* The barrier stands for the program's own work: nothing is hoisted out of the loop, on either
 * side. */
#define LOOP(name, statement)                                              \
    __attribute__((aligned(64))) static void name(const struct inputs *in) \
    {                                                                      \
        const unsigned mask __attribute__((unused)) = in->counter_mask;    \
        for (unsigned i = 0; i < BATCH; i++) {                             \
            statement;                                                     \
            atomic_signal_fence(memory_order_seq_cst);                     \
        }                                                                  \
    }

LOOP(our_histogram, gpuwhy_record(histogram, in->values[i % INPUTS]))
LOOP(their_histogram, shared_record(shared_histogram, in->values[i % INPUTS]))
LOOP(our_counter, gpuwhy_add(counters[i & mask], i))
LOOP(their_counter, shared_add(shared_counters[i & mask], i))
LOOP(our_by_name, gpuwhy_profile_add_by_name(profile, in->names[i % INPUTS], i))
LOOP(their_by_name, shared_add_by_name(in->names[i % INPUTS], i))

static void prepare(const struct inputs *inputs)
{
    for (size_t i = 0; i < 17; i++) {
        instruments[i].block = &blocks[i];
        blocks[i].min = UINT64_MAX;
    }
    for (size_t i = 0; i < 16; i++) {
        shared_counters[i] = &instruments[i];
        counters[i] = gpuwhy_probe_register(inputs->names[i], GPUWHY_COUNTER, NULL, NULL, 0);
    }
    for (size_t i = 0; i < FRAME_COUNT; i++)
        snprintf(frames[i].name, sizeof frames[i].name, "%s", inputs->names[i]);
    shared_histogram = &instruments[16];
    histogram = gpuwhy_probe_register("histogram", GPUWHY_HISTOGRAM, NULL, NULL, 0);
    profile = gpuwhy_probe_register("profile", GPUWHY_PROFILE, NULL, NULL, 0);
    if (!histogram || !profile || !counters[15])
        abort();
}

const struct probe_loops probe_loops = {prepare,
                                        {our_histogram, their_histogram},
                                        {our_counter, their_counter},
                                        {our_by_name, their_by_name}};
