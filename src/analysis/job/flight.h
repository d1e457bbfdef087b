/* Who holds a job up, by its ranks' flight-recorder dumps. */
#pragma once

#include "analysis/explanation.h"
#include "model/flight_dump.h"

/* The dumps are by rising rank. The explanation has a job and no account, and is the caller's. */
struct explanation flight_explain(const flight_dump_list *dumps);
