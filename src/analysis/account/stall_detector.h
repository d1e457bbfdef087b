/*
 * Sorts the ticks of a workload into steady time and candidate stalls, and gives each stall its
 * phase.
 */
#pragma once

#include "analysis/account/workload.h"

/* The seconds that should follow a tick before it is taken. */
double stall_detector_lookahead_s(const struct workload *workload, const struct entry *entry);

/* Takes the first entry. All of them are held and measured. */
void stall_detector_take(struct workload *workload, struct booking booking,
                         const struct entry *entries, size_t count);

/* For a tick in which its program has left the GPU, but may still have told of late frames. */
void stall_detector_take_farewell(struct workload *workload, struct booking booking,
                                  const struct entry *entry);

/* For a card that is lost, through which no candidate stall goes on. */
void stall_detector_interrupt(struct workload *workload, struct booking booking);

/* Books all that is left. `full_vram` is a finding that may explain a bad ending, or NULL. */
void stall_detector_end(struct workload *workload, struct booking booking,
                        struct departure departure, const struct finding *full_vram);
