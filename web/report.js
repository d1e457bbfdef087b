// The charts of `gpuwhy report`. It follows charts.js.
/* global add, addChart, addPlot, addStack, byId, clipped, offerTheme, plots, themed, zoomTo */
"use strict";

/**
 * @typedef {{label: string, low: (number | null)[], high?: (number | null)[]}} Track
 * @typedef {{title: string, unit: string, source: string, is_stacked: boolean, tracks: Track[]}} Chart
 * @typedef {{label: string, shares: string}} Lane
 * @typedef {{title: string, source: string, activities: string[], lanes: Lane[]}} Threads
 * @typedef {[first: number, last: number, followsGap: number]} Bucket
 */

/** @type {{buckets: Bucket[], episodes: Episode[], charts: Chart[], threads: Threads}} */
const data = JSON.parse(byId("data").textContent ?? "");
const section = byId("charts");

const ACTIVITY_COLOURS = [
  "#2fa36b", "#e0b41e", "#1fa7b5", "#a05fd0", "#a05fd055", "#3b82d6", "#d6548b", "#e0701e", "#98a2ae",
  "#d63b3b", "#98a2ae55",
];
const LANE_HEIGHT = 32;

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
  if (times[times.length - 1] < 2) return `${Number((1000 * seconds).toFixed(3))} ms`;
  const decimals = step >= 1 ? 0 : step >= 0.1 ? 1 : 2;
  if (times[times.length - 1] < 600) return `${seconds.toFixed(decimals)} s`;
  const rounded = Number(seconds.toFixed(decimals));
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return `${Math.floor(rounded / 3600)}:${String(Math.floor(rounded / 60) % 60).padStart(2, "0")}:${rest}`;
}

const reportStage = { section, times, episodes: data.episodes, clock };

/** @param {Track} track */
const peaksOf = (track) => points((i) => (track.high ?? track.low)[i], () => null);

/** @param {Chart} chart */
function addTracks(chart) {
  if (chart.is_stacked) addStack(reportStage, chart, chart.tracks.map(peaksOf), 150);
  else addChart(reportStage, chart, chart.tracks.map(valuesOf), plots.length ? 110 : 170);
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
  const figure = addPlot(reportStage, title, source, {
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

function offerZoom() {
  for (const button of document.querySelectorAll("button")) {
    if (!button.dataset.from) continue;
    const [from, to] = [Number(button.dataset.from), Number(button.dataset.to)];
    const margin = Math.max(to - from, Math.min(1, times[times.length - 1] / 20));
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
  data.charts.slice(0, 1).forEach(addTracks);
  if (data.threads.lanes.length) addThreads(data.threads);
  data.charts.slice(1).forEach(addTracks);
  offerZoom();
}
