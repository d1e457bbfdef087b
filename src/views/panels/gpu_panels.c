/* The panels of one GPU. */
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/translate.h"
#include "views/panels/panels.h"

struct card_view {
    const struct live_state *live;
    const struct live_gpu *gpu;
    struct panel *panel;
};

/* Declares `row` as each sensor of that quantity that the card has now. */
#define EACH_SENSOR(row, view, id)                                                              \
    ARRAY_EACH (row, &(view)->live->sensors)                                                    \
        if (row->quantity == quantities[id].name && row->gpu_index == (view)->gpu->row.index && \
            is_present(row->value))

static const struct sensor_row *sensor(const struct card_view *view, enum quantity_id id,
                                       const char *label)
{
    EACH_SENSOR (row, view, id)
        if (!label || strcmp(row->label, label) == 0)
            return row;
    return NULL;
}

static double number_of(const struct sensor_row *row)
{
    return row ? row->value.number : 0;
}

static struct size_text text_of(const struct sensor_row *row, double scale)
{
    return number_text(row ? measured(row->value.number * scale) : absent(ABSENT_UNSUPPORTED), 0,
                       "");
}

static void add_absent(const struct card_view *view, const char *label, const char *reason)
{
    panel_add(view->panel, label, "", KIND_INSTANT, "n/a: %s", reason)->tone = TONE_ABSENT;
}

static const char *why_absent(const struct card_view *view, enum gpu_metric metric)
{
    const struct live_gpu *gpu = view->gpu;
    const struct sensor_row *stage = sensor(view, SENSOR_DRIVER_STAGE, NULL);
    enum presence status = presence_named(gpu->row.status);
    if (status != PRESENT)
        return presence_name(status);
    if (gpu->row.values[metric].presence == ABSENT_DENIED)
        return _("no permission");
    if (stage && stage->value.number < stage->limit.number && metric != GPU_MEM_UTIL &&
        metric != GPU_THROTTLE)
        return _("unavailable before stage 15");
    if (gpu->device.mig_enabled && (metric == GPU_UTIL || metric == GPU_MEM_UTIL))
        return _("unavailable under MIG");
    return gpu->device.origins[metric] ? _("no reading") : _("unsupported");
}

/* NULL if it is absent, which is then said. */
static struct readout *add_column(const struct card_view *view, enum gpu_metric metric,
                                  const char *label, int decimals, const char *unit)
{
    struct value value = view->gpu->row.values[metric];
    const struct origin *origin = view->gpu->device.origins[metric];
    if (!is_present(value)) {
        add_absent(view, label, why_absent(view, metric));
        return NULL;
    }
    struct buffer source = {0};
    words_origin(&source, origin);
    struct readout *readout =
        panel_add(view->panel, label, origin ? buffer_string(&source) : metric_of_gpu(metric)->name,
                  origin ? origin->kind : KIND_INSTANT, "%.*f%s", decimals, value.number, unit);
    buffer_free(&source);
    return readout;
}

static void add_share(const struct card_view *view, enum gpu_metric metric, const char *label)
{
    struct readout *readout = add_column(view, metric, label, 0, "%");
    if (readout)
        readout_fill(readout, view->gpu->row.values[metric].number / 100, NEVER);
}

static void set_sizes(struct readout *readout, struct value used, struct value total,
                      double warning_share)
{
    if (!readout)
        return;
    if (total.number <= 0)
        TEXT_COPY(readout->text, size_text(used).text);
    else if (total.number < 100000)
        snprintf(readout->text, sizeof readout->text, "%.0f/%.0f MiB", used.number, total.number);
    else
        snprintf(readout->text, sizeof readout->text, "%.1f/%.0f GiB", used.number / 1024,
                 total.number / 1024);
    if (total.number > 0)
        readout_fill(readout, used.number / total.number, warning_share);
}

/* With its limit, if it has one: "70/110 C". */
static struct readout *add_sensor(const struct card_view *view, const struct sensor_row *row,
                                  const char *before_label, int decimals, double warning_share)
{
    char label[96];
    char limit[32] = "";
    bool is_percent = strcmp(row->unit, "%") == 0;
    snprintf(label, sizeof label, "%s%s%s", before_label, *before_label && row->label[0] ? " " : "",
             row->label);
    if (row->limit.number > 0)
        snprintf(limit, sizeof limit, "/%.0f", MIN(row->limit.number, 1e15));
    struct readout *readout = panel_add(
        view->panel, label, row->source, value_kind_named(row->kind), "%.*f%s%s%s", decimals,
        row->value.number, limit, is_percent || !*row->unit ? "" : " ", row->unit);
    if (row->limit.number > 0 || is_percent)
        readout_fill(readout, row->value.number / (is_percent ? 100 : row->limit.number),
                     warning_share);
    return readout;
}

/* One that the card had, and that cannot be read now; or NULL. */
static const struct sensor_row *next_unread(const struct card_view *view, enum quantity_id id,
                                            const struct sensor_row *after)
{
    ARRAY_EACH (row, &view->live->sensors)
        if ((!after || row > after) && row->quantity == quantities[id].name &&
            row->gpu_index == view->gpu->row.index && !is_present(row->value))
            return row;
    return NULL;
}

static const char *why_unread(const struct card_view *view, const struct sensor_row *row)
{
    return presence_named(view->gpu->row.status) != PRESENT ? view->gpu->row.status
           : !row                                           ? _("unsupported")
           : row->value.presence == ABSENT_DENIED           ? _("no permission")
                                                            : _("it stopped answering");
}

/* Gives their number. */
static int add_unread(const struct card_view *view, enum quantity_id id, const char *before_label)
{
    char label[96];
    int count = 0;
    for (const struct sensor_row *row = NULL; (row = next_unread(view, id, row)); count++) {
        snprintf(label, sizeof label, "%s%s%s", before_label,
                 *before_label && row->label[0] ? " " : "", row->label);
        add_absent(view, *label ? label : row->quantity, why_unread(view, row));
    }
    return count;
}

static void add_all(const struct card_view *view, enum quantity_id id, const char *before_label,
                    int decimals, double warning_share)
{
    EACH_SENSOR (row, view, id)
        add_sensor(view, row, before_label, decimals, warning_share);
    add_unread(view, id, before_label);
}

static void fill_load(const struct card_view *view)
{
    const struct live_gpu *gpu = view->gpu;
    const struct value *values = gpu->row.values;
    bool is_unified = gpu->row.vram_kind && strcmp(gpu->row.vram_kind, "unified") == 0;
    add_share(view, GPU_UTIL, _("busy"));
    if (gpu->device.origins[GPU_SM_ACTIVE])
        add_share(view, GPU_SM_ACTIVE, _("SMs active"));
    add_share(view, GPU_MEM_UTIL, _("memory bus"));
    /* An APU's carve-out is always nearly full. */
    set_sizes(add_column(view, GPU_VRAM_USED, is_unified ? _("unified") : "VRAM", 0, ""),
              values[GPU_VRAM_USED], values[GPU_VRAM_TOTAL],
              values[GPU_VRAM_TOTAL].number > 1024 ? 0.93 : NEVER);
    if (is_present(values[GPU_GTT_USED]))
        set_sizes(add_column(view, GPU_GTT_USED, "GTT", 0, ""), values[GPU_GTT_USED],
                  values[GPU_GTT_TOTAL], 0.93);
    if (gpu->device.origins[GPU_SM_OCCUPANCY])
        add_share(view, GPU_SM_OCCUPANCY, _("occupancy"));
    if (gpu->device.origins[GPU_TENSOR_ACTIVE])
        add_share(view, GPU_TENSOR_ACTIVE, _("tensor cores"));
    add_all(view, SENSOR_MIG_BUSY, _("busy, MIG"), 0, NEVER);
    add_all(view, SENSOR_MIG_MEMORY, "VRAM, MIG", 0, 0.93);
    add_all(view, SENSOR_MIG_SM_ACTIVE, "SMs, MIG", 0, NEVER);
    add_all(view, SENSOR_VISIBLE_VRAM, _("visible VRAM"), 0, NEVER);
    add_all(view, SENSOR_ACTIVITY, "", 0, NEVER);
    add_all(view, SENSOR_VRAM_POOL, "VRAM,", 0, NEVER);
    add_all(view, SENSOR_PACKET_RATE, _("packets,"), 0, NEVER);
}

/* "96 456 [875] 1258" */
static void add_levels(const struct card_view *view, const char *clock)
{
    const struct sensor_row *marked = sensor(view, SENSOR_DPM_CURRENT, clock);
    const char *source = NULL;
    struct buffer text = {0};
    EACH_SENSOR (row, view, SENSOR_DPM_LEVEL) {
        if (!text_starts_with(row->label, clock) || row->label[strlen(clock)] != ':')
            continue;
        bool is_marked = marked && marked->value.number == row->value.number;
        buffer_format(&text, is_marked ? "%s[%.0f]" : "%s%.0f", source ? " " : "",
                      row->value.number);
        marked = is_marked ? NULL : marked;
        source = row->source;
    }
    char label[32];
    snprintf(label, sizeof label, "DPM %s", clock);
    if (source)
        panel_add(view->panel, label, source, KIND_INSTANT, "%s", buffer_string(&text));
    buffer_free(&text);
}

static void add_clock(const struct card_view *view, enum gpu_metric metric, const char *label,
                      enum quantity_id highest_id, const char *table)
{
    struct readout *readout = add_column(view, metric, label, 0, " MHz");
    const struct sensor_row *marked = sensor(view, SENSOR_DPM_CURRENT, table);
    double highest =
        MAX(number_of(sensor(view, highest_id, NULL)), marked ? marked->limit.number : 0);
    if (readout && highest > 0)
        readout_fill(readout, view->gpu->row.values[metric].number / highest, NEVER);
}

static void fill_clocks(const struct card_view *view)
{
    static const char *const clocks[] = {"sclk", "mclk", "socclk", "fclk"};
    add_clock(view, GPU_SM_CLOCK, _("shader"), SENSOR_MAX_SM_CLOCK, "sclk");
    add_clock(view, GPU_MEM_CLOCK, _("memory"), SENSOR_MAX_MEM_CLOCK, "mclk");
    for (size_t i = 0; i < COUNT_OF(clocks); i++)
        add_levels(view, clocks[i]);
    const struct sensor_row *state = sensor(view, SENSOR_PERFORMANCE_STATE, NULL);
    if (state)
        panel_add(view->panel, _("state"), state->source, KIND_INSTANT, "P%.0f",
                  state->value.number);
    add_all(view, SENSOR_AVERAGE_CLOCK, "", 0, NEVER);
    /* hwmon's are the first two again. */
    EACH_SENSOR (row, view, SENSOR_CLOCK)
        if (!text_starts_with(row->source, "freq"))
            add_sensor(view, row, "", 0, NEVER);
}

static void add_power(const struct card_view *view)
{
    struct readout *readout = add_column(view, GPU_POWER, _("power"), 0, " W");
    double watts = view->gpu->row.values[GPU_POWER].number;
    double cap = number_of(sensor(view, SENSOR_POWER_LIMIT, NULL));
    if (!readout || cap <= 0)
        return;
    snprintf(readout->text, sizeof readout->text, "%.0f/%.0f W", watts, cap);
    /* Working at the cap is normal. */
    readout_fill(readout, watts / cap, NEVER);
}

static void fill_sensors(const struct card_view *view)
{
    enum {
        FIRST_THERMOMETERS = 3
    };
    int count = 0;
    add_power(view);
    EACH_SENSOR (row, view, SENSOR_TEMPERATURE)
        if (count++ < FIRST_THERMOMETERS)
            add_sensor(view, row, "", 0, 0.88);
    if (count + add_unread(view, SENSOR_TEMPERATURE, "") == 0)
        add_column(view, GPU_TEMP, _("temperature"), 0, " C");
    add_all(view, SENSOR_FAN, "", 0, NEVER);
    add_all(view, SENSOR_FAN_DUTY, "", 0, NEVER);
    add_all(view, SENSOR_VOLTAGE, "", 3, NEVER);
    count = 0;
    EACH_SENSOR (row, view, SENSOR_TEMPERATURE)
        if (count++ >= FIRST_THERMOMETERS)
            add_sensor(view, row, "", 0, 0.88);
    add_all(view, SENSOR_POWER, "", 1, NEVER);
    add_all(view, SENSOR_CURRENT, "", 1, NEVER);
}

static void append_reasons(struct buffer *out, const struct card_view *view, enum quantity_id id)
{
    EACH_SENSOR (row, view, id)
        if (row->value.number > 0)
            buffer_format(out, "%s%s", out->length ? " " : "", row->label);
}

static void add_throttling(const struct card_view *view)
{
    struct readout *readout = add_column(view, GPU_THROTTLE, _("throttling"), 0, "");
    int bits = throttle_reasons(view->gpu->row.values[GPU_THROTTLE]);
    if (!readout)
        return;
    struct buffer names = {0};
    append_reasons(&names, view, SENSOR_THROTTLE);
    if (names.length == 0)
        buffer_text(&names, bits & THROTTLE_HEAT    ? _("heat")
                            : bits & THROTTLE_POWER ? _("power")
                            : bits                  ? _("hardware")
                                                    : _("none"));
    TEXT_COPY(readout->text, buffer_string(&names));
    readout->tone = bits & ~THROTTLE_POWER ? TONE_BAD : bits ? TONE_WARNING : TONE_GOOD;

    buffer_clear(&names);
    append_reasons(&names, view, SENSOR_DOUBTED_THROTTLE);
    if (names.length > 0)
        panel_add(view->panel, _("set, but cool"),
                  sensor(view, SENSOR_DOUBTED_THROTTLE, NULL)->source, KIND_INSTANT, "%s",
                  buffer_string(&names))
            ->tone = TONE_ABSENT;
    buffer_free(&names);
}

static void append_link(struct buffer *out, bool is_generation, struct value speed,
                        struct value width)
{
    buffer_format(out, is_generation ? "Gen%g" : "%g GT/s", speed.number);
    if (is_present(width))
        buffer_format(out, " x%.0f", width.number);
}

static bool add_link(const struct card_view *view, const char *whose, const char *label)
{
    const struct sensor_row *generation = sensor(view, SENSOR_PCIE_GENERATION, whose);
    const struct sensor_row *speed =
        generation ? generation : sensor(view, SENSOR_PCIE_SPEED, whose);
    const struct sensor_row *width = sensor(view, SENSOR_PCIE_WIDTH, whose);
    if (!speed)
        return false;
    struct sensor_row lanes = width ? *width : (struct sensor_row){0};
    struct buffer text = {0};
    append_link(&text, generation, speed->value, lanes.value);
    if (speed->limit.number > speed->value.number || lanes.limit.number > lanes.value.number) {
        buffer_text(&text, _(" of "));
        append_link(&text, generation, is_present(speed->limit) ? speed->limit : speed->value,
                    lanes.limit);
    }
    panel_add(view->panel, label, speed->source, KIND_INSTANT, "%s", buffer_string(&text));
    buffer_free(&text);
    return true;
}

static void add_link_levels(const struct card_view *view)
{
    struct buffer text = {0};
    const struct sensor_row *marked = sensor(view, SENSOR_PCIE_CURRENT_LEVEL, NULL);
    EACH_SENSOR (row, view, SENSOR_PCIE_LEVEL) {
        bool is_marked = marked && marked->value.number == row->value.number;
        const char *lanes = strchr(row->label, ':');
        buffer_format(&text, is_marked ? "%s[%g%s]" : "%s%g%s", text.length ? " " : "",
                      row->value.number, lanes ? lanes + 1 : "");
        marked = is_marked ? NULL : marked;
    }
    if (text.length > 0)
        panel_add(view->panel, "DPM pcie", "pp_dpm_pcie", KIND_INSTANT, "%s", buffer_string(&text));
    buffer_free(&text);
}

static void add_faults(const struct card_view *view)
{
    const struct live_gpu *gpu = view->gpu;
    const struct sensor_row *xids = sensor(view, SENSOR_XID_ERRORS, NULL);
    if (gpu->last_xid_ns) {
        char time[TIMESTAMP_SIZE];
        clock_format_local(gpu->last_xid_ns, time);
        panel_add(view->panel, "Xid", "nvmlEventSetWait_v2", KIND_INSTANT,
                  _("%d at %.8s; %.0f in all"), gpu->xids[0], strchr(time, 'T') + 1,
                  MAX(number_of(xids), 1))
            ->tone = TONE_BAD;
    } else if (xids) {
        panel_add(view->panel, "Xid", xids->source, KIND_INSTANT, "%.0f", xids->value.number);
    }
    const struct sensor_row *lost = sensor(view, SENSOR_ECC_UNCORRECTED, NULL);
    if (lost)
        panel_add(view->panel, "ECC", lost->source, KIND_INSTANT, _("%s corrected, %.0f not"),
                  text_of(sensor(view, SENSOR_ECC_CORRECTED, NULL), 1).text, lost->value.number)
            ->tone = lost->value.number > 0 ? TONE_BAD : TONE_PLAIN;
}

static void fill_health(const struct card_view *view)
{
    add_throttling(view);
    const struct sensor_row *link = next_unread(view, SENSOR_PCIE_GENERATION, NULL);
    bool has_link = add_link(view, "", "PCIe");
    if (!add_link(view, "firmware", has_link ? _("PCIe, firmware") : "PCIe") && !has_link)
        add_absent(view, "PCIe",
                   why_unread(view, link ? link : next_unread(view, SENSOR_PCIE_SPEED, NULL)));
    const struct sensor_row *sent = sensor(view, SENSOR_PCIE_TX, NULL);
    if (sent)
        panel_add(view->panel, _("PCIe traffic"), sent->source, value_kind_named(sent->kind),
                  "tx %s rx %s MB/s", text_of(sent, 1e-3).text,
                  text_of(sensor(view, SENSOR_PCIE_RX, NULL), 1e-3).text);
    add_unread(view, SENSOR_PCIE_TX, _("PCIe traffic"));
    add_faults(view);
    add_unread(view, SENSOR_ECC_UNCORRECTED, "ECC");
    add_unread(view, SENSOR_NVLINK_COUNT, "NVLink");
    const struct sensor_row *links = sensor(view, SENSOR_NVLINK_COUNT, NULL);
    if (links)
        panel_add(view->panel, "NVLink", links->source, KIND_INSTANT, _("%s of %.0f up"),
                  text_of(sensor(view, SENSOR_NVLINK_ACTIVE, NULL), 1).text, links->value.number);
    add_link_levels(view);
    const struct sensor_row *raw = sensor(view, SENSOR_THROTTLE_STATUS, NULL);
    if (raw)
        panel_add(view->panel, _("raw reasons"), raw->source, KIND_INSTANT, "0x%x",
                  (unsigned)CLAMP(raw->value.number, 0, UINT32_MAX));
}

void panels_of_gpu(struct panel panels[PANEL_HOST], const struct live_state *live,
                   const struct live_gpu *gpu)
{
    static const struct {
        const char *title;
        void (*fill)(const struct card_view *view);
    } kinds[PANEL_HOST] = {
        [PANEL_LOAD] = {N_("Load and memory"), fill_load},
        [PANEL_CLOCKS] = {N_("Clocks"), fill_clocks},
        [PANEL_SENSORS] = {N_("Sensors"), fill_sensors},
        [PANEL_HEALTH] = {N_("Throttling and links"), fill_health},
    };
    for (int id = 0; id < PANEL_HOST; id++) {
        panel_start(&panels[id], translate(kinds[id].title));
        kinds[id].fill(&(struct card_view){live, gpu, &panels[id]});
    }
}
