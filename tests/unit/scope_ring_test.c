#include "scopelog/reader.h"
#include "unit.h"

enum {
    SLOTS = 256
};

/* A library with the released probe.h shares the registry, so scope.h may only use its gaps. */
#if UINTPTR_MAX > UINT32_MAX
_Static_assert(offsetof(struct gpuwhy_impl_registry, process) == (28 << 20) + 131072, "moved");
#endif
_Static_assert(offsetof(struct gpuwhy_impl_process, scopes) / 4096 ==
                   sizeof(struct gpuwhy_impl_process) / 4096,
               "a fork would not wipe it");
_Static_assert(sizeof(struct gpuwhy_impl_scopes) <=
                   sizeof(((struct gpuwhy_impl_process *)0)->scopes),
               "too large");
_Static_assert(sizeof(struct gpuwhy_impl_session) <=
                   sizeof(((struct gpuwhy_impl_registry *)0)->scope_session),
               "too large");
_Static_assert(sizeof(struct gpuwhy_impl_slot) == 64 && sizeof(struct gpuwhy_impl_ring) == 256 &&
                   sizeof(struct gpuwhy_impl_launch) == 96,
               "docs/internals/shared-memory.md gives these");

struct tally {
    uint64_t seen, lost;
    long last;
};

/* A name is its number, and then as many dots as that says. */
static void check_event(const struct scopelog_event *event, void *context)
{
    struct tally *tally = context;
    tally->lost += event->amount;
    if (event->kind != SCOPELOG_KERNEL)
        return;
    char *dots;
    long number = strtol(event->name, &dots, 10);
    assert_true(number > tally->last);
    assert_int_equal(strspn(dots, "."), number % 300);
    assert_int_equal(strlen(dots), number % 300);
    tally->last = number;
    tally->seen++;
}

static void put_numbered(struct gpuwhy_impl_ring *ring, long number)
{
    char name[400] = "";
    memset(name + snprintf(name, 20, "%ld", number), '.', (size_t)(number % 300));
    gpuwhy_impl_put(ring, GPUWHY_IMPL_KERNEL, 1, &(struct gpuwhy_impl_launch){0},
                    sizeof(struct gpuwhy_impl_launch), (const char *[]){name}, (size_t[]){400}, 1);
}

TEST(each_record_is_read_whole_and_in_order_or_counted_also_where_tickets_wrap)
{
    static const uint64_t heads[] = {GPUWHY_IMPL_ONE_RECORD, (UINT64_C(8) << 32) - 5000,
                                     UINT64_MAX - (UINT64_C(3000) << 32) - 700};
    for (size_t i = 0; i < sizeof heads / sizeof *heads; i++) {
        static struct {
            struct gpuwhy_impl_ring ring;
            struct gpuwhy_impl_slot slots[SLOTS];
        } memory;
        memset(&memory, 0, sizeof memory);
        memory.ring = (struct gpuwhy_impl_ring){.slot_count = SLOTS, .pid = 1, .head = heads[i]};
        struct tally tally = {0};
        struct scopelog_reader reader = {.visit = check_event, .context = &tally};
        assert_false(scopelog_reader_begin(&reader, &memory, sizeof memory - 1));
        assert_true(scopelog_reader_begin(&reader, &memory, sizeof memory));
        scopelog_reader_skip(&reader);
        for (long number = 1; number <= 20000; number++) {
            put_numbered(&memory.ring, number);
            if (next_random() % 30 == 0 || number == 20000)
                scopelog_reader_drain(&reader, 1, false);
        }
        assert_true(tally.lost > 1000 && tally.seen > 1000 && tally.last == 20000);
        assert_int_equal(tally.lost + tally.seen, 20000);
        scopelog_reader_free(&reader);
    }
}

RUN_TESTS(
    cmocka_unit_test(each_record_is_read_whole_and_in_order_or_counted_also_where_tickets_wrap))
