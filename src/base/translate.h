/*
 * Looks messages up in a gettext catalogue. libc's own gettext() ignores catalogues unless the
 * user's locale is installed, which it rarely is in a container, so the compiled catalogues are
 * built into the program and searched here.
 */
#pragma once

#include <stdbool.h>

#define _(text) translate(text)

/* Marks a string for xgettext where it is defined; translate() it where it is shown. */
#define N_(text) text

/*
 * Takes a little-endian .mo file that msgfmt wrote, or NULL for English, and gives the one before.
 * Call only while there is no other thread.
 */
const unsigned char *translate_use_catalogue(const unsigned char *mo_file);

/* For the calling thread alone, while it writes what programs read. */
void translate_keep_english(bool is_wanted);

const char *translate(const char *english) __attribute__((format_arg(1)));
