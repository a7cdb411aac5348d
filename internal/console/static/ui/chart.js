// Charts a sale from counts that the page has read since it was opened.

import { h, svg } from "../lib/dom.js";
import { clock, compact, count, duration, int, rate } from "../lib/format.js";
import { card, legend, tile, tiles } from "./parts.js";

/** @typedef {{time: number, sold: number, held: number}} Sample */

const mostSamples = 600;
const mostSeries = 20;
const bars = 60;
/** The counts are read once a second, so a narrower bar would show a rate that nobody measured. */
const shortestSpan = bars * 1000;
/** The current rate is the mean over this many milliseconds. */
const rateWindow = 10_000;

/** The series last used, so that a chart survives a look at another view. @type {Map<string, Sample[]>} */
const series = new Map();

/** Adds the present counts to a series. A long one loses detail, and keeps its span. @param {string} key @param {pb.Totals} counts */
export function record(key, counts) {
  const time = Date.now();
  let samples = (series.get(key) ?? []).filter((sample) => sample.time < time); // The clock may have been set back.
  if (samples.length >= mostSamples) samples = samples.filter((_, i) => i % 2 === 0);
  samples.push({ time, sold: int(counts.sold), held: int(counts.held) });
  series.delete(key);
  series.set(key, samples);
  for (const old of [...series.keys()].slice(0, -mostSeries)) series.delete(old);
}

/** Estimates what had been sold at a time, between the samples around it. @param {Sample[]} samples @param {number} time */
function soldAt(samples, time) {
  const next = samples.findIndex((sample) => sample.time >= time);
  const [before, after] = [samples[next - 1], samples.at(next)];
  if (!before || !after) return after?.sold ?? 0;
  return before.sold + ((after.sold - before.sold) * (time - before.time)) / (after.time - before.time);
}

/** Units sold in a second, less returns. @param {Sample[]} samples @param {number} from @param {number} to */
function rateOf(samples, from, to) {
  return Math.max(0, ((soldAt(samples, to) - soldAt(samples, from)) * 1000) / Math.max(to - from, 1000));
}

/** Returns a round number, whose half is whole too, of at least the value. @param {number} value */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return ([1, 1.2, 1.6, 2, 3, 4, 6, 8].find((step) => step * unit >= value && (step * unit) % 2 === 0) ?? 10) * unit;
}

/** Draws shapes on a square of 100, beside a scale. @param {string} kind @param {string} label @param {number[]} marks @param {Node[]} shapes */
function plot(kind, label, marks, shapes) {
  const grid = marks.map((_, i) => (100 * i) / (marks.length - 1)).map((y) => svg("line", { x2: 100, y1: y, y2: y }));
  const scale = marks.map((mark) => h("span", {}, compact(mark)));
  return h(
    "div",
    { class: `plot ${kind}` },
    h("div", { class: "scale", "aria-hidden": "true" }, scale),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label }, grid, shapes),
  );
}

/** @param {Sample[]} samples @param {number} from @param {number} to */
function unitsPlot(samples, from, to) {
  const top = ceiling(1.05 * Math.max(...samples.map((s) => s.sold + s.held)));
  /** @param {(sample: Sample) => number} value */
  const points = (value) => samples.map((s) => `${(100 * (s.time - from)) / (to - from)},${100 - (100 * value(s)) / top}`);
  const [floor, sold, taken] = [points(() => 0), points((s) => s.sold), points((s) => s.sold + s.held)];
  const label = `Units sold went from ${count(samples[0]?.sold)} to ${count(samples.at(-1)?.sold)}`;
  return plot(
    "units",
    label,
    [top, top / 2, 0],
    [
      svg("polygon", { class: "held", points: [...taken, ...sold.toReversed()].join(" ") }),
      svg("polygon", { class: "sold", points: [...sold, ...floor.toReversed()].join(" ") }),
      svg("polyline", { class: "held", points: taken.join(" ") }),
      svg("polyline", { class: "sold", points: sold.join(" ") }),
    ],
  );
}

/** @param {Sample[]} samples @param {number} from @param {number} to */
function ratePlot(samples, from, to) {
  const step = (to - from) / bars;
  const rates = Array.from({ length: bars }, (_, i) => rateOf(samples, from + i * step, from + (i + 1) * step));
  const top = ceiling(Math.max(...rates));
  const shapes = rates.map((value, i) => {
    const height = (100 * value) / top;
    const title = svg("title", {}, `${rate(value)} a second at ${clock(from + i * step)}`);
    return svg("rect", { class: "sold", x: (100 * (i + 0.15)) / bars, width: 70 / bars, y: 100 - height, height }, title);
  });
  return plot("rates", `At most ${rate(Math.max(...rates))} were sold in a second`, [top, 0], shapes);
}

/** Shows the present counts of a series, and its chart. @param {string} key @param {pb.Totals} counts */
export function saleFigures(key, counts) {
  const samples = series.get(key) ?? [];
  const [from, now] = [samples[0]?.time ?? 0, samples.at(-1)?.time ?? 0];
  const to = Math.max(now, from + shortestSpan);
  const speed = rateOf(samples, Math.max(from, now - rateWindow), now);
  const [available, sold] = [int(counts.available), int(counts.sold)];
  const total = available + sold + int(counts.held);
  return [
    tiles(
      tile("Available", count(available), speed > 0 && available > 0 && `About ${duration(available / speed)} at this rate`),
      tile("Held", count(counts.held), int(counts.waiting) > 0 && `${count(counts.waiting)} on the waiting list`),
      tile("Sold", count(sold), total > 0 && `${count(Math.floor((100 * sold) / total))}% of ${count(total)}`),
      tile("Sold a second", samples.length > 1 ? rate(speed) : "–", "Over the last 10 s"),
    ),
    card(
      "Since you opened this page",
      legend({ sold: "Sold", held: "Held" }),
      unitsPlot(samples, from, to),
      h("h4", { class: "hint" }, "Sold a second"),
      ratePlot(samples, from, to),
      h("div", { class: "axis" }, h("span", {}, clock(from)), h("span", {}, clock(to))),
    ),
  ];
}
