/* Joins a tick's two tables of threads into one sample of each. */
#pragma once

#include "analysis/samples/program.h"

/* Zeroed. */
struct thread_sampler {
    struct idmap position_by_tid, previous_tids;
    struct idmap kind_by_wchan, role_by_name;
};

void thread_samples_take(struct thread_sampler *sampler, struct sample *sample,
                         struct program *program, const struct tick *tick);

/* `waits` is as wait_append_looks() writes it. */
void thread_sample_take_looks(struct thread_sample *thread, const char *waits);
enum thread_role thread_role_of(const char *name);

void thread_sampler_free(struct thread_sampler *sampler);
