// The page of `gpuwhy serve`. It follows charts.js, and draws what /board gives.
/* global add, addChart, addStyled, byId, offerTheme, plots */
"use strict";

/**
 * @typedef {{label: string, text: string, tag: string, source: string, tone: string, share?: number}} Readout
 * @typedef {{title: string, readouts: Readout[]}} Panel
 * @typedef {{title: string, unit: string, source: string, values: (number | null)[]}} Trend
 * @typedef {{text: string, brief: string, tone: string, advice: string | null, gpu_index: number | null}} Why
 * @typedef {{from: number, to: number, cause: string, when: string, text: string}} Stall
 * @typedef {Record<string, string | number | null>} Row
 * @typedef {{gpu_index: number, name: string, driver: string | null, pci_address: string | null, why: Why,
 *   panels: Panel[], charts: Trend[], stalls: Stall[], gpu_util_pct: number | null, vram_used_pct: number | null,
 *   temp_c: number | null, power_w: number | null}} Gpu
 * @typedef {{host: string, timestamp: string, interval_ms: number, is_public: boolean, why: Why, account: string,
 *   gpus: Gpu[], processes: Row[], threads: Row[], host_panel: Panel, job_panel: Panel, probe_panel: Panel,
 *   charts: Trend[], stalls: Stall[], seconds: number[], notices: string[]}} Board
 */

const SPAN_S = 60;
const PROCESS_COLUMNS = {
  pid: "PID", title: "NAME", script: "SCRIPT", rank: "RANK", doing: "DOING", user: "USER", gpu_index: "GPU",
  type: "TYPE", gpu_util_pct: "GPU %", used_vram_mib: "VRAM MiB", used_gtt_mib: "GTT MiB", cpu_pct: "CPU %",
  rss_mib: "RSS MiB", engines: "ENGINES", container: "CONTAINER",
};
const WORDY_COLUMNS = ["title", "script", "doing", "user"];

/** @type {Board | null} */
let board = null;
let sampledAt = 0;

/** @type {{firstGpu?: number | null, column: string, order: number, pid: number, charts: string}} */
const chosen = { column: "used_vram_mib", order: -1, pid: 0, charts: "" };

/** @type {Stage} */
const liveStage = {
  section: byId("charts"), times: [], episodes: [], clock: (seconds) => `${Math.round(seconds)} s`,
  span: { range: () => [Math.min(liveStage.times[0] ?? 0, -SPAN_S), 0] },
};

/** @param {Node} node */
const keyOf = (node) => node.nodeName + (node instanceof HTMLElement ? node.dataset.key ?? "" : "");

/** @param {Node} node */
const isSelected = (node) => getSelection()?.isCollapsed === false && getSelection()?.containsNode(node, true);

/**
 * Makes a node like another, and keeps all that it can of it, since the focus and the selection are on nodes.
 * @param {Node} node @param {Node} wanted
 */
function morph(node, wanted) {
  if (!(node instanceof HTMLElement && wanted instanceof HTMLElement)) {
    if (node.nodeValue !== wanted.nodeValue && !isSelected(node)) node.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (value === null && name !== "open") node.removeAttribute(name);
    else if (value !== null && value !== node.getAttribute(name)) node.setAttribute(name, value);
  }
  const spare = [...node.childNodes];
  const children = [...wanted.childNodes].map((child) => {
    const at = spare.findIndex((old) => keyOf(old) === keyOf(child));
    if (at >= 0) morph(spare[at], child);
    return at < 0 ? child : spare.splice(at, 1)[0];
  });
  spare.forEach((old) => old.remove());
  // Moving a node would take both from it, so the others move around the one that has either.
  const held = children.findIndex((child) => child.contains(document.activeElement) || isSelected(child));
  children.forEach((child, i) => {
    if (i < held && child.nextSibling !== children[i + 1]) children[held].before(...children.slice(i, held));
    if (i > held && (i ? children[i - 1].nextSibling : node.firstChild) !== child) {
      node.insertBefore(child, i ? children[i - 1].nextSibling : node.firstChild);
    }
  });
}

/** @param {string} id @param {(draft: HTMLElement) => void} draw */
function renew(id, draw) {
  const draft = /** @type {HTMLElement} */ (byId(id).cloneNode());
  draw(draft);
  morph(byId(id), draft);
}

/** @param {string} tone */
const classOf = (tone) => (tone === "warning" ? "caution" : tone);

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
    const line = addStyled(box, "div", `readout ${classOf(tone)}`);
    addStyled(line, "span", "label", label).title = label;
    addMeter(line, share);
    const value = addStyled(line, "span", "value", text);
    if (tag) add(value, "small", tag);
    addStyled(line, "span", "source", source).title = source;
  }
}

/** @param {HTMLElement} parent @param {Why} why */
function addAdvice(parent, { advice }) {
  if (advice) addStyled(parent, "p", "try", `${byId("answer").dataset.try} ${advice}`);
}

/** A link, so that Back and reloading work. @param {HTMLElement} parent @param {Gpu} gpu @param {boolean} isShown */
function addTile(parent, gpu, isShown) {
  const tile = addStyled(parent, "a", `tile ${classOf(gpu.why.tone)}`);
  tile.setAttribute("href", `#${gpu.gpu_index}`);
  tile.ariaCurrent = String(isShown);
  add(tile, "b", `GPU ${gpu.gpu_index}`);
  addStyled(tile, "span", "value", gpu.why.brief);
  addMeter(tile, (gpu.gpu_util_pct ?? 0) / 100);
  const figures = [[gpu.gpu_util_pct, "%"], [gpu.vram_used_pct, "% VRAM"], [gpu.temp_c, " C"], [gpu.power_w, " W"]];
  addStyled(tile, "span", "source", figures.flatMap(([number, unit]) => (
    number === null ? [] : `${Math.round(Number(number))}${unit}`)).join(" · ") || "n/a");
}

/** @param {HTMLElement} parent @param {Board} all @param {Gpu | undefined} gpu */
function addCard(parent, all, gpu) {
  if (gpu) {
    const heading = add(parent, "h2", `GPU ${gpu.gpu_index} · ${gpu.name}`);
    addStyled(heading, "span", "source", [gpu.driver, gpu.pci_address].filter(Boolean).join(", "));
  }
  if (gpu && !all.why.text.startsWith(gpu.why.text)) {
    const answer = addStyled(parent, "div", `answer ${classOf(gpu.why.tone)}`);
    add(answer, "p", gpu.why.text);
    addAdvice(answer, gpu.why);
  }
  const { stalls } = gpu ?? all;
  if (stalls.length) add(parent, "h3", parent.dataset.stalls);
  const list = addStyled(parent, "dl", "stalls");
  for (const { when, text } of stalls) {
    add(list, "dt", when);
    add(list, "dd", text);
  }
}

/** @param {{charts: Trend[], stalls: Stall[]}} subject @param {number[]} seconds */
function drawCharts({ charts, stalls }, seconds) {
  liveStage.times = seconds;
  liveStage.episodes = stalls.map(({ from, to, cause }) => /** @type {Episode} */ ([from, to, cause])).reverse();
  if (typeof uPlot === "undefined") return;
  const identity = JSON.stringify(charts.map(({ title, source }) => [title, source]));
  if (identity !== chosen.charts) {
    chosen.charts = identity;
    plots.splice(0).forEach((plot) => plot.destroy());
    liveStage.section.replaceChildren();
    charts.forEach((trend, i) => (
      addChart(liveStage, { ...trend, tracks: [{ label: trend.title }] }, [trend.values], !i)));
  }
  plots.forEach((plot, i) => plot.setData([seconds, charts[i].values]));
}

/** No value ranks below every text and number.
 * @param {Row[string]} a @param {Row[string]} b
 */
const compareCells = (a = null, b = null) => (
  a === null || b === null ? Number(b === null) - Number(a === null) : Number(a > b) - Number(a < b));

/** @param {Row[string] | undefined} cell */
const isKnown = (cell) => (cell ?? "") !== "" && cell !== -1;

/** @param {HTMLElement} table @param {string[]} columns @param {Row} row @param {string} key */
function addRow(table, columns, row, key) {
  const line = add(table, "tr");
  line.dataset.key = key;
  for (const column of columns) {
    const text = isKnown(row[column]) ? String(row[column]) : key.startsWith("thread") ? "" : "–";
    addStyled(line, "td", WORDY_COLUMNS.includes(column) ? "words" : "", text);
  }
  return line;
}

/** @param {HTMLElement} table @param {Board} all */
function addProcesses(table, { processes, threads }) {
  const filter = /** @type {HTMLInputElement} */ (byId("filter")).value.toLowerCase();
  const titles = Object.entries(PROCESS_COLUMNS).filter(([key]) => (
    key === "pid" || key === "title" || (key === "doing" && threads.length) ||
    processes.some((row) => isKnown(row[key]))));
  const columns = titles.map(([key]) => key);
  const head = add(table, "tr");
  for (const [key, title] of titles) {
    const cell = addStyled(head, "th", WORDY_COLUMNS.includes(key) ? "words" : "");
    const arrow = key !== chosen.column ? "" : chosen.order < 0 ? " ▾" : " ▴";
    cell.dataset.key = add(cell, "button", title + arrow).dataset.column = key;
  }
  const listed = processes.filter((row) => (
    [row.pid, row.title, row.script, row.user, row.container].join(" ").toLowerCase().includes(filter)));
  for (const row of listed.sort((a, b) => chosen.order * compareCells(a[chosen.column], b[chosen.column]))) {
    const own = threads.filter((thread) => thread.pid === row.pid);
    const name = /** @type {HTMLElement} */ (addRow(table, columns, row, `${row.pid} ${row.gpu_index}`).children[1]);
    if (!own.length) continue;
    name.replaceChildren();
    const opener = add(name, "button", String(row.title));
    opener.dataset.pid = String(row.pid);
    opener.ariaExpanded = String(row.pid === chosen.pid);
    for (const { tid, thread_name: title, doing, wchan, cpu_pct: cpu } of row.pid === chosen.pid ? own : []) {
      const thread = { pid: tid, title, doing: doing ?? wchan, cpu_pct: cpu };
      addRow(table, columns, thread, `thread ${tid} ${row.gpu_index}`).className = "thread";
    }
  }
}

function drawBoard() {
  const all = board;
  if (!all) return;
  chosen.firstGpu ??= all.why.gpu_index;
  const wanted = /^#\d+$/.test(location.hash) ? Number(location.hash.slice(1)) : chosen.firstGpu;
  const gpu = all.gpus.find(({ gpu_index: index }) => index === wanted) ?? all.gpus.at(0);
  document.title = `${all.host} · gpuwhy`;
  byId("public").hidden = !all.is_public;
  renew("brand", (brand) => brand.append(`gpuwhy · ${all.host} · ${all.timestamp.slice(11, 19)}`));
  renew("answer", (answer) => {
    answer.className = `answer ${classOf(all.why.tone)}`;
    add(answer, "h1", all.why.text);
    addAdvice(answer, all.why);
  });
  // The server has escaped every name in it, as it does for a report.
  renew("account", (account) => (account.innerHTML = all.account));
  renew("gpus", (nav) => all.gpus.length > 1 && all.gpus.forEach((one) => addTile(nav, one, one === gpu)));
  renew("card", (card) => addCard(card, all, gpu));
  drawCharts(gpu ?? all, all.seconds);
  renew("panels", (box) => [...(gpu?.panels ?? []), all.host_panel].forEach((panel) => addPanel(box, panel)));
  renew("processes", (table) => addProcesses(table, all));
  const filled = [all.job_panel, all.probe_panel].filter(({ readouts }) => readouts.length);
  renew("probes", (box) => filled.forEach((panel) => addPanel(box, panel)));
  renew("notices", (box) => all.notices.forEach((notice) => addStyled(box, "p", "note", notice)));
}

/** @param {"silent" | "stopped" | "refused" | ""} reason */
function markOld(reason) {
  byId("old").hidden = !reason;
  renew("old", (banner) => banner.append(
    board ? `${board.timestamp.slice(11, 19)} · ` : "", banner.dataset[reason] ?? ""));
  document.body.classList.toggle("is-old", Boolean(reason));
}

async function refresh() {
  if (!board || !document.hidden) {
    // An address with a password in it cannot be fetched, but the browser remembers the password.
    const address = `${location.origin}${location.pathname}board`;
    const response = await fetch(address, { signal: AbortSignal.timeout(5000) }).catch(() => null);
    /** @type {Board | null} */
    const fresh = response?.ok ? await response.json().catch(() => null) : null;
    if (fresh && fresh.timestamp !== board?.timestamp) sampledAt = performance.now();
    board = fresh ?? board;
    const hasStopped = performance.now() - sampledAt > Math.max(5000, 5 * (board?.interval_ms ?? 0));
    markOld(fresh ? (hasStopped ? "stopped" : "") : [401, 403].includes(response?.status ?? 0) ? "refused" : "silent");
    drawBoard();
  }
  setTimeout(refresh, Math.min(Math.max(board?.interval_ms ?? 0, 250), 5000));
}

offerTheme();
byId("filter").addEventListener("input", drawBoard);
byId("processes").addEventListener("click", ({ target }) => {
  const { column, pid } = /** @type {HTMLElement} */ (target).dataset;
  if (column) Object.assign(chosen, { column, order: column === chosen.column ? -chosen.order : -1 });
  if (pid) chosen.pid = chosen.pid === Number(pid) ? 0 : Number(pid);
  drawBoard();
});
addEventListener("hashchange", drawBoard);
refresh();
