// Charts. Each is drawn in a box of 100 by 100 that stretches, with its labels outside it.

import { h, svg } from "./dom.js";
import { brief } from "./format.js";

/** The least round number that is at least `most`, and whose half is whole. */
function ceiling(most) {
  const unit = 10 ** Math.max(0, Math.floor(Math.log10(most || 1)));
  return [1, 1.5, 2, 3, 4, 6, 8, 10].map((step) => step * unit).find((top) => top >= most && top % 2 === 0);
}

const box = (attributes, shapes) =>
  svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", ...attributes }, shapes);

function frame(title, top, captions, shapes) {
  const spans = (texts) => texts.map((text) => h("span", {}, text));
  const grid = svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" });
  return h(
    "figure",
    { class: "chart" },
    h("div", { class: "scale", "aria-hidden": "true" }, spans([top, top / 2, 0].map(brief))),
    box({ role: "img", "aria-label": title }, [grid, shapes]),
    h("figcaption", {}, spans(captions)),
  );
}

/** One series of `samples`, each of which has a `time` in milliseconds. */
function curve(samples, series, top) {
  const [start, end] = [samples[0].time, samples.at(-1).time];
  const point = (sample) => [((sample.time - start) / (end - start)) * 100, 100 - (sample[series] / top) * 100];
  const level = point(samples[0])[1];
  const points = (end > start ? samples.map(point) : [[0, level], [100, level]]).join(" ");
  const area = svg("polygon", { class: "area", points: `0,100 ${points} 100,100` });
  return svg("g", { class: series }, area, svg("polyline", { class: "line", points }));
}

const highest = (samples, series) => Math.max(...samples.flatMap((sample) => series.map((name) => sample[name])));

export function lines(title, samples, series, captions) {
  const top = ceiling(highest(samples, series));
  return frame(title, top, captions, series.map((name) => curve(samples, name, top)).reverse());
}

export const spark = (samples, series) =>
  box({ class: "spark", "aria-hidden": "true" }, curve(samples, series, highest(samples, [series]) || 1));

/** Each bar is `{ value, label }`. */
export function bars(title, all, captions) {
  const top = ceiling(highest(all, ["value"]));
  const step = 100 / all.length;
  const bar = ({ value, label }, at) => {
    const height = value && Math.max(1, (value / top) * 100);
    const place = { x: (at + 0.12) * step, y: 100 - height, width: step * 0.76, height };
    return svg("rect", place, svg("title", {}, label));
  };
  return frame(title, top, captions, all.map(bar));
}
