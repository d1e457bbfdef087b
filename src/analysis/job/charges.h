/* Moves the time of the ranks that waited to the rows of those that they waited for. */
#pragma once

#include "analysis/explanation.h"

/* Which of an explanation's rows and totals are each rank's. It lasts until the rows are sorted. */
struct books {
    struct explanation *explanation;
    struct job *job;
    struct rank_book {
        ARRAY(size_t) rows;
        struct gpu_total *total; /* or NULL */
        double weight;           /* its part of that GPU, or of the stand-in */
    } * of_rank;
};

/* Also gives each rank its own and its vague losses. False without memory. */
bool books_open(struct books *books, struct explanation *explanation, struct job *job);

/* By each rank's standing. For a hang, gives the finding that it is to have. */
struct finding books_charge(struct books *books, bool is_hang);

void books_close(struct books *books);
