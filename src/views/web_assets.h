/*
 * The files of web/, built into the program. Those of uPlot are empty if it could not be fetched.
 */
#pragma once

extern const unsigned char web_report_css[], web_report_js[], web_charts_js[], web_zoom_js[];
extern const unsigned char web_dashboard_css[], web_dashboard_js[];
extern const unsigned char web_uPlot_min_css[], web_uPlot_iife_min_js[], web_LICENSE[];
