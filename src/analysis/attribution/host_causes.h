/* What the machine's figures and the program's history add to a chain of threads. */
#pragma once

#include "analysis/attribution/scene.h"

/* The first that fits has the last word on the root cause, the culprit or the detail. */
void host_causes_apply(const struct scene *scene, struct finding *finding);
