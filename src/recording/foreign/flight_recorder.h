/* One dump of PyTorch's flight recorder, pickled or as JSON. */
#pragma once

#include "base/error.h"
#include "model/flight_dump.h"

/* By the first few thousand bytes of a file. */
bool flight_dump_starts(const char *bytes, size_t length);

/* Fills in all but its rank, which only the file's name has. The bytes are changed. */
bool flight_dump_parse(char *bytes, size_t length, struct flight_dump *dump, struct error *error);
