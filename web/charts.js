// The charts that the report and the dashboard share. Names come from other programs, so they are only ever set
// as text.
/* exported addChart, addStack, addStyled, offerTheme */
"use strict";

/**
 * @typedef {import("uplot")} Plot
 * @typedef {[start: number, end: number, cause: string, gpu?: number, tids?: number[]]} Episode
 * @typedef {object} Stage What charts on one time axis have in common.
 * @property {HTMLElement} section
 * @property {number[]} times
 * @property {Episode[]} episodes
 * @property {number} [margin] On the left, in pixels.
 * @property {Episode} [marked] The one that the reader has asked to see.
 * @property {(seconds: number, step: number) => string} clock
 * @property {(min: number, max: number, step: number) => number[]} [ticks]
 * @property {import("uplot").Scale} [span]
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Plot[]} */
const plots = [];

const TRACK_COLOURS = ["#3b82d6", "#e08a1e", "#2fa36b", "#a05fd0", "#d6548b", "#1fa7b5", "#8f9a1c", "#8a7266"];
const FONT = "system-ui, sans-serif";

/** @param {string} name */
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

/** @param {number} min @param {number} max */
function zoomTo(min, max) {
  for (const plot of plots) {
    if (plot.scales.x.min !== min || plot.scales.x.max !== max) plot.setScale("x", { min, max });
  }
}

/** @param {Plot} plot @param {(context: CanvasRenderingContext2D) => void} draw */
function clipped(plot, draw) {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, 0, bbox.width, bbox.top + bbox.height);
  ctx.clip();
  ctx.textAlign = "left";
  ctx.textBaseline = "bottom";
  ctx.font = `${11 * devicePixelRatio}px ${FONT}`;
  draw(ctx);
  ctx.restore();
}

/** @param {Plot} plot @param {Stage} stage @param {boolean} isLabelled */
function shadeEpisodes(plot, { episodes, marked }, isLabelled) {
  const { top, height } = plot.bbox;
  clipped(plot, (context) => {
    let labelledUpTo = 0;
    context.strokeStyle = themed("--accent");
    const shade = themed("--stall");
    for (const [start, end, cause] of marked ? [marked] : episodes) {
      const [left, right] = [plot.valToPos(start, "x", true), plot.valToPos(end, "x", true)];
      if (right < plot.bbox.left) continue;
      context.fillStyle = shade;
      context.fillRect(left, top, Math.max(right - left, devicePixelRatio), height);
      if (marked) context.strokeRect(left, top, right - left, height);
      if (!isLabelled || left < labelledUpTo || right - left < 4) continue;
      const at = Math.max(left, plot.bbox.left);
      context.fillStyle = context.strokeStyle;
      context.fillText(cause, at, top - 2);
      labelledUpTo = at + context.measureText(`${cause}  `).width;
    }
  });
}

/**
 * @param {string} tag @param {string} text
 * @param {HTMLElement} parent
 */
function add(parent, tag, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

/** @param {HTMLElement} parent @param {string} tag @param {string} className @param {string} text */
const addStyled = (parent, tag, className, text = "") => Object.assign(add(parent, tag, text), { className });

/**
 * @param {Stage} stage @param {string} title @param {string} source
 * @param {Partial<import("uplot").Options> & {height: number, isLabelled?: boolean, isShaded?: boolean}} own
 * @param {import("uplot").Axis} valueAxis
 * @param {(number | null)[][]} columns
 */
function addPlot(stage, title, source, own, valueAxis, columns) {
  const figure = add(stage.section, "figure");
  const caption = add(figure, "figcaption");
  add(caption, "b", title);
  add(caption, "span", source);
  const { isLabelled = false, isShaded = true } = own;
  const axis = {
    font: `11px ${FONT}`, stroke: () => themed("--muted"), ticks: { show: false },
    grid: { stroke: () => themed("--line"), width: 1 },
  };
  plots.push(new uPlot({
    ...own,
    width: figure.clientWidth,
    padding: [isLabelled ? 18 : 8, 36, 0, 0],
    scales: { ...own.scales, x: { time: false, ...stage.span } },
    cursor: { y: false, sync: { key: "all", setSeries: false } },
    series: [{ label: "t", value: (_, t) => (t === null ? "–" : stage.clock(t, 0)) }, ...(own.series ?? [])],
    axes: [
      {
        ...axis, size: 24, space: stage.clock(0, 1).length > 10 ? 110 : 80,
        incrs: [
          ...[1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1].flatMap((unit) => [unit, 2 * unit, 5 * unit]),
          1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400, 604800, 31536000,
        ],
        splits: stage.ticks && ((_plot, _axis, min, max, step) => stage.ticks?.(min, max, step) ?? []),
        values: (_, ticks, _axis, _space, step) => ticks.map((t) => stage.clock(t, step)),
      },
      { ...axis, size: stage.margin ?? 54, space: 24, ...valueAxis },
    ],
    hooks: {
      ...own.hooks,
      drawClear: [(plot) => isShaded && shadeEpisodes(plot, stage, isLabelled)],
      setScale: [(plot, key) => key === "x" && zoomTo(plot.scales.x.min ?? 0, plot.scales.x.max ?? 0)],
    },
  }, [stage.times, ...columns], figure));
  return figure;
}

/** @param {Plot} plot @param {number[][]} bars Each has its start, its end and its height. */
function drawBars(plot, bars) {
  clipped(plot, (context) => {
    context.fillStyle = themed("--bad");
    for (const [start, end, height] of bars) {
      const [left, top] = [plot.valToPos(start, "x", true), plot.valToPos(height, "y", true)];
      const width = Math.max(plot.valToPos(end, "x", true) - left, 2 * devicePixelRatio);
      context.fillRect(left, top, width, plot.valToPos(0, "y", true) - top);
    }
  });
}

/**
 * @param {Stage} stage
 * @param {{title: string, unit: string, source: string, bars?: number[][],
 *   tracks: {label: string, gpu?: number, family?: string, last?: unknown,
 *     paths?: import("uplot").Series.PathBuilder}[]}} chart
 * @param {(number | null)[][]} columns
 * @param {boolean} isLeading
 */
function addChart(stage, { title, unit, source, tracks, bars = [] }, columns, isLeading) {
  /** @type {import("uplot").Series[]} */
  const series = tracks.map(({ label, gpu = -1, last, paths, family }, i) => ({
    // Thinned lines fill a band, through which the others must still show.
    label, width: last && !paths ? 0.75 : 1.5, alpha: last ? 0.7 : 1,
    dash: i < TRACK_COLOURS.length ? [] : [5, 3],
    stroke: () => {
      const marked = stage.marked?.[3] ?? -1;
      if (family) return themed(`--${family}`);
      return TRACK_COLOURS[i % TRACK_COLOURS.length] + (marked >= 0 && gpu >= 0 && gpu !== marked ? "30" : "");
    },
    // A sample describes the interval before it.
    paths: paths ?? (last ? uPlot.paths.linear?.() : uPlot.paths.stepped?.({ align: -1 })),
    points: { show: false }, value: (_, number) => (number === null ? "–" : `${number}`),
  }));
  const least = bars.reduce((most, bar) => Math.max(most, bar[2]), unit === "%" ? 100 : 1);
  /** @type {import("uplot").Scales} */
  const scales = { y: { range: (_, _min, max) => [0, Math.max(least, (max ?? 0) * (max > least ? 1.05 : 1))] } };
  const hooks = { draw: [(/** @type {Plot} */ plot) => drawBars(plot, bars)] };
  const own = { height: isLeading ? 170 : 110, isLabelled: isLeading, series, scales, hooks };
  return addPlot(stage, `${title}, ${unit}`, source, own, {}, columns);
}

/**
 * Each column includes those before it, so the highest is drawn first, and the others over it.
 * @param {Stage} stage
 * @param {{title: string, unit: string, source: string, tracks: {label: string, family?: string}[]}} chart
 * @param {(number | null)[][]} columns
 * @param {number} height
 */
function addStack(stage, { title, unit, source, tracks }, columns, height) {
  /** @type {import("uplot").Series[]} */
  const series = tracks.map(({ label, family }, i) => ({
    label, width: 0, fill: family ? themed(`--${family}`) : TRACK_COLOURS[i], points: { show: false },
    // A sample describes the interval before it.
    paths: uPlot.paths.stepped?.({ align: -1 }),
    value: (_, top, _series, at) =>
      top === null || at === null ? "–" : (top - (columns[i - 1]?.[at] ?? 0)).toFixed(3),
  }));
  /** @type {import("uplot").Scales} */
  const scales = { y: { range: (_, _min, max) => [0, 1.05 * (max || 1)] } };
  const own = { height, series: series.reverse(), scales };
  return addPlot(stage, `${title}, ${unit}`, source, own, {}, [...columns].reverse());
}

/** A browser may refuse to store anything for a file, and the choice then lasts until it is reloaded.
 * @param {string} [theme]
 */
function keepTheme(theme) {
  try {
    if (theme) localStorage.setItem("gpuwhy-theme", theme);
    return localStorage.getItem("gpuwhy-theme");
  } catch {
    return theme;
  }
}

const redraw = () => plots.forEach((plot) => plot.redraw(false, true));

function offerTheme() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  dataset.theme = keepTheme() ?? "";
  prefersDark.addEventListener("change", redraw);
  byId("theme").hidden = false;
  byId("theme").addEventListener("click", () => {
    dataset.theme = (dataset.theme ? dataset.theme === "dark" : prefersDark.matches) ? "light" : "dark";
    keepTheme(dataset.theme);
    redraw();
  });
}

addEventListener("resize", () => {
  for (const plot of plots) plot.setSize({ width: plot.root.parentElement?.clientWidth ?? 0, height: plot.height });
});
