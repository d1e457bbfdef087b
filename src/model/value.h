/* A number that was measured, or the reason why it was not. Absent is not zero. */
#pragma once

#include <math.h>
#include <stdbool.h>

/* Unsupported comes first, so that a value nobody filled in is absent. */
enum presence {
    ABSENT_UNSUPPORTED,
    ABSENT_ASLEEP,
    ABSENT_DENIED,
    ABSENT_LOST,
    ABSENT_STALE,
    ABSENT_UNUSED,    /* nothing uses the card, and it is left alone so that it can fall asleep */
    ABSENT_NOT_READY, /* its driver is there, and has not started it */
    ABSENT_TOO_OLD,   /* its driver */
    PRESENT,
};

struct value {
    double number;
    enum presence presence;
};

static inline struct value measured(double number)
{
    return (struct value){number, PRESENT};
}

static inline struct value absent(enum presence reason)
{
    return (struct value){0, reason};
}

static inline bool is_present(struct value value)
{
    return value.presence == PRESENT;
}

/* A card that gives no values because it has no work. */
static inline bool presence_is_dormant(enum presence status)
{
    return status == ABSENT_ASLEEP || status == ABSENT_UNUSED || status == ABSENT_NOT_READY;
}

/* Absent only if both are. */
static inline struct value value_sum(struct value a, struct value b)
{
    return is_present(b) ? measured(a.number + b.number) : a;
}

enum value_kind {
    KIND_LABEL,    /* names or identifies the row */
    KIND_INSTANT,  /* true at one moment */
    KIND_INTERVAL, /* from counters, over exactly the time since the previous tick */
    KIND_AVERAGE,  /* averaged by a driver, over a window of its choosing */
    KIND_ESTIMATE, /* worked out from other figures */
    KIND_PROXY,    /* another quantity stands in for the one asked for */
};

/* Where a number came from. */
struct origin {
    const char *source;
    enum value_kind kind;
    /* For an average. Both are 0 where the firmware picks the window and does not publish it. */
    int shortest_window_ms;
    int longest_window_ms;
};

/* The words that files use. A present value is "ok". */
const char *presence_name(enum presence presence);
enum presence presence_named(const char *name); /* unsupported for an unknown word */
const char *value_kind_name(enum value_kind kind);
enum value_kind value_kind_named(const char *name); /* a label for NULL or an unknown word */

/* For JSON, in which it becomes null. */
static inline double value_or_nan(struct value value)
{
    return is_present(value) ? value.number : NAN;
}
