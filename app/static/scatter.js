// Sampled rows along the two most suspect directions, coloured by weight.

import { byId, fill, html, svg } from "./dom.js";
import { number, whole } from "./format.js";
import { linear, plot } from "./plot.js";

const HEIGHT = 290;
const PIXELS_A_TICK = 70;
const NEAREST_EDGE = 4; // deviations: clean data fills the chart, but never looks wild
const FARTHEST_EDGE = 60; // deviations: any farther, and the inliers would shrink to a dot
const PADDING = 0.05;
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2; // its multiples fill a strip evenly

const KINDS = {
  kept: { label: "kept", has: (weight) => weight >= 1 },
  partial: { label: "partly kept", has: (weight) => weight > 0 && weight < 1 },
  discounted: { label: "outliers", has: (weight) => weight <= 0 },
};

const pinned = (value) => Math.max(-FARTHEST_EDGE, Math.min(value ?? Infinity, FARTHEST_EDGE));
const isFar = (value) => pinned(value) !== value;

function axis(values, pixels) {
  const low = Math.min(-NEAREST_EDGE, ...values);
  const high = Math.max(NEAREST_EDGE, ...values);
  const pad = PADDING * (high - low);
  return { ...linear(low - pad, high + pad, pixels / PIXELS_A_TICK + 1), format: number };
}

function legend(rows) {
  const entry = (kind, label, count) =>
    count ? [html("span", { class: `key ${kind}` }, `${whole(count)} ${label}`)] : [];
  const far = rows.filter((row) => row.far).length;
  return [
    ...Object.entries(KINDS).flatMap(([kind, { label }]) =>
      entry(kind, label, rows.filter((row) => row.kind === kind).length),
    ),
    ...entry("far", `past ${FARTHEST_EDGE} deviations, drawn at the edge`, far),
  ];
}

export function drawScatter({ points, weights, dimension }) {
  const flat = dimension === 1;
  const rows = points.map(([first, second], index) => ({
    x: pinned(first),
    y: flat ? (index * GOLDEN_RATIO + 0.5) % 1 : pinned(second),
    far: isFar(first) || isFar(second),
    kind: Object.keys(KINDS).find((kind) => KINDS[kind].has(weights[index])),
  }));
  const width = byId("scatter").clientWidth;
  const layout = {
    width,
    height: flat ? HEIGHT / 2 : HEIGHT,
    x: axis(rows.map((row) => row.x), width),
    y: flat ? { ...linear(-0.1, 1.1, 1), ticks: [] } : axis(rows.map((row) => row.y), HEIGHT),
    xTitle: "deviations from the robust mean",
    label: "Sampled rows, coloured by weight",
  };
  const dots = (across, up) =>
    rows.map(({ x, y, far, kind }) =>
      svg("circle", { class: `dot ${kind}${far ? " far" : ""}`, cx: across(x), cy: up(y), r: 3 }),
    );
  fill(byId("scatter"), plot(layout, dots));
  fill(byId("legend"), legend(rows));
  fill(
    byId("scatter-caption"),
    flat
      ? "Along the only column. Height just spreads the dots apart."
      : "Along the two most suspect directions.",
  );
}
