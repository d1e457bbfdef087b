#include "cli/perf/perf.h"

bool perf_check(struct error *error)
{
    return error_needs_linux(error, "perf");
}

void perf_checkup(struct checkup *checkup)
{
    (void)checkup;
}

bool perf_start(struct perf_recorder *perf, const char *prefix, const struct run_info *info,
                struct error *error)
{
    (void)perf, (void)prefix, (void)info;
    return error_needs_linux(error, "perf");
}

bool perf_ask_to_stop(struct perf_recorder *perf)
{
    (void)perf;
    return false;
}

bool perf_stop(struct perf_recorder *perf, struct error *error)
{
    (void)perf, (void)error;
    return true;
}

bool perf_has_samples(const char *prefix)
{
    (void)prefix;
    return false;
}

bool perf_find_start(const char *prefix, int64_t *epoch_ns, struct error *error)
{
    (void)prefix, (void)epoch_ns;
    return error_needs_linux(error, "perf");
}

bool perf_read(const char *prefix, const char *thread, struct stack_window *windows, size_t count,
               struct error *error)
{
    (void)prefix, (void)thread, (void)windows, (void)count;
    return error_needs_linux(error, "perf");
}
