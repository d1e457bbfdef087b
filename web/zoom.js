// Zooms the report's charts by button, key and touch. uPlot itself takes the mouse. It follows charts.js.
/* global plots, zoomTo */
/* exported offerZoom */
"use strict";

/**
 * Makes what is shown `factor` times as long, about a point from 0 to 1, and moves it by a part of itself.
 * @param {[number, number]} whole @param {number} factor @param {number} about @param {number} shift
 */
function reframe([first, last], factor, about, shift) {
  const { min = first, max = last } = plots[0].scales.x;
  const length = Math.min(Math.max((max - min) * factor, (last - first) / 1e5), last - first);
  const from = Math.min(Math.max(min + (max - min - length) * about + shift * length, first), last - length);
  zoomTo(from, from + length);
}

/** One finger moves the charts sideways and the page up and down, and two zoom.
 * @param {HTMLElement} surface @param {[number, number]} whole
 */
function followFingers(surface, whole) {
  /** @type {Map<number, number>} */
  const fingers = new Map();
  const grip = () => {
    const places = [...fingers.values()];
    return { middle: (Math.min(...places) + Math.max(...places)) / 2, span: Math.max(...places) - Math.min(...places) };
  };
  surface.addEventListener("pointerdown", ({ pointerType, pointerId, clientX }) => {
    if (pointerType === "touch") fingers.set(pointerId, clientX);
  });
  surface.addEventListener("pointermove", ({ pointerId, clientX }) => {
    if (!fingers.has(pointerId)) return;
    const before = grip();
    fingers.set(pointerId, clientX);
    const after = grip();
    const { left, width } = surface.getBoundingClientRect();
    const factor = Math.min(before.span, after.span) > 10 ? before.span / after.span : 1;
    reframe(whole, factor, (before.middle - left) / width, (before.middle - after.middle) / width);
  });
  for (const type of /** @type {const} */ (["pointerup", "pointercancel"])) {
    surface.addEventListener(type, ({ pointerId }) => fingers.delete(pointerId));
  }
}

/** @param {HTMLElement} section @param {[number, number]} whole @param {() => void} onReset */
function offerZoom(section, whole, onReset) {
  /** @type {Record<string, [factor: number, shift: number]>} */
  const moves = {
    "+": [0.5, 0], "=": [0.5, 0], "-": [2, 0], ArrowLeft: [1, -0.25], ArrowRight: [1, 0.25], 0: [Infinity, 0],
    Escape: [Infinity, 0],
  };
  /** @param {string} key */
  const press = (key) => {
    const [factor, shift] = moves[key];
    if (factor === Infinity) onReset();
    reframe(whole, factor, 0.5, shift);
  };
  for (const button of section.querySelectorAll("button")) {
    button.addEventListener("click", () => press(button.dataset.key ?? "0"));
  }
  addEventListener("keydown", (event) => {
    const { top, bottom } = section.getBoundingClientRect();
    if (top > innerHeight || bottom < 0) return;
    if (!Object.hasOwn(moves, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    press(event.key);
  });
  for (const plot of plots) followFingers(plot.over, whole);
}
