/* The account as the report and the dashboard both show it: one bar, and the largest losses. */
#pragma once

#include "views/report/html.h"
#include "views/words.h"

void html_account_bar(struct page *page, const struct explanation *explanation);

/* `told` is advice that the page has given already, or NULL. */
void html_losses(struct page *page, const struct explained *explained, const char *told);

/* Its chain, its stack and its evidence, as two lists. With `advice`, that is among them. */
void html_finding_facts(struct page *page, const struct finding *finding, const char *advice);

/* Its name, with its colour. */
void html_cause(struct page *page, const struct finding *finding);

/* Those that html_losses() leaves out, folded away. */
void html_smaller_losses(struct page *page, const struct explained *explained);
