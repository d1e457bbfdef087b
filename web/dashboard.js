// The page of `gpuwhy serve`. It follows charts.js, and draws what /board gives.
/* global add, addChart, byId, offerTheme, plots */
"use strict";

/**
 * @typedef {{label: string, text: string, tag: string, source: string, tone: string, share?: number}} Readout
 * @typedef {{title: string, readouts: Readout[]}} Panel
 * @typedef {{title: string, unit: string, source: string, values: (number | null)[]}} Trend
 * @typedef {{text: string, brief: string, tone: string}} Why
 * @typedef {Record<string, string | number | null>} Row
 * @typedef {{gpu_index: number, name: string, driver: string | null, pci_address: string | null, why: Why,
 *   panels: Panel[], charts: Trend[], stalled: string, gpu_util_pct: number | null, vram_used_pct: number | null,
 *   temp_c: number | null, power_w: number | null}} Gpu
 * @typedef {{host: string, timestamp: string, interval_ms: number, why: Why, gpus: Gpu[], processes: Row[],
 *   threads: Row[], host_panel: Panel, job_panel: Panel, probe_panel: Panel, charts: Trend[], stalled: string,
 *   seconds: number[],
 *   notices: string[]}} Board
 */

const SPAN_S = 60;
const PROCESS_COLUMNS = {
  pid: "PID", process_name: "", user: "USER", gpu_index: "GPU", rank: "", type: "TYPE", gpu_util_pct: "GPU %",
  used_vram_mib: "VRAM MiB", used_gtt_mib: "GTT MiB", cpu_pct: "CPU %", rss_mib: "RSS MiB", engines: "", container: "",
};

/** @type {Board | null} */
let board = null;
const chosen = { gpu: Number(location.hash.slice(1)) || 0, column: "used_vram_mib", order: -1, pid: 0, charts: "" };

/** @type {Stage} */
const liveStage = {
  section: byId("charts"), times: [], episodes: [], clock: (seconds) => `${Math.round(seconds)} s`,
  span: { range: () => [Math.min(liveStage.times[0] ?? 0, -SPAN_S), 0] },
};

/** @param {HTMLElement} parent @param {string} tag @param {string} className @param {string} text */
const addStyled = (parent, tag, className, text = "") => Object.assign(add(parent, tag, text), { className });

/** @param {HTMLElement} parent @param {number | undefined} share */
function addMeter(parent, share) {
  const meter = addStyled(parent, "span", share === undefined ? "" : "meter");
  if (share !== undefined) add(meter, "i").style.width = `${100 * share}%`;
}

/** @param {HTMLElement} parent @param {Panel} panel */
function addPanel(parent, { title, readouts }) {
  const box = addStyled(parent, "div", "panel");
  add(box, "h3", title);
  for (const { label, text, tag, source, tone, share } of readouts) {
    const line = addStyled(box, "div", `readout ${tone}`);
    addStyled(line, "span", "label", label).title = label;
    addMeter(line, share);
    const value = addStyled(line, "span", "value", text);
    if (tag) add(value, "small", tag);
    addStyled(line, "span", "source", source).title = source;
  }
}

/** Acts when pressed, since what was pressed may be drawn anew before it is released.
 * @param {HTMLElement} element @param {() => void} choose
 */
function onChoice(element, choose) {
  const act = () => {
    choose();
    drawBoard();
  };
  element.addEventListener("pointerdown", act);
  element.addEventListener("click", (event) => element.isConnected && event.detail === 0 && act());
}

/** @param {Gpu[]} gpus @param {Gpu | undefined} shown */
function drawOverview(gpus, shown) {
  byId("gpus").replaceChildren();
  for (const gpu of gpus.length > 1 ? gpus : []) {
    const tile = addStyled(byId("gpus"), "button", `tile ${gpu.why.tone}`);
    tile.ariaPressed = String(gpu === shown);
    add(tile, "b", `GPU ${gpu.gpu_index}`);
    addStyled(tile, "span", "value", gpu.why.brief);
    addStyled(tile, "span", "source", gpu.name);
    addMeter(tile, (gpu.gpu_util_pct ?? 0) / 100);
    const figures = [[gpu.gpu_util_pct, "%"], [gpu.vram_used_pct, "% VRAM"], [gpu.temp_c, " C"], [gpu.power_w, " W"]];
    addStyled(tile, "span", "source", figures.flatMap(([number, unit]) => (
      number === null ? [] : `${Math.round(Number(number))}${unit}`)).join(" · ") || "n/a");
    onChoice(tile, () => (location.hash = String(chosen.gpu = gpu.gpu_index)));
  }
}

/** @param {Trend[]} trends @param {string} stalled @param {number[]} seconds */
function drawCharts(trends, stalled, seconds) {
  liveStage.times = seconds;
  liveStage.episodes = [...stalled.matchAll(/1+/g)].map(({ index, 0: run }) => (
    [seconds[Math.max(index - 1, 0)], seconds[index + run.length - 1], ""]));
  if (typeof uPlot === "undefined") return;
  const identity = JSON.stringify(trends.map(({ title, source }) => [title, source]));
  if (identity !== chosen.charts) {
    chosen.charts = identity;
    plots.splice(0).forEach((plot) => plot.destroy());
    liveStage.section.replaceChildren();
    trends.forEach((trend, i) => {
      addChart(liveStage, { ...trend, tracks: [{ label: trend.title }] }, [trend.values], i ? 110 : 170);
    });
  }
  plots.forEach((plot, i) => plot.setData([seconds, trends[i].values]));
}

/** @param {HTMLElement} table @param {Row} thread */
function addThread(table, thread) {
  const line = addStyled(table, "tr", "thread");
  add(line, "td", String(thread.tid));
  add(line, "td", String(thread.thread_name));
  const state = add(line, "td", [thread.state, thread.waits, thread.wchan].filter(Boolean).join("  ·  "));
  state.setAttribute("colspan", "6");
  add(line, "td", String(thread.cpu_pct ?? "–"));
}

/** No value ranks below every text and number.
 * @param {Row[string]} a @param {Row[string]} b
 */
const compareCells = (a = null, b = null) => (
  a === null || b === null ? Number(b === null) - Number(a === null) : Number(a > b) - Number(a < b));

/** @param {Row[]} processes @param {Row[]} threads */
function drawProcesses(processes, threads) {
  const table = byId("processes");
  const filter = /** @type {HTMLInputElement} */ (byId("filter")).value.toLowerCase();
  table.replaceChildren();
  const head = add(table, "tr");
  for (const [key, title] of Object.entries(PROCESS_COLUMNS)) {
    const arrow = key !== chosen.column ? "" : chosen.order < 0 ? " ▾" : " ▴";
    onChoice(add(head, "th", (title || key.replace("process_", "").toUpperCase()) + arrow), () => {
      chosen.order = key === chosen.column ? -chosen.order : -1;
      chosen.column = key;
    });
  }
  const listed = processes.filter((row) => (
    [row.pid, row.process_name, row.user, row.container].join(" ").toLowerCase().includes(filter)));
  for (const row of listed.sort((a, b) => chosen.order * compareCells(a[chosen.column], b[chosen.column]))) {
    const own = threads.filter((thread) => thread.pid === row.pid);
    const line = addStyled(table, "tr", own.length ? "opens" : "");
    for (const key of Object.keys(PROCESS_COLUMNS)) add(line, "td", String(row[key] === -1 ? "–" : row[key] ?? "–"));
    onChoice(line, () => (chosen.pid = chosen.pid === row.pid ? 0 : Number(row.pid)));
    if (row.pid === chosen.pid) own.forEach((thread) => addThread(table, thread));
  }
}

function drawBoard() {
  if (!board) return;
  const gpu = board.gpus.find(({ gpu_index: index }) => index === chosen.gpu) ?? board.gpus.at(0);
  document.title = `${board.host} · gpuwhy`;
  byId("brand").textContent = `gpuwhy · ${board.host} · ${board.timestamp.slice(11, 19)}`;
  Object.assign(byId("why"), { textContent: board.why.text, className: board.why.tone });
  drawOverview(board.gpus, gpu);
  byId("card").textContent = gpu ? `GPU ${gpu.gpu_index} · ${gpu.name}` : "";
  if (gpu) addStyled(byId("card"), "span", "source", [gpu.driver, gpu.pci_address].filter(Boolean).join(", "));
  drawCharts(gpu?.charts ?? board.charts, (gpu ?? board).stalled, board.seconds);
  for (const id of ["panels", "probes", "notices"]) byId(id).replaceChildren();
  for (const panel of [...(gpu?.panels ?? []), board.host_panel]) addPanel(byId("panels"), panel);
  drawProcesses(board.processes, board.threads);
  for (const panel of [board.job_panel, board.probe_panel]) if (panel.readouts.length) addPanel(byId("probes"), panel);
  for (const notice of board.notices) addStyled(byId("notices"), "p", "note", notice);
}

async function refresh() {
  if (!board || !document.hidden) {
    // An address with a password in it cannot be fetched, but the browser remembers the password.
    const address = `${location.origin}${location.pathname}board`;
    const fresh = await fetch(address, { signal: AbortSignal.timeout(5000) })
      .then((response) => (response.ok ? response.json() : null)).catch(() => null);
    byId("offline").hidden = fresh !== null;
    board = fresh ?? board;
    drawBoard();
  }
  setTimeout(refresh, Math.min(Math.max(board?.interval_ms ?? 0, 250), 5000));
}

offerTheme();
byId("filter").addEventListener("input", drawBoard);
refresh();
