/* Divides each loss of a closed account into a row for each function that has enough of it. */
#pragma once

#include "analysis/explanation.h"

/* The losses are then no longer sorted. Every other finding keeps only its costliest function. */
void code_rows_split(struct explanation *explanation);
