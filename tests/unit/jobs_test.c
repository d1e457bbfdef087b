#include "unit.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/driver_jobs/job_log.h"
#include "model/driver_jobs/job_tally.h"
#include "sources/kernel/driver_jobs/job_rows.h"

TEST(a_union_is_that_of_a_bitmap)
{
    enum {
        SPAN = 200000
    };
    static bool is_covered[SPAN];
    struct coverage coverage = {0};
    int64_t count = 0;
    for (int64_t now = 400; now < SPAN - 100; now += next_random() % 40) {
        int64_t until = now - next_random() % 8;
        int64_t from = until - next_random() % (next_random() % 50 ? 12 : 300);
        coverage_add(&coverage, from, until);
        for (int64_t at = from; at < until; at++) {
            count += !is_covered[at];
            is_covered[at] = true;
        }
    }
    assert_int_equal(coverage.total_ns, count);
    assert_in_range(coverage.pieces.count, 1, 256);
    coverage_add(&coverage, 0, SPAN);
    assert_int_equal(coverage.total_ns, SPAN);
    coverage_free(&coverage);
}

static void count_job(const struct driver_job *job, void *counts)
{
    ((size_t *)counts)[driver_job_is_finished(job)]++;
}

static void tell(struct driver_job_log *log, enum driver_job_step step, uint64_t context,
                 int64_t time_ns)
{
    struct driver_job_event event = {.step = step, .time_ns = time_ns, .fence.context = context};
    event.awaited.context = 1;
    TEXT_COPY(event.ring.name, step == DRIVER_JOB_QUEUED ? "gfx" : "");
    assert_true(driver_job_log_add(log, &event));
}

TEST(jobs_that_never_end_take_bounded_memory_and_each_is_counted_once)
{
    size_t counts[2] = {0};
    struct driver_job_log log = {.visit = count_job, .context = counts};
    for (int64_t job = 1; job <= 600000; job++) {
        for (enum driver_job_step step = DRIVER_JOB_QUEUED;
             step <= (job % 2 ? DRIVER_JOB_BLOCKED : DRIVER_JOB_DONE); step++)
            tell(&log, step, 2 + 2 * (uint64_t)job, 10 * job + step);
        assert_in_range(log.entries.count, 1, 5 * OPEN_JOB_LIMIT);
    }
    driver_job_log_finish(&log);
    assert_int_equal(counts[false], 300000);
    assert_int_equal(counts[true], 300000);
    driver_job_log_free(&log);
}

TEST(after_a_loss_no_job_is_said_to_be_open)
{
    size_t counts[2] = {0};
    struct driver_job_log log = {.visit = count_job, .context = counts};
    tell(&log, DRIVER_JOB_QUEUED, 2, 10);
    driver_job_log_doubt(&log);
    tell(&log, DRIVER_JOB_QUEUED, 4, 20);
    driver_job_log_each_open(&log, 100, count_job);
    assert_int_equal(counts[false] + counts[true], 1);
    driver_job_log_free(&log);
}

static struct driver_job driver_job_of(int pid, int64_t queued_ms, int64_t ready_ms,
                                       int64_t done_ms)
{
    struct driver_job job = {
        .place.who.pid = pid, .request_ns = DRIVER_JOB_NOT_SEEN, .memory_ns = -1};
    job.queued_ns = queued_ms * NS_PER_MS;
    job.ready_ns = job.run_ns = job.start_ns = ready_ms * NS_PER_MS;
    job.done_ns = done_ms * NS_PER_MS;
    return job;
}

TEST(thinned_rows_keep_the_longest_jobs_and_every_sum)
{
    struct driver_job_rows rows = {.limit = 50};
    struct tick tick = {.monotonic_ns = 1000 * NS_PER_S};
    double planted_ms = 0, found_ms = 0, count = 0;
    int long_ones = 0;
    for (int64_t number = 0; number < 20000; number++) {
        int64_t length_ms = number % 400 ? 1 + next_random() % 9 : 30;
        struct driver_job job = driver_job_of(1 + (int)(next_random() % 900), 40 * number,
                                              40 * number, 40 * number + length_ms);
        planted_ms += (double)length_ms;
        driver_job_rows_add(&rows, &job);
    }
    driver_job_rows_move(&rows, &tick);
    ARRAY_EACH (row, &tick.jobs) {
        found_ms += row->stages_ms[STAGE_ON_CHIP].number;
        count += row->count.number;
        long_ones += row->count.number == 1 && row->whole_ms.number == 30;
        assert_false(is_present(row->stages_ms[STAGE_DRIVER_PREP]));
    }
    assert_true(found_ms == planted_ms && count == 20000);
    assert_int_equal(long_ones, 50);
    assert_in_range(tick.jobs.count, 50, 50 + 513);
    driver_job_rows_free(&rows);
    tick_free(&tick);
}

TEST(a_wait_behind_the_processs_own_job_is_not_idle)
{
    struct driver_job_rows rows = {.limit = 50};
    struct tick tick = {.monotonic_ns = NS_PER_S};
    const struct driver_job jobs[] = {driver_job_of(1, 0, 10, 40), driver_job_of(1, 5, 47, 50),
                                      driver_job_of(2, 5, 47, 51)};
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        driver_job_rows_add(&rows, &jobs[i]);
    driver_job_rows_move(&rows, &tick);
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        assert_true(tick.jobs.items[i].idle_ms[STAGE_FENCE_WAIT].number ==
                    ((double[]){10, 7, 42})[i]);
    driver_job_rows_free(&rows);
    tick_free(&tick);
}

RUN_TESTS(cmocka_unit_test(a_union_is_that_of_a_bitmap),
          cmocka_unit_test(jobs_that_never_end_take_bounded_memory_and_each_is_counted_once),
          cmocka_unit_test(after_a_loss_no_job_is_said_to_be_open),
          cmocka_unit_test(thinned_rows_keep_the_longest_jobs_and_every_sum),
          cmocka_unit_test(a_wait_behind_the_processs_own_job_is_not_idle))
