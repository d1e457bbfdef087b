#include "analysis/job/stretches.h"

#include "base/clock.h"

enum {
    STRETCH_LIMIT = 1024
};

static const int64_t shortest_ns = 250 * NS_PER_MS;

static void add_to(struct stretch *sum, struct stretch more)
{
    sum->seconds += more.seconds;
    sum->named_s += more.named_s;
    sum->blocked_s += more.blocked_s;
    sum->busy_s += more.busy_s;
    sum->slowed_s += more.slowed_s;
}

void stretches_widen(struct stretches *stretches, int64_t length_ns)
{
    stretches->length_ns = MAX(stretches->length_ns, shortest_ns);
    for (; stretches->length_ns < length_ns; stretches->length_ns *= 2) {
        size_t odd = (size_t)(stretches->first & 1), count = stretches->list.count;
        for (size_t i = 0; i < count; i++) {
            struct stretch moved = stretches->list.items[i];
            stretches->list.items[i] = (struct stretch){0};
            add_to(&stretches->list.items[(i + odd) / 2], moved);
        }
        stretches->list.count = count ? (count + odd + 1) / 2 : 0;
        stretches->first /= 2;
    }
}

void stretches_add(struct stretches *stretches, int64_t middle_ns, int64_t interval_ns,
                   struct stretch tick)
{
    if (middle_ns <= 0)
        return;
    stretches_widen(stretches, interval_ns);
    if (stretches->list.count == 0)
        stretches->first = middle_ns / stretches->length_ns;
    while (middle_ns / stretches->length_ns - stretches->first >= STRETCH_LIMIT)
        stretches_widen(stretches, 2 * stretches->length_ns);
    int64_t position = middle_ns / stretches->length_ns - stretches->first;
    while ((int64_t)stretches->list.count <= position)
        if (!ARRAY_PUSH(&stretches->list))
            return;
    if (position >= 0)
        add_to(&stretches->list.items[position], tick);
}

void stretches_keep(struct stretches *stretches, int64_t from_ns, int64_t until_ns)
{
    for (size_t i = 0; i < stretches->list.count; i++) {
        int64_t start_ns = (stretches->first + (int64_t)i) * stretches->length_ns;
        if (start_ns < from_ns || start_ns > until_ns - stretches->length_ns)
            stretches->list.items[i] = (struct stretch){0};
    }
}

void stretches_forget(struct stretches *stretches, int64_t kept_ns)
{
    size_t kept = stretches->length_ns ? (size_t)(kept_ns / stretches->length_ns) + 1 : 0;
    if (stretches->list.count <= kept)
        return;
    size_t dropped = stretches->list.count - kept;
    memmove(stretches->list.items, stretches->list.items + dropped,
            kept * sizeof *stretches->list.items);
    stretches->list.count = kept;
    stretches->first += (int64_t)dropped;
}
