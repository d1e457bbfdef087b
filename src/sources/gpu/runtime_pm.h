/*
 * Reading a laptop's GPU keeps it awake, at a cost of many watts. So one that nothing uses is left
 * alone for long enough to fall asleep. And a card that is held open cannot be reset,
 * so a service holds one that nothing uses only for a moment now and then. All of this can be done
 * without touching the card.
 */
#pragma once

#include "model/roots.h"
#include "sources/gpu/drm/descriptor_sweep.h"
#include "sources/gpu/reading.h"
#include "sources/gpu/sysfs/cards.h"

/* Zeroed at first. */
struct runtime_pm {
    int64_t unused_since_ns; /* 0 while it is in use, or may not sleep */
    int64_t until_ns;        /* 0 unless it is resting */
    int64_t not_before_ns, pause_ns;
    int64_t idle_since_ns, aside_until_ns; /* 0 while it is in use */
    uint64_t holders;
    drm_descriptor_list descriptors;
};

/* After a read: whether the card should be let go now. */
bool runtime_pm_begin_pause(struct runtime_pm *pm, const struct card *card,
                            const struct roots *roots, const struct gpu_reading *reading);

/* Before a read of a card that is awake: whether to leave it alone. */
bool runtime_pm_stays_paused(struct runtime_pm *pm, const struct card *card,
                             const struct roots *roots);

/* After a read: whether to step aside now, because the card is lost or nothing uses it. */
bool runtime_pm_steps_aside(struct runtime_pm *pm, const struct card *card,
                            const struct roots *roots, const struct gpu_reading *reading);

/* Before a read: whether the last one has to do. */
bool runtime_pm_stays_aside(struct runtime_pm *pm, const struct card *card,
                            const struct roots *roots);

void runtime_pm_note_asleep(struct runtime_pm *pm);
void runtime_pm_free(struct runtime_pm *pm);
