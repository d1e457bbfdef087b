/* In which scope a loss fell. */
#pragma once

#include "analysis/attribution/scene.h"

void scope_choose(const struct scene *scene, struct finding *finding);
