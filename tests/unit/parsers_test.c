#include "base/array.h"
#include "procfs/mapping.h"
#include "procfs/task_files.h"
#include "unit.h"

static const char stat_line[] =
    "42 (a) S (b\n) D 7 42 42 0 -1 4194304 90 0 3 0 150 50 4 6 20 0 9 0 "
    "12345 8192 1 2 3 4 5 6 7 8 9 10 11 12 13 14 17 5 0 0\n";

TEST(stat_fields)
{
    struct task_stat stat;
    assert_true(task_stat_parse(stat_line, &stat));
    assert_string_equal(stat.name, "a) S (b\n");
    assert_true(stat.state == 'D' && stat.ppid == 7 && stat.major_faults == 3);
    assert_true(stat.user_ns == 1500000000 && stat.system_ns == 500000000);
    assert_true(stat.reaped_ns == 100000000 && stat.thread_count == 9);
    assert_true(stat.start_ticks == 12345 && stat.last_cpu == 5);
}

/* Each piece is in a block of its own size, so that the sanitizer sees a read past its end. */
TEST(a_cut_stat_is_refused_until_its_start_time)
{
    size_t needed = (size_t)(strstr(stat_line, "12345") - stat_line) + 1;
    for (size_t length = 0; length < sizeof stat_line; length++) {
        char *piece = strndup(stat_line, length);
        struct task_stat stat;
        assert_int_equal(task_stat_parse(piece, &stat), length >= needed);
        free(piece);
    }
}

TEST(cpu_lists)
{
    assert_int_equal(cpu_list_count("0\n"), 1);
    assert_int_equal(cpu_list_count("0-3,8,10-11\nMems_allowed: 1"), 7);
    assert_int_equal(cpu_list_count(""), 0);
}

TEST(mappings)
{
    struct mapping code = mapping_of("7f00-7f80 r-xp 00001000 08:01 5     /lib/a b.so\n1-2 rw-p");
    assert_true(code.start == 0x7f00 && code.end == 0x7f80);
    assert_true(code.is_code && code.is_file && !code.is_data);
    assert_int_equal(code.path_length, strlen("/lib/a b.so"));
    assert_memory_equal(code.path, "/lib/a b.so", code.path_length);

    struct mapping nameless = mapping_of("1-2 rw-p 00000000 00:00 0 \n2-3 r-xp 0 08:01 5 /a\n");
    assert_true(nameless.is_data && !nameless.is_file && nameless.path_length == 0);
    assert_false(mapping_of("1-2 rw-p 00000000 00:00 0 [anon:a/b]\n").is_file);
    assert_false(mapping_of("1-2 rw-s 00000000 00:01 9 /dev/shm/a\n").is_data);
}

TEST(a_damaged_mapping_takes_nothing_from_the_next_line)
{
    assert_int_equal(mapping_of("\n2-3 r-xp 0 08:01 5 /a\n").start, 0);
    struct mapping cut = mapping_of("1-\n2-3 r-xp 0 08:01 5 /a\n");
    assert_true(cut.end == 0 && !cut.is_code && cut.path_length == 0);
}

RUN_TESTS(cmocka_unit_test(stat_fields), cmocka_unit_test(mappings),
          cmocka_unit_test(a_damaged_mapping_takes_nothing_from_the_next_line),
          cmocka_unit_test(a_cut_stat_is_refused_until_its_start_time), cmocka_unit_test(cpu_lists))
