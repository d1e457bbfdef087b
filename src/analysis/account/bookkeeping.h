/* Posts a tenure's steady time and its dips to the account. tenure.c decides which is which. */
#pragma once

#include "analysis/account/tenure.h"

/* Steady time is posted in periods of this length, and a dip in pieces of at most that. */
#define PERIOD_S 5

struct scene tenure_scene(const struct tenure *tenure, struct desk desk);
void book_steady_time(struct tenure *tenure, struct desk desk);

/* False if the dip turns out to be no more than chance, and then nothing has been booked. */
bool book_piece(struct tenure *tenure, struct desk desk);

/* Its pieces have all been booked. It is then none. */
void book_dip(struct tenure *tenure, struct desk desk, enum phase phase);

/* For a dip that was too small or only chance. It is then none. */
void return_dip_to_steady_time(struct tenure *tenure);
