/* Who had each ring lately. That tells when a job got on the chip, and behind whom it stood. */
#pragma once

#include "base/idmap.h"
#include "model/driver_jobs/driver_job.h"

/* Zeroed is empty. */
struct ring_uses {
    ARRAY(struct ring_use) rings;
    struct idmap by_key;
};

/* Sets `start_ns` and perhaps `held_by` of a job that was run and is now done. */
void ring_uses_finish(struct ring_uses *uses, struct driver_job *job);

/* Ends the stages of an open job at `now_ns`. `ahead` has its ring at present, or is NULL. */
void ring_uses_suppose(const struct ring_uses *uses, struct driver_job *job,
                       const struct driver_job *ahead, int64_t now_ns);

void ring_uses_free(struct ring_uses *uses);
