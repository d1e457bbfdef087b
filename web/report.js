// The charts of `gpuwhy report`. It follows charts.js and zoom.js.
/* global add, addChart, addPlot, addStack, addStyled, byId, clipped, offerTheme, offerZoom, plots, redraw, themed,
   zoomTo */
"use strict";

/**
 * @typedef {{label: string, gpu: number, first: (number | null)[], last?: (number | null)[],
 *   samples: number[]}} Track
 * @typedef {{title: string, unit: string, source: string, is_stacked: boolean, bars: number[][],
 *   tracks: Track[]}} Chart
 * @typedef {{label: string, tid: number, shares: string}} Lane
 * @typedef {{title: string, source: string, activities: string[], lanes: Lane[]}} Threads
 * @typedef {[first: number, last: number, followsGap: number]} Bucket
 * @typedef {{label: string, gpu: number | null, is_culprit: boolean, origin: number, length: number,
 *   cells: number[], waits: number}} HeatRow Its cells come in threes: a number, a percentage and a cause.
 * @typedef {{title: string, source: string, waiting: number, causes: [name: string, family: string][],
 *   rows: HeatRow[]}} Heat
 */

/**
 * @type {{start_s: number | null, buckets: Bucket[], episodes: Episode[], heat: Heat, charts: Chart[],
 *   threads: Threads, sample_steps_ms: number[]}}
 */
const data = JSON.parse(byId("data").textContent ?? "");
const section = byId("charts");

/** As near as can be to the causes' own, so that waiting for the GPU has the colour of work. */
const ACTIVITY_COLOURS = [
  "#e8762c", "#d4b012", "#3aa872", "#9a62d4", "#9a62d455", "#e060a4", "#18a9bd", "#3b82d6", "#98a2ae",
  "#d63b3b", "#98a2ae55",
];
const LANE_HEIGHT = 32;
const HEAT_ROW_HEIGHT = 22;
const HEAT_ROWS_LABELLED = 16;

/** The stretches that were recorded. A long gap between two is drawn short, by shifting all that follows. */
const stretches = data.buckets.flatMap(([first, , followsGap], i) => (
  i && !followsGap ? [] : [{ from: first, to: first, shift: 0, bucket: i }]));
stretches.forEach((stretch, i) => {
  stretch.to = data.buckets[(stretches[i + 1]?.bucket ?? data.buckets.length) - 1][1];
});
const longestGap = stretches.reduce((sum, { from, to }) => sum + to - from, 1) / (20 + stretches.length);
stretches.slice(1).forEach((stretch, i) => {
  stretch.shift = stretches[i].shift + Math.max(stretch.from - stretches[i].to - longestGap, 0);
});

/** Where a time is drawn. @param {number} seconds */
function placeOf(seconds) {
  const i = Math.max(stretches.findLastIndex(({ from }) => from <= seconds), 0);
  const next = stretches[i + 1];
  return Math.min(seconds - (stretches[i]?.shift ?? 0), next ? next.from - next.shift : Infinity);
}

/** @param {number} place */
const timeAt = (place) => place + (stretches.findLast(({ from, shift }) => from - shift <= place + 1e-6)?.shift ?? 0);

const buckets = data.buckets.map(([first, last, followsGap]) => [placeOf(first), placeOf(last), followsGap]);

/**
 * A bucket of several samples gives its lowest and its highest, and a gap a point without a value.
 * @template T
 * @param {(bucket: number, isLast: boolean) => T} pointOf
 * @param {(bucket: number) => T} gapBefore
 */
function points(pointOf, gapBefore) {
  return buckets.flatMap(([first, last, followsGap], i) => [
    ...(followsGap ? [gapBefore(i)] : []),
    pointOf(i, false),
    ...(last > first ? [pointOf(i, true)] : []),
  ]);
}

const times = points(
  (i, isLast) => buckets[i][isLast ? 1 : 0],
  (i) => (buckets[i - 1][1] + buckets[i][0]) / 2,
);

/** @type {[number, number]} */
const whole = [times[0], times[times.length - 1]];

/** @param {Track} track */
const valuesOf = (track) => points((i, isLast) => (isLast && track.last ? track.last : track.first)[i], () => null);

/** @param {Track} track */
const peaksOf = ({ first, last = first }) => points(
  (i) => (first[i] === null ? null : Math.max(first[i] ?? 0, last[i] ?? 0)), () => null);

/** As the findings write it. With no `step`, it is as exact as they are. @param {number} place @param {number} step */
function clock(place, step) {
  const seconds = timeAt(place);
  if (data.start_s === null) {
    return whole[1] < 2 ? `${Number((1000 * seconds).toFixed(3))} ms` : `${Number(seconds.toFixed(6))} s`;
  }
  const stamp = new Date(Math.round(1000 * (data.start_s + seconds))).toISOString();
  const hasDate = timeAt(whole[1]) > 12 * 3600 && (step === 0 || step >= 3600 || stretches.length > 1);
  const date = hasDate ? `${stamp.slice(5, 10)} ` : "";
  return date + stamp.slice(11, step >= 3600 ? 16 : step >= 1 ? 19 : step >= 0.1 || step === 0 ? 21 : 23);
}

/** At round times of the clock, and none in a gap. @param {number} min @param {number} max @param {number} step */
function ticks(min, max, step) {
  /** @type {number[]} */
  const places = [];
  const offset = (data.start_s ?? 0) % 86400;
  for (const { from, to, shift } of stretches) {
    const first = Math.ceil((Math.max(from, min + shift) + offset) / step) * step - offset - shift;
    for (let place = first; place <= Math.min(to - shift, max) && places.length < 99; place += step) {
      if (place - (places.at(-1) ?? -Infinity) > 0.9 * step) places.push(place);
    }
  }
  return places;
}

/** @type {Stage} */
const reportStage = {
  section, times, clock, ticks, margin: Math.max(54, ...data.heat.rows.map(({ label }) => 6.5 * label.length + 4)),
  episodes: data.episodes.map(([start, end, ...rest]) => [placeOf(start), placeOf(end), ...rest]),
};

let elapsedMs = 0;
const samplePlaces = data.sample_steps_ms.map((ms) => placeOf((elapsedMs += ms) / 1000));

/**
 * Draws each sample where there is room for that, and else the buckets.
 * @param {number[]} samples @returns {import("uplot").Series.PathBuilder}
 */
const sampledPaths = (samples) => (plot, ...rest) => {
  const { min = 0, max = 0 } = plot.scales.x;
  const [first, last] = [min, max].map((end) => samplePlaces.findLastIndex((place) => place <= end));
  if (last - first > 2 * plot.bbox.width) return uPlot.paths.linear?.()(plot, ...rest) ?? null;
  const stroke = new Path2D();
  for (let i = Math.max(first, 1); i <= Math.min(last + 1, samples.length - 1); i++) {
    const [left, right] = [i - 1, i].map((at) => plot.valToPos(samplePlaces[at], "x", true));
    const y = plot.valToPos(samples[i], "y", true);
    if (samples[i] < 0 || stretches.some(({ from }) => Math.abs(placeOf(from) - samplePlaces[i]) < 0.002)) {
      stroke.moveTo(right, plot.valToPos(samples[i + 1] ?? 0, "y", true));
    } else {
      stroke.lineTo(left, y);
      stroke.lineTo(right, y);
    }
  }
  return { stroke };
};

/** @param {Chart} chart @param {number} position */
function addTracks(chart, position) {
  const bars = chart.bars.map(([start, end, height]) => [placeOf(start), placeOf(end), height]);
  const tracks = chart.tracks.map((track) => (
    track.samples.length ? { ...track, paths: sampledPaths(track.samples) } : track));
  if (chart.is_stacked) addStack(reportStage, chart, chart.tracks.map(peaksOf), 150);
  else addChart(reportStage, { ...chart, bars, tracks }, chart.tracks.map(valuesOf), position === 0);
}

/**
 * A chart that is all drawn here, with a key of [label, class or colour] under it.
 * @param {{title: string, source: string}} about @param {number} height @param {boolean} isShaded
 * @param {(plot: Plot, context: CanvasRenderingContext2D) => void} draw @param {string[][]} key
 */
function addDrawing({ title, source }, height, isShaded, draw, key) {
  const figure = addPlot(reportStage, title, source, {
    height: height + 36, isShaded, legend: { show: false }, series: [{}], scales: { y: { range: [0, 1] } },
    hooks: { draw: [(plot) => clipped(plot, (context) => draw(plot, context))] },
  }, { values: () => [], grid: { show: false } }, [times.map(() => null)]);
  const list = addStyled(figure, "ul", "key");
  for (const [label, look] of key) {
    const entry = add(list, "li");
    if (look.startsWith("#")) add(entry, "i").style.background = look;
    else addStyled(entry, "i", look);
    entry.append(label);
  }
  return figure;
}

/** Where there are too many rows to label, the culprits keep their height. */
function layOutHeat() {
  const { rows } = data.heat;
  const thin = rows.length > HEAT_ROWS_LABELLED ? Math.min(260 / rows.length, 8) : HEAT_ROW_HEIGHT;
  let [top, tall] = [0, 0];
  return rows.map((row) => {
    const height = row.is_culprit && tall++ < HEAT_ROWS_LABELLED / 2 ? HEAT_ROW_HEIGHT : thin;
    return { row, top: (top += height) - height, height };
  });
}

const heatRows = layOutHeat();

/** @param {number} y From the top of the heat map. */
const heatRowAt = (y) => heatRows.find(({ top, height }) => y < top + height)?.row;

/** @param {Plot} plot @param {CanvasRenderingContext2D} context */
function drawHeat(plot, context) {
  const colours = data.heat.causes.map(([, family]) => themed(`--${family}`));
  const [panel, text, font] = [themed("--panel"), themed("--text"), context.font];
  /** @param {number} place */
  const xOf = (place) => Math.round(plot.valToPos(place, "x", true));
  for (const { row, top, height } of heatRows) {
    const y = Math.round(plot.bbox.top + top * devicePixelRatio);
    const tall = Math.max(Math.round(plot.bbox.top + (top + height - Number(height > 6)) * devicePixelRatio) - y, 0);
    /** @param {number} from @param {number} to @param {string} colour @param {number} percent */
    const fill = (from, to, colour, percent) => {
      context.globalAlpha = percent && 0.06 + 0.94 * (percent / 100);
      context.fillStyle = colour;
      context.fillRect(xOf(placeOf(from)), y, Math.max(xOf(placeOf(to)) - xOf(placeOf(from)), 1), tall);
    };
    for (const { from, to } of tall ? stretches : []) {
      fill(from, to, panel, 100);
      fill(from, to, colours[data.heat.waiting], row.waits);
    }
    for (let i = 0; tall && i < row.cells.length; i += 3) {
      const from = row.origin + row.cells[i] * row.length;
      fill(from, from + row.length, colours[row.cells[i + 2]], row.cells[i + 1]);
    }
    context.globalAlpha = 1;
    const { marked } = reportStage;
    context.strokeStyle = text;
    context.lineWidth = 2 * devicePixelRatio;
    if (marked && marked[3] === row.gpu) context.strokeRect(xOf(marked[0]), y, xOf(marked[1]) - xOf(marked[0]), tall);
  }
  context.restore();
  context.save();
  Object.assign(context, { font, textAlign: "right", textBaseline: "middle" });
  for (const { row, top, height } of heatRows.filter((one) => one.height >= HEAT_ROW_HEIGHT)) {
    context.fillStyle = row.is_culprit ? themed("--accent") : text;
    const middle = plot.bbox.top + (top + height / 2) * devicePixelRatio;
    context.fillText(row.label, plot.bbox.left - 5 * devicePixelRatio, middle);
  }
}

function addHeat() {
  const { rows, causes, waiting } = data.heat;
  /** @type {Map<string, Set<string>>} */
  const names = new Map();
  for (const { cells, waits } of rows) {
    const seen = cells.filter((_, i) => i % 3 === 2 && cells[i - 1] >= 4).concat(waits ? [waiting] : []);
    for (const [name, family] of new Set(seen.map((cause) => causes[cause]))) {
      names.set(family, (names.get(family) ?? new Set()).add(name));
    }
  }
  const height = heatRows.reduce((sum, row) => sum + row.height, 0);
  addDrawing(data.heat, height - 4, false, drawHeat, [...names].map(([family, all]) => [[...all].join(", "), family]));
  const plot = plots[0];
  plot.over.addEventListener("mousemove", ({ offsetX, offsetY }) => {
    const row = heatRowAt(offsetY);
    const number = row && Math.floor((timeAt(plot.posToVal(offsetX, "x")) - row.origin) / row.length);
    const i = row?.cells.findIndex((cell, at) => at % 3 === 0 && cell === number) ?? -1;
    plot.over.title = !row ? "" : row.label + (i < 0 ? "" : `: ${row.cells[i + 1]}% ${causes[row.cells[i + 2]][0]}`);
  });
}

/** @param {Plot} plot @param {Lane} lane @param {number} top @param {number} height */
function drawLane(plot, lane, top, height) {
  const kinds = ACTIVITY_COLOURS.length;
  buckets.forEach(([first, last, followsGap], i) => {
    // A sample describes the interval before it.
    const left = Math.round(plot.valToPos(i && !followsGap ? buckets[i - 1][1] : first, "x", true));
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
function addThreads(threads) {
  const { lanes, activities } = threads;
  addDrawing(threads, lanes.length * LANE_HEIGHT, true, (plot, context) => {
    const pitch = plot.bbox.height / lanes.length;
    const [tids, font] = [reportStage.marked?.[4], context.font];
    lanes.forEach((lane, i) => {
      const top = plot.bbox.top + (i + 0.46) * pitch;
      const isMarked = tids?.includes(lane.tid);
      context.globalAlpha = tids && !isMarked ? 0.25 : 1;
      drawLane(plot, lane, top, 0.5 * pitch);
      context.globalAlpha = 1;
      context.font = isMarked ? `bold ${font}` : font;
      context.fillStyle = themed(isMarked ? "--accent" : "--text");
      context.fillText((isMarked ? "▶ " : "") + lane.label, plot.bbox.left + 2, top - 1);
    });
  }, activities.map((name, kind) => [name, ACTIVITY_COLOURS[kind]]));
}

/** Shows that one alone, with its GPU and its threads; or with -1, all again. @param {number} number */
function mark(number) {
  const link = /** @type {HTMLAnchorElement} */ (byId("marked"));
  const finding = document.getElementById(`episode-${number}`);
  reportStage.marked = reportStage.episodes[number];
  link.hidden = !finding;
  link.href = `#episode-${number}`;
  link.textContent = [".when", ".what"].map((part) => finding?.querySelector(part)?.textContent).join(": ");
  redraw();
}

/** @param {number} number */
function showInCharts(number) {
  const [from, to] = reportStage.episodes[number];
  const margin = Math.max(to - from, Math.min(1, whole[1] / 20));
  mark(number);
  zoomTo(Math.max(from - margin, whole[0]), Math.min(to + margin, whole[1]));
  section.scrollIntoView();
  section.focus({ preventScroll: true });
}

/** @param {HTMLElement | null} finding */
function openFinding(finding) {
  for (let part = finding; part; part = part.parentElement?.closest("details") ?? null) part.setAttribute("open", "");
  finding?.scrollIntoView({ block: "center" });
  finding?.querySelector("summary")?.focus({ preventScroll: true });
}

/** Of several at that place: the marked one, or that of the heat map's row, or else the shortest.
 * @param {Plot} plot @param {MouseEvent} event
 */
function episodeAt(plot, { offsetX, offsetY }) {
  const [from, to] = [plot.posToVal(offsetX - 3, "x"), plot.posToVal(offsetX + 3, "x")];
  const isHeat = plot === plots[0] && heatRows.length > 0;
  const { episodes, marked } = reportStage;
  const found = (marked && !isHeat ? [marked] : episodes).filter(([start, end, , gpu]) => (
    start <= to && end >= from && (!isHeat || gpu === heatRowAt(offsetY)?.gpu)));
  return episodes.indexOf(found.sort((a, b) => a[1] - a[0] - (b[1] - b[0]))[0]);
}

/** A click that is a part of a drag or of a double click zooms instead. @param {Plot} plot */
function leadBack(plot) {
  let [pressedAt, clicks] = [0, 0];
  plot.over.addEventListener("pointerdown", ({ clientX }) => (pressedAt = clientX));
  plot.over.addEventListener("mousemove", (event) => {
    plot.over.style.cursor = document.getElementById(`episode-${episodeAt(plot, event)}`) ? "pointer" : "";
  });
  plot.over.addEventListener("click", (event) => {
    const [finding, click] = [document.getElementById(`episode-${episodeAt(plot, event)}`), ++clicks];
    if (!finding || event.detail > 1 || Math.abs(event.clientX - pressedAt) > 4) return;
    setTimeout(() => click === clicks && (location.hash = finding.id) && openFinding(finding), 250);
  });
}

offerTheme();
if (times.length > 1) {
  section.hidden = false;
  if (heatRows.length) addHeat();
  // What the threads did is read against the GPU's load, so it comes right under it.
  data.charts.forEach((chart, position) => {
    addTracks(chart, position);
    if (position === 0 && data.threads.lanes.length) addThreads(data.threads);
  });
  if (plots.length) offerZoom(section, whole, () => mark(-1));
  plots.forEach(leadBack);
  byId("marked").addEventListener("click", () => (
    openFinding(byId(`episode-${reportStage.episodes.findIndex((one) => one === reportStage.marked)}`))));
  for (const button of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-episode]"))) {
    button.hidden = false;
    button.addEventListener("click", () => showInCharts(Number(button.dataset.episode)));
  }
}
