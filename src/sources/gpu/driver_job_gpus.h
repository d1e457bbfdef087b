/* The GPUs that a job was given, as CUDA_VISIBLE_DEVICES or Slurm names them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "sources/gpu/discovery.h"

struct job_gpus job_gpus_from_environment(void);

/* Copies the next entry of a comma-separated list. False at its end. */
bool job_gpus_next(const char **list, char entry[96]);

bool job_gpus_is_uuid(const char *entry);

/* A bit for each card's index. It may add a problem. */
uint64_t job_gpus_select(struct discovery *discovery, const struct job_gpus *job);
