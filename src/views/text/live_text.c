#include "views/text/live_text.h"

#include "base/translate.h"
#include "views/panels/panels.h"
#include "views/terminal.h"

static void append_cell(struct buffer *out, struct value value, int columns, const char *unit)
{
    terminal_value(out, value, columns - (is_present(value) ? (int)strlen(unit) : 0), 0);
    buffer_text(out, is_present(value) ? unit : "");
}

static void append_gpus(struct buffer *out, const struct live_state *live)
{
    buffer_format(out, "GPU %5s %5s %9s %10s %6s %7s %6s %7s  %-8s %s\n", _("BUSY"), "BUS",
                  "VRAM MiB", "TOTAL MiB", "TEMP", _("POWER"), "MHz", "MEM MHz", "STATUS",
                  _("NAME"));
    ARRAY_EACH (slot, &live->gpus) {
        const struct gpu_row *row = &(*slot)->row;
        buffer_format(out, "%3d", row->index);
        append_cell(out, row->values[GPU_UTIL], 6, "%");
        append_cell(out, row->values[GPU_MEM_UTIL], 6, "%");
        append_cell(out, row->values[GPU_VRAM_USED], 10, "");
        append_cell(out, row->values[GPU_VRAM_TOTAL], 11, "");
        append_cell(out, row->values[GPU_TEMP], 7, " C");
        append_cell(out, row->values[GPU_POWER], 8, " W");
        append_cell(out, row->values[GPU_SM_CLOCK], 7, "");
        append_cell(out, row->values[GPU_MEM_CLOCK], 8, "");
        buffer_format(out, "  %-8s ", row->status);
        terminal_text(out, row->name);
        buffer_char(out, '\n');
    }
}

static void append_processes(struct buffer *out, const struct live_state *live)
{
    buffer_format(out, "\nGPU %7s %4s %5s %9s %8s %5s  ", "PID", _("TYPE"), _("BUSY"), "VRAM MiB",
                  "GTT MiB", "CPU");
    terminal_padded(out, _("USER"), 9);
    buffer_format(out, "%s\n", _("PROCESS"));
    ARRAY_EACH (row, &live->processes) {
        append_cell(out, row->gpu_index < 0 ? absent(ABSENT_UNSUPPORTED) : measured(row->gpu_index),
                    3, "");
        buffer_format(out, " %7d %4s", row->pid, row->type ? row->type : "-");
        append_cell(out, row->util_pct, 6, "%");
        append_cell(out, row->vram_mib, 10, "");
        append_cell(out, row->gtt_mib, 9, "");
        append_cell(out, row->cpu_pct, 6, "%");
        buffer_text(out, "  ");
        terminal_padded(out, row->user[0] ? row->user : "-", 8);
        buffer_char(out, ' ');
        terminal_text(out, row->name[0] ? row->name : _("(unresolved)"));
        if (is_present(row->rank))
            buffer_format(out, _(", rank %d"), (int)row->rank.number);
        buffer_char(out, '\n');
    }
}

/* Also frees it. */
static void append_panel(struct buffer *out, struct panel *panel)
{
    if (panel->readouts.count > 0)
        buffer_format(out, "%s%s\n", out->length ? "\n" : "", panel->title);
    ARRAY_EACH (readout, &panel->readouts) {
        struct buffer value = {0};
        buffer_format(&value, "%s%s%s", readout->text, *readout->tag ? " " : "", readout->tag);
        buffer_text(out, "  ");
        terminal_padded(out, readout->label, 16);
        buffer_char(out, ' ');
        terminal_padded(out, buffer_string(&value), readout->source[0] ? 30 : 0);
        if (readout->source[0]) {
            buffer_char(out, ' ');
            terminal_text(out, readout->source);
        }
        buffer_char(out, '\n');
        buffer_free(&value);
    }
    ARRAY_FREE(&panel->readouts);
}

void live_text(struct buffer *out, const struct live_state *live)
{
    struct panel panels[PANEL_COUNT] = {0};
    if (live->gpus.count > 0)
        append_gpus(out, live);
    if (live->processes.count > 0)
        append_processes(out, live);
    /* For several, that would be pages; --gpu picks one. */
    if (live->gpus.count == 1)
        panels_of_gpu(panels, live, live->gpus.items[0]);
    panel_of_host(&panels[PANEL_HOST], live);
    for (int id = 0; id < PANEL_COUNT; id++)
        append_panel(out, &panels[id]);
    panel_of_driver_jobs(panels, live);
    append_panel(out, panels);
    panel_of_probes(panels, live);
    append_panel(out, panels);
}
