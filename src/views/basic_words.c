#include "views/basic_words.h"

#include <math.h>

#include "base/text.h"

void words_number(struct buffer *out, double number)
{
    double size = fabs(number);
    if (size > 0 && (size < 0.01 || size >= 1e15))
        buffer_format(out, "%.3g", number);
    else
        buffer_fixed(out, number,
                     size >= 99.95 || number == floor(number) ? 0
                     : size >= 9.995                          ? 1
                                                              : 2);
}

void words_seconds(struct buffer *out, double seconds)
{
    if (seconds >= 7200)
        buffer_format(out, "%.1f h", seconds / 3600);
    else if (seconds >= 600)
        buffer_format(out, "%.0f min", seconds / 60);
    else if (seconds >= 0.0005 && seconds < 0.00995)
        buffer_format(out, "%.1f ms", 1000 * seconds);
    else if (seconds >= 0.000001 && seconds < 0.0005)
        buffer_format(out, "%.0f us", 1e6 * seconds);
    else if (seconds >= 0.0005 && seconds < 0.095)
        buffer_format(out, "%.0f ms", 1000 * seconds);
    else
        buffer_format(out, "%.*f s", seconds < 19.95, seconds);
}

void words_nanoseconds(struct buffer *out, double ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    size_t unit = 0;
    for (; fabs(ns) >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        ns /= 1000;
    buffer_format(out, "%.*f %s",
                  unit == 0          ? 0
                  : fabs(ns) < 9.995 ? 2
                                     : fabs(ns) < 99.95,
                  ns, units[unit]);
}

void words_amount(struct buffer *out, double number, double unit_ns)
{
    if (unit_ns > 0)
        words_nanoseconds(out, number * unit_ns);
    else
        words_number(out, number);
}

void words_task(struct buffer *out, const struct task *who)
{
    const char *kind = who->tid == who->pid ? "pid" : "tid";
    if (who->name[0])
        buffer_format(out, "%s (%s %d)", who->name, kind, who->tid);
    else
        buffer_format(out, "%s %d", kind, who->tid);
}

void words_thread(struct buffer *out, const struct thread_id *who)
{
    struct task task = {who->pid, who->tid, 0, ""};
    TEXT_COPY(task.name, who->name);
    words_task(out, &task);
}

void words_bytes(struct buffer *out, double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; fabs(bytes) >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    words_number(out, bytes);
    buffer_format(out, " %s", units[unit]);
}
