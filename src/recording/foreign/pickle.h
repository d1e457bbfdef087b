/*
 * Reads a pickle that holds plain data: dictionaries, lists, tuples, texts and numbers. Whatever
 * would import or call something is refused, so nothing in the file is ever run.
 */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct json_object;

/* As the JSON that it amounts to, for the caller to put; or NULL. */
struct json_object *pickle_read(const unsigned char *bytes, size_t length, struct error *error);
