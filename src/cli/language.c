#include "cli/language.h"

#include <string.h>
#include <strings.h>

#include "base/translate.h"
#include "cli/environment.h"

void language_choose(void)
{
    const char *wanted = environment_or("LC_MESSAGES", environment_or("LANG", ""));
    wanted = environment_or("GPUWHY_LANG", environment_or("LC_ALL", wanted));

    /* Only the language counts: a reader in Portugal is better served by pt_BR than by English. */
    size_t length = strcspn(wanted, "_-.@");
    for (const struct catalogue *catalogue = catalogues; catalogue->name; catalogue++)
        if (strcspn(catalogue->name, "_") == length &&
            strncasecmp(catalogue->name, wanted, length) == 0)
            translate_use_catalogue(catalogue->mo_file);
}
