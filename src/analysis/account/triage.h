/* Sorts the ticks of a tenure into steady time and dips, and gives each dip its phase. */
#pragma once

#include "analysis/account/tenure.h"

/* The seconds that should follow a tick before it is taken. */
double triage_lookahead_s(const struct tenure *tenure, const struct entry *entry);

/* Takes the first entry. All of them are held and measured. */
void triage_take(struct tenure *tenure, struct desk desk, const struct entry *entries,
                 size_t count);

/* For a tick in which its program has left the GPU, but may still have told of late frames. */
void triage_take_farewell(struct tenure *tenure, struct desk desk, const struct entry *entry);

/* For a card that is lost, through which no dip goes on. */
void triage_interrupt(struct tenure *tenure, struct desk desk);

/* Books all that is left. `full_vram` is a finding that may explain a bad ending, or NULL. */
void triage_end(struct tenure *tenure, struct desk desk, struct departure departure,
                const struct finding *full_vram);
