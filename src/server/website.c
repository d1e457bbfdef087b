#include "server/website.h"

#include "base/clock.h"
#include "base/translate.h"
#include "model/signals/public_signals.h"
#include "views/json/explain_json.h"
#include "views/json/live_json.h"
#include "views/json/signals_json.h"
#include "views/prometheus/prometheus.h"
#include "views/web_assets.h"

static void render_signals(struct buffer *out, const struct website *website)
{
    signals_json(out, website->info->signals);
}

static void append_public(struct buffer *out, const struct website *website,
                          void (*append)(struct buffer *out, const struct signals *signals))
{
    struct public_signals view;
    if (public_signals_open(&view, website->info->signals))
        append(out, &view.signals);
    else
        out->failed = true;
    public_signals_close(&view);
}

static void render_public_signals(struct buffer *out, const struct website *website)
{
    append_public(out, website, signals_json);
}

static void render_metrics(struct buffer *out, const struct website *website)
{
    prometheus_text(out, website->info->signals);
}

static void render_public_metrics(struct buffer *out, const struct website *website)
{
    append_public(out, website, prometheus_text);
}

static void append_explanation(struct buffer *out, const struct website *website, bool is_public)
{
    /* The names of kernels are as private as those of probes. */
    struct run_info info = *website->info;
    info.signals = is_public ? NULL : info.signals;
    struct explained explained = {
        .name = "", .info = &info, .explanation = engine_explain(website->engine)};
    explanation_set_wholeness(&explained.explanation, RUN_GROWING);
    if (is_public)
        explanation_forget_targets(&explained.explanation);
    translate_keep_english(true);
    explained_list_kernels(&explained);
    explain_json(out, &explained, NULL, 0);
    translate_keep_english(false);
    explained_free(&explained);
}

static void render_explanation(struct buffer *out, const struct website *website)
{
    append_explanation(out, website, false);
}

static void render_public_explanation(struct buffer *out, const struct website *website)
{
    append_explanation(out, website, true);
}

static void render_state(struct buffer *out, const struct website *website)
{
    live_json_for_dashboard(out, website->live, false);
}

static void render_public_state(struct buffer *out, const struct website *website)
{
    live_json_for_dashboard(out, website->live, true);
}

/* It holds no data, only our own words. */
static void render_dashboard(struct buffer *out, const struct website *website)
{
    (void)website;
    buffer_format(out,
                  "<!doctype html>\n<html lang=\"%s\"><head><meta charset=\"utf-8\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                  "connect-src 'self'; img-src data:; style-src 'unsafe-inline'; "
                  "script-src 'unsafe-inline'\">\n"
                  "<title>gpuwhy</title><link rel=\"icon\" href=\"data:,\">\n"
                  "<style>%s%s%s</style></head>\n",
                  _("en"), (const char *)web_uPlot_min_css, (const char *)web_report_css,
                  (const char *)web_dashboard_css);
    buffer_format(
        out,
        "<body><p id=\"old\" role=\"alert\" hidden data-silent=\"%s\" data-stopped=\"%s\" "
        "data-refused=\"%s\"></p>\n"
        "<main>\n<header><p class=\"brand\" id=\"brand\">gpuwhy</p>"
        "<button id=\"theme\" hidden>%s</button></header>\n"
        "<section id=\"answer\" data-try=\"%s\"></section>\n<p class=\"note\" id=\"public\" "
        "hidden>%s</p>\n"
        "<section id=\"account\"></section>\n<nav id=\"gpus\"></nav>\n<section id=\"card\" "
        "data-stalls=\"%s\"></section>\n"
        "<section id=\"charts\"></section>\n<section id=\"panels\"></section>\n"
        "<header><h2>%s</h2><input id=\"filter\" type=\"search\" aria-label=\"%s\" "
        "placeholder=\"%s\"></header>\n"
        "<div class=\"scrolls\"><table id=\"processes\"></table></div>\n"
        "<section id=\"probes\"></section>\n<section id=\"notices\"></section>\n</main>\n",
        _("gpuwhy does not answer, so all these figures are old."),
        _("gpuwhy has stopped sampling, so all these figures are old."),
        _("gpuwhy refused the token, so all these figures are old. Reload the page, and give the "
          "right one as the password."),
        _("Light or dark"), _("Try:"),
        _("You are not the user that gpuwhy runs as, so scripts, lines of code, files and "
          "addresses are left out. To see them, "
          "open this page as that user, or start serve with --listen-token-file and give the "
          "token."),
        _("Recent stalls"), _("Processes"), _("filter"), _("filter"));
    buffer_format(out,
                  "<!-- uPlot: %s-->\n<script>%s</script>\n<script>%s%s</script>\n</body></html>\n",
                  (const char *)web_LICENSE, (const char *)web_uPlot_iife_min_js,
                  (const char *)web_charts_js, (const char *)web_dashboard_js);
}

const struct route routes[ROUTE_COUNT] = {
    {"/signals", "application/json", render_signals, render_public_signals, .is_open = false},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", render_metrics, render_public_metrics,
     .is_open = true},
    {"/explain", "application/json", render_explanation, render_public_explanation,
     .is_open = false},
    {"/", "text/html; charset=utf-8", render_dashboard, render_dashboard, .is_for_browsers = true},
    {"/board", "application/json", render_state, render_public_state, .is_for_browsers = true},
};

bool website_is_stale(const struct website *website)
{
    const int64_t least_ns = 5 * NS_PER_S;
    int64_t sampled_ns = website->info->signals->now_ns;
    return sampled_ns > 0 &&
           clock_now() - sampled_ns > MAX(least_ns, 5 * website->info->interval_ns);
}

int64_t website_version(const struct website *website)
{
    bool is_stale = website_is_stale(website);
    if (is_stale)
        live_mark_signals_stale(website->info->signals);
    return (website->live ? website->live->tick_count : website->info->signals->now_ns) *
           (is_stale ? -1 : 1);
}
