/* The report's tables: ranks, a trace's, and kernels, scopes and probes. */
#pragma once

#include "views/report/html.h"
#include "views/trace_words.h"
#include "views/words.h"

void report_ranks(struct page *page, const struct explanation *explanation, const struct job *job);
void report_trace_tables(struct page *page, const struct explanation *explanation,
                         enum trace_table first, enum trace_table last);
void report_tallies(struct page *page, const struct explained *explained);
