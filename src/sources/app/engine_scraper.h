/* Scrapes one engine's metrics from this machine, on a worker that no tick waits for. */
#pragma once

#include "model/signals/signals.h"
#include "sources/app/engine_command.h"
#include "sources/followed.h"

struct engine_scraper;

/* NULL if no thread can start. */
struct engine_scraper *engine_scraper_open(struct engine_endpoint endpoint);
void engine_scraper_close(struct engine_scraper *scraper);

/* Takes the result of a finished scrape, and starts the next when it is due. */
void engine_scraper_sample(struct engine_scraper *scraper, const followed_list *processes,
                           struct signals *signals);
