/* Names come from other programs and from drivers, and may hold any bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

/* Copies what fits, and always terminates. */
void text_copy(char *target, size_t size, const char *source);
void text_copy_span(char *target, size_t size, const char *source, size_t length);
#define TEXT_COPY(target_array, source) text_copy((target_array), sizeof(target_array), (source))

static inline const char *text_or_null(const char *text)
{
    return text && *text ? text : NULL;
}

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* The list ends with NULL. */
bool text_has_any(const char *text, const char *const *parts);

/* True if one letter was added, dropped or changed, or two neighbours were swapped. */
bool text_is_slip_of(const char *typed, size_t length, const char *word);

/* Takes the same time however much of a guess is right. */
bool text_equal_secretly(const char *guess, const char *secret);

/* That of the byte order mark with which it starts, or 0. */
size_t text_mark_length(const char *text);

/* Cuts white space off both ends, in place. */
char *text_trim(char *text);

/* FNV-1a. Start with TEXT_HASH_SEED, or with an earlier result to extend it. */
#define TEXT_HASH_SEED UINT64_C(14695981039346656037)
uint64_t text_hash(uint64_t seed, const char *text);

/* Another hash, by words, for names that may have kilobytes as kernels' do. */
uint64_t text_hash_span(uint64_t hash, const char *text, size_t length);

#define TEXT_INVALID UINT32_MAX

/* Reads one UTF-8 character, or gives TEXT_INVALID and moves on by one byte. */
uint32_t text_next_character(const char **cursor);

bool text_is_valid(const char *text);

/* False for controls, invalid bytes, line separators and marks that reorder what follows. */
bool text_is_printable(uint32_t character);

/* Appends `text` with `replacement` for all that is unprintable or in the ASCII set `also`. */
void text_append_clean(struct buffer *out, const char *text, char replacement, const char *also);

/* As UTF-8. The first gives the length. */
size_t text_encode_character(char bytes[4], uint32_t character);
void text_append_character(struct buffer *out, uint32_t character);
