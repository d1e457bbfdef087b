/* Prints docs/reference/columns.md from the metric table. */
#include <stdio.h>
#include <stdlib.h>

#include "model/metric.h"
#include "model/sensor.h"
#include "recording/paths.h"

static const char introduction[] =
    "# Columns\n"
    "\n"
    "<!-- Generated from src/model/metric.c by `make docs`. -->\n"
    "\n"
    "An empty cell was not measured; a zero was. [Recording format](format.md) has the rules that\n"
    "all files share.\n"
    "\n"
    "| Kind | Meaning |\n"
    "|---|---|\n"
    "| label | Names or identifies the row |\n"
    "| instant | True at one moment |\n"
    "| interval | From counters, over exactly the time since the previous tick |\n"
    "| average | Averaged by the driver, over a window of its own |\n"
    "| estimate | Worked out from other figures |\n"
    "| proxy | Another quantity stands in for the one asked for |\n"
    "\n"
    "A GPU's sources differ by card, and so can their kinds. The header event gives both, with "
    "the\n"
    "window of each average; see [GPUs](gpus.md).\n";

static void print_metric(const struct metric *metric)
{
    printf("| `%s` | %s | ", metric->name, metric->unit);
    if (metric->type == CELL_VALUE)
        printf("%s%d", metric->decimals < 0 ? "up to " : "", abs(metric->decimals));
    const char *source = metric->kind == KIND_LABEL ? "" : "by card";
    printf(" | %s | %s | %s", value_kind_name(metric->kind),
           metric->source ? metric->source : source, metric->help);
    if (metric->signal)
        printf(". In `/signals`: `%s`", metric->signal);
    puts(" |");
}

static void print_quantities(void)
{
    puts("\n## Sensors\n\nIn `/signals` the label is the tag `sensor`. Counters run from when the "
         "driver "
         "started.\n\n| Sensor | Unit | Meaning | In `/signals` | Its limit there "
         "|\n|---|---|---|---|---|");
    for (const struct quantity *row = quantities; row < quantities + QUANTITY_COUNT; row++) {
        printf("| `%s` | %s | %s%s | `%s` |", row->name, row->unit, row->help,
               row->is_counter ? "; a counter" : "", row->signal);
        if (row->limit_signal)
            printf(" `%s`", row->limit_signal);
        puts(" |");
    }
}

int main(void)
{
    fputs(introduction, stdout);
    for (int id = 0; id < TABLE_COUNT; id++) {
        char path[PATH_MAX];
        printf("\n## `%s`\n\n%s\n\n", recording_path("X", id, path), tables[id].help);
        puts("| Column | Unit | Decimals | Kind | Source | Meaning |\n|---|---|---|---|---|---|");
        for (size_t i = 0; i < tables[id].count; i++)
            print_metric(&tables[id].metrics[i]);
    }
    print_quantities();
    return 0;
}
