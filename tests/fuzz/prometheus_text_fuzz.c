#include "sources/app/prometheus_text.h"
#include "views_check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct signals scraped, signals;
    signals_init(&scraped);
    signals_init(&signals);
    /* Twice, since an engine may change a family's type or buckets between scrapes. */
    for (size_t length = size / 2, round = 0; round < 2; length = size, round++) {
        prometheus_text_read((const char *)data, length, &scraped);
        signals_take(&signals, &scraped);
    }
    check_views(&signals);
    signals_free(&scraped);
    signals_free(&signals);
    return 0;
}
