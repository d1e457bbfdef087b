// The charts of `gpuwhy report`. Names come from other programs, so they are only ever set as text.
"use strict";

/**
 * @typedef {import("uplot")} Plot
 * @typedef {{label: string, low: (number | null)[], high?: (number | null)[]}} Track
 * @typedef {{title: string, unit: string, source: string, tracks: Track[]}} Chart
 * @typedef {{label: string, shares: string}} Lane
 * @typedef {{title: string, source: string, activities: string[], lanes: Lane[]}} Threads
 * @typedef {[first: number, last: number, followsGap: number]} Bucket
 * @typedef {[start: number, end: number, cause: string]} Episode
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {{buckets: Bucket[], episodes: Episode[], charts: Chart[], threads: Threads}} */
const data = JSON.parse(byId("data").textContent ?? "");
const section = byId("charts");
/** @type {Plot[]} */
const plots = [];

const TRACK_COLOURS = ["#3b82d6", "#e08a1e", "#2fa36b", "#a05fd0", "#d6548b", "#1fa7b5", "#8f9a1c", "#8a7266"];
const ACTIVITY_COLOURS = [
  "#2fa36b", "#e0b41e", "#1fa7b5", "#a05fd0", "#a05fd055", "#3b82d6", "#d6548b", "#e0701e", "#98a2ae",
  "#d63b3b", "#98a2ae55",
];
const AXIS_WIDTH = 54;
const LANE_HEIGHT = 32;
const FONT = "system-ui, sans-serif";

/** @param {string} name */
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

/**
 * A bucket of several samples gives its lowest and its highest, and a gap a point without a value.
 * @template T
 * @param {(bucket: number, isLast: boolean) => T} pointOf
 * @param {(bucket: number) => T} gapBefore
 */
function points(pointOf, gapBefore) {
  return data.buckets.flatMap(([first, last, followsGap], i) => [
    ...(followsGap ? [gapBefore(i)] : []),
    pointOf(i, false),
    ...(last > first ? [pointOf(i, true)] : []),
  ]);
}

const times = points(
  (i, isLast) => data.buckets[i][isLast ? 1 : 0],
  (i) => (data.buckets[i - 1][1] + data.buckets[i][0]) / 2,
);

/** @param {Track} track */
const valuesOf = (track) => points((i, isLast) => (isLast && track.high ? track.high : track.low)[i], () => null);

/** @param {number} seconds @param {number} step */
function clock(seconds, step) {
  const decimals = step >= 1 ? 0 : step >= 0.1 ? 1 : 2;
  if (times[times.length - 1] < 600) return `${seconds.toFixed(decimals)} s`;
  const rounded = Number(seconds.toFixed(decimals));
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return `${Math.floor(rounded / 3600)}:${String(Math.floor(rounded / 60) % 60).padStart(2, "0")}:${rest}`;
}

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

/** @param {Plot} plot @param {boolean} isLabelled */
function shadeEpisodes(plot, isLabelled) {
  const [shade, accent] = [themed("--stall"), themed("--accent")];
  clipped(plot, (context) => {
    let labelledUpTo = 0;
    for (const [start, end, cause] of data.episodes) {
      const [left, right] = [plot.valToPos(start, "x", true), plot.valToPos(end, "x", true)];
      if (right < plot.bbox.left) continue;
      context.fillStyle = shade;
      context.fillRect(left, plot.bbox.top, Math.max(right - left, devicePixelRatio), plot.bbox.height);
      if (!isLabelled || left < labelledUpTo || right - left < 4) continue;
      const at = Math.max(left, plot.bbox.left);
      context.fillStyle = accent;
      context.fillText(cause, at, plot.bbox.top - 2);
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

/**
 * @param {string} title @param {string} source
 * @param {Partial<import("uplot").Options> & {height: number}} own
 * @param {import("uplot").Axis} valueAxis
 * @param {(number | null)[][]} columns
 */
function addPlot(title, source, own, valueAxis, columns) {
  const figure = add(section, "figure");
  const caption = add(figure, "figcaption");
  add(caption, "b", title);
  add(caption, "span", source);
  const isFirst = plots.length === 0;
  const axis = {
    font: `11px ${FONT}`, stroke: () => themed("--muted"), ticks: { show: false },
    grid: { stroke: () => themed("--line"), width: 1 },
  };
  plots.push(new uPlot({
    ...own,
    width: section.clientWidth,
    padding: [isFirst ? 18 : 8, 20, 0, 0],
    scales: { ...own.scales, x: { time: false } },
    cursor: { y: false, sync: { key: "all", setSeries: false } },
    series: [{ label: "t", value: (_, t) => (t === null ? "–" : clock(t, 0.1)) }, ...(own.series ?? [])],
    axes: [
      {
        ...axis, size: 24, space: 80,
        incrs: [0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400, 604800,
          31536000],
        values: (_, ticks, _axis, _space, step) => ticks.map((t) => clock(t, step)),
      },
      { ...axis, size: AXIS_WIDTH, space: 24, ...valueAxis },
    ],
    hooks: {
      ...own.hooks,
      drawClear: [(plot) => shadeEpisodes(plot, isFirst)],
      setScale: [(plot, key) => key === "x" && zoomTo(plot.scales.x.min ?? 0, plot.scales.x.max ?? 0)],
    },
  }, [times, ...columns], figure));
  return figure;
}

/** @param {Chart} chart */
function addChart({ title, unit, source, tracks }) {
  const series = tracks.map(({ label, high }, i) => ({
    // Thinned lines fill a band, through which the others must still show.
    label, width: high ? 0.75 : 1.5, alpha: high ? 0.6 : 1, stroke: TRACK_COLOURS[i % TRACK_COLOURS.length],
    dash: i < TRACK_COLOURS.length ? [] : [5, 3], points: { show: false },
    value: (/** @type {Plot} */ _, /** @type {number | null} */ number) => (number === null ? "–" : `${number}`),
  }));
  const least = unit === "%" ? 100 : 1;
  /** @type {import("uplot").Scales} */
  const scales = { y: { range: (_, _min, max) => [0, Math.max(least, (max ?? 0) * (max > least ? 1.05 : 1))] } };
  addPlot(`${title}, ${unit}`, source, { height: plots.length ? 110 : 170, series, scales }, {}, tracks.map(valuesOf));
}

/** @param {Plot} plot @param {Lane} lane @param {number} top @param {number} height */
function drawLane(plot, lane, top, height) {
  const kinds = ACTIVITY_COLOURS.length;
  data.buckets.forEach(([first, last, followsGap], i) => {
    // A sample describes the interval before it.
    const left = Math.round(plot.valToPos(i && !followsGap ? data.buckets[i - 1][1] : first, "x", true));
    const right = Math.round(plot.valToPos(last, "x", true));
    if (right <= left || right < 0 || left > plot.ctx.canvas.width) return;
    const shares = [...lane.shares.slice(i * kinds, (i + 1) * kinds)].map(Number);
    const total = shares.reduce((sum, share) => sum + share);
    let bottom = top + height;
    shares.forEach((share, kind) => {
      if (!share) return;
      bottom -= (height * share) / total;
      plot.ctx.fillStyle = ACTIVITY_COLOURS[kind];
      plot.ctx.fillRect(left, bottom, right - left, (height * share) / total);
    });
  });
}

/** @param {Threads} threads */
function addThreads({ title, source, activities, lanes }) {
  /** @param {Plot} plot */
  const draw = (plot) => clipped(plot, (context) => {
    const pitch = plot.bbox.height / lanes.length;
    lanes.forEach((lane, i) => {
      const top = plot.bbox.top + (i + 0.46) * pitch;
      drawLane(plot, lane, top, 0.5 * pitch);
      context.fillStyle = themed("--text");
      context.fillText(lane.label, plot.bbox.left + 2, top - 1);
    });
  });
  const figure = addPlot(title, source, {
    height: lanes.length * LANE_HEIGHT + 36, legend: { show: false }, series: [{}],
    scales: { y: { range: [0, 1] } }, hooks: { draw: [draw] },
  }, { values: () => [], grid: { show: false } }, [times.map(() => null)]);
  const key = Object.assign(add(figure, "p"), { className: "key" });
  activities.forEach((name, kind) => {
    const entry = add(key, "span");
    add(entry, "i").style.background = ACTIVITY_COLOURS[kind];
    entry.append(name);
  });
}

function offerTheme() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const redraw = () => plots.forEach((plot) => plot.redraw(false, true));
  prefersDark.addEventListener("change", redraw);
  byId("theme").hidden = false;
  byId("theme").addEventListener("click", () => {
    const { dataset } = document.documentElement;
    dataset.theme = (dataset.theme ? dataset.theme === "dark" : prefersDark.matches) ? "light" : "dark";
    redraw();
  });
}

function offerZoom() {
  for (const button of document.querySelectorAll("button")) {
    if (!button.dataset.from) continue;
    const [from, to] = [Number(button.dataset.from), Number(button.dataset.to)];
    const margin = Math.max(to - from, 1);
    button.hidden = false;
    button.addEventListener("click", () => {
      zoomTo(Math.max(from - margin, times[0]), Math.min(to + margin, times[times.length - 1]));
      section.scrollIntoView();
    });
  }
}

offerTheme();
if (times.length > 1) {
  section.hidden = false;
  // What the threads did is read against the GPU's load, so it comes right under it.
  data.charts.slice(0, 1).forEach(addChart);
  if (data.threads.lanes.length) addThreads(data.threads);
  data.charts.slice(1).forEach(addChart);
  offerZoom();
  addEventListener("resize", () => {
    plots.forEach((plot) => plot.setSize({ width: section.clientWidth, height: plot.height }));
  });
}
