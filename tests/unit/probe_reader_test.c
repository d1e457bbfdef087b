/* Seeded property tests: the real header writes, and the reader must agree or at least survive. */
#include <math.h>

#include "sources/app/probe_process.h"
#include "unit.h"
#include "views/json/signals_json.h"
#include "views/prometheus/prometheus.h"

struct reader {
    struct signals signals;
    struct probe_process process;
};

static struct gpuwhy_impl_header *own_memory(void)
{
    return gpuwhy_impl_shared(gpuwhy_impl_module_r1.registry);
}

static bool read_memory(struct reader *reader, const void *memory, size_t size)
{
    struct probe_region region;
    struct error error;
    *reader = (struct reader){.process.pid = 1};
    signals_init(&reader->signals);
    if (!probe_region_open(&region, memory, size, &error))
        return false;
    probe_process_add(&reader->process, &region);
    probe_process_read(&reader->process, &reader->signals);
    return true;
}

static void finish(struct reader *reader)
{
    probe_process_close(&reader->process);
    signals_free(&reader->signals);
}

static const struct series *find(const struct reader *reader, const char *name)
{
    ARRAY_EACH (series, &reader->signals.series)
        if (strcmp((*series)->name, name) == 0)
            return *series;
    return NULL;
}

static double uniform(void)
{
    return (next_random() + 1.0) / 0x1p32;
}

static int compare_values(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void check_distribution(const char *name, double median, double sigma)
{
    enum {
        COUNT = 2000
    };
    static uint64_t values[COUNT];
    uint64_t sum = 0;
    gpuwhy_probe_entry *histogram = gpuwhy_probe_register(name, GPUWHY_HISTOGRAM, NULL, NULL, 0);
    for (size_t i = 0; i < COUNT; i++) {
        values[i] =
            (uint64_t)(median * exp(sigma * sqrt(-2 * log(uniform())) * cos(2 * M_PI * uniform())));
        sum += values[i];
        gpuwhy_record(histogram, values[i]);
    }
    qsort(values, COUNT, sizeof *values, compare_values);

    struct reader reader;
    assert_true(read_memory(&reader, own_memory(), GPUWHY_IMPL_SHARED));
    const struct series *series = find(&reader, name);
    assert_true(series->histogram.count == COUNT && series->value.whole == sum);
    assert_true(series->histogram.min.whole == values[0] &&
                series->histogram.max.whole == values[COUNT - 1]);
    for (int percent = 1; percent <= 100; percent++) {
        union amount quantile;
        size_t rank = (size_t)(percent * COUNT / 100);
        double truth = (double)values[rank - 1];
        assert_true(series_quantile(series, percent / 100.0, &quantile));
        assert_true(fabs((double)quantile.whole - truth) <= truth / 64);
        assert_in_range(quantile.whole, values[0], values[COUNT - 1]);
    }
    finish(&reader);
}

TEST(totals_are_exact_and_quantiles_within_one_part_in_64)
{
    static const double sigmas[] = {0, 0.001, 0.05, 1, 2};
    for (int round = 0; round < 300; round++) {
        char name[24];
        snprintf(name, sizeof name, "h%d", round);
        check_distribution(name, exp(uniform() * 32), sigmas[round % COUNT_OF(sigmas)]);
    }
}

TEST(every_value_is_within_its_bins_limits)
{
    struct series series = {.histogram.precision = 5};
    for (int round = 0; round < 100000; round++) {
        uint64_t value = ((uint64_t)next_random() << 32 | next_random()) >> round % 64;
        unsigned bin = gpuwhy_impl_bin(round < 64 ? UINT64_MAX >> round : value);
        value = round < 64 ? UINT64_MAX >> round : value;
        assert_true(bin < GPUWHY_IMPL_ROWS * GPUWHY_IMPL_ROW_BINS &&
                    value <= series_bin_limit(&series, bin).whole);
        assert_true(bin == 0 || value > series_bin_limit(&series, bin - 1).whole);
    }
}

/* Up to the last value that is in use, so that the sanitizer sees a read beyond it. */
static size_t copy_used_parts(unsigned char *copy, size_t room)
{
    const struct gpuwhy_impl_section *values = &own_memory()->sections[GPUWHY_IMPL_VALUES - 1];
    size_t size = values->offset + values->used;
    assert_true(size <= room);
    memcpy(copy, own_memory(), size);
    ((struct gpuwhy_impl_header *)copy)->sections[GPUWHY_IMPL_VALUES - 1].size =
        (uint32_t)values->used;
    return size;
}

static void record_one_of_each(void)
{
    const char *tags[] = {"k", "v"};
    for (int type = 0; type < 4; type++) {
        gpuwhy_probe_entry *entry =
            gpuwhy_probe_register(&"gchp"[type], (gpuwhy_instrument_type)type, tags, tags, 2);
        gpuwhy_set(entry, 1);
        gpuwhy_add(entry, 2);
        gpuwhy_record(entry, 3);
        gpuwhy_record(entry, 3000);
        gpuwhy_profile_add_by_name(entry, "frame", 4);
    }
}

TEST(damaged_memory_is_survived)
{
    record_one_of_each();
    const struct gpuwhy_impl_header *header = own_memory();
    size_t room = GPUWHY_IMPL_SHARED / 4;
    unsigned char *copy = malloc(room);
    assert_non_null(copy);
    size_t size = copy_used_parts(copy, room);
    copy = realloc(copy, size);
    assert_non_null(copy);

    size_t intact = 0;
    for (int round = 0; round < 20000; round++) {
        /* A word of the header or of a used part gets a random, a small or an extreme value. */
        const struct gpuwhy_impl_section *section =
            &header->sections[GPUWHY_IMPL_DIRECTORY - 1 + round % 3];
        size_t place = round % 4 ? section->offset + next_random() % MIN(section->used, 1024)
                                 : next_random() % 144;
        uint32_t *word = (uint32_t *)(copy + place / 4 * 4);
        uint32_t before = *word;
        const uint32_t damage[] = {next_random(), before + next_random() % 64 - 32, UINT32_MAX, 0,
                                   INT32_MAX};
        *word = damage[next_random() % COUNT_OF(damage)];

        struct reader reader;
        struct buffer out = {0};
        if (read_memory(&reader, copy, size)) {
            signals_json(&out, &reader.signals);
            prometheus_text(&out, &reader.signals);
            intact += reader.signals.series.count == 4;
        }
        buffer_free(&out);
        finish(&reader);
        *word = before;
    }
    assert_in_range(intact, 10000, 19900);
    free(copy);
}

TEST(unknown_sections_are_skipped_and_unknown_versions_refused)
{
    struct reader reader;
    struct gpuwhy_impl_header *header = own_memory();
    header->sections[header->section_count++] =
        (struct gpuwhy_impl_section){99, 1, 1, UINT32_MAX, 5};
    assert_true(read_memory(&reader, header, GPUWHY_IMPL_SHARED) && find(&reader, "chp"));
    finish(&reader);
    header->version++;
    assert_false(read_memory(&reader, header, GPUWHY_IMPL_SHARED));
    finish(&reader);
    header->version--;
}

TEST(an_entry_that_is_written_late_is_still_found)
{
    struct reader reader;
    struct gpuwhy_impl_section *directory = &own_memory()->sections[GPUWHY_IMPL_DIRECTORY - 1];
    gpuwhy_add(gpuwhy_probe_register("late", GPUWHY_COUNTER, NULL, NULL, 0), 9);
    uint64_t *entry =
        gpuwhy_impl_at(own_memory(), directory->offset + directory->used - sizeof *entry);
    uint64_t written = *entry;
    *entry = 0;
    assert_true(read_memory(&reader, own_memory(), GPUWHY_IMPL_SHARED));
    assert_int_equal(find(&reader, "late")->value.whole, 0);
    *entry = written;
    probe_process_read(&reader.process, &reader.signals);
    assert_int_equal(find(&reader, "late")->value.whole, 9);
    finish(&reader);
}

TEST(memory_that_could_shrink_is_refused)
{
    struct probe_region region;
    struct error error;
    int fd = memfd_create("test", MFD_ALLOW_SEALING);
    assert_int_equal(write(fd, own_memory(), 4096), 4096);
    assert_int_equal(ftruncate(fd, GPUWHY_IMPL_SHARED), 0);
    assert_false(probe_region_map(&region, fd, &error));
    assert_int_equal(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK), 0);
    assert_true(probe_region_map(&region, fd, &error));
    probe_region_unmap(&region);
    close(fd);
}

RUN_TESTS(cmocka_unit_test(damaged_memory_is_survived),
          cmocka_unit_test(totals_are_exact_and_quantiles_within_one_part_in_64),
          cmocka_unit_test(every_value_is_within_its_bins_limits),
          cmocka_unit_test(unknown_sections_are_skipped_and_unknown_versions_refused),
          cmocka_unit_test(an_entry_that_is_written_late_is_still_found),
          cmocka_unit_test(memory_that_could_shrink_is_refused))
