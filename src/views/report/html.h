/* Writes a page in which text stays text. */
#pragma once

#include "base/buffer.h"

struct page {
    struct buffer *out;
    struct buffer words; /* waiting to be escaped */
};

void html_markup(struct page *page, const char *html);
void html_text(struct page *page, const char *text);

/* `tag` may have attributes. */
void html_element(struct page *page, const char *tag, const char *text);

/*
 * These take the page's words: as an element, and unless they are empty, as a term's description.
 */
void html_words(struct page *page, const char *tag);
void html_field(struct page *page, const char *label);
