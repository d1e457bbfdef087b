/*
 * Reads a pickle that holds plain data: dictionaries, lists, tuples, texts and numbers. Whatever
 * would import or call something is refused, so nothing in the file is ever run.
 */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/json_parser.h"

/* As the JSON that it amounts to, or NULL. Its texts are kept in the bytes, which are changed. */
const struct json_value *pickle_read(struct json_document *document, char *bytes, size_t length,
                                     struct error *error);
