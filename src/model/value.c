#include "model/value.h"

const char *presence_name(enum presence presence)
{
    static const char *const names[] = {
        [ABSENT_UNSUPPORTED] = "unsupported",
        [ABSENT_ASLEEP] = "asleep",
        [ABSENT_DENIED] = "denied",
        [ABSENT_LOST] = "lost",
        [ABSENT_STALE] = "stale",
        [PRESENT] = "ok",
    };
    return names[presence];
}

const char *value_kind_name(enum value_kind kind)
{
    static const char *const names[] = {
        [KIND_LABEL] = "label",     [KIND_INSTANT] = "instant",   [KIND_INTERVAL] = "interval",
        [KIND_AVERAGE] = "average", [KIND_ESTIMATE] = "estimate", [KIND_PROXY] = "proxy",
    };
    return names[kind];
}
