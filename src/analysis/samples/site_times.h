/* Gives a sample the sites at which its threads were. */
#pragma once

#include "analysis/samples/program.h"
#include "analysis/samples/thread_samples.h"

/* After the sample has its threads. */
void site_times_take(struct sample *sample, const struct thread_sampler *threads,
                     struct program *program, const struct tick *tick);
