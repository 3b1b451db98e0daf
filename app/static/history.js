// The error bound and the outlier share over the stream's life.

import { byId, fill, html, svg } from "./dom.js";
import { beganBy } from "./findings.js";
import { counted, number, percent } from "./format.js";
import { linear, logarithmic } from "./plot.js";
import { timeline } from "./timeline.js";

const Y_TICKS = 5;
const HEADROOM = 1.15;
const WIDEST_LINEAR = 100; // a larger ratio of highest to lowest would flatten most of the line

const pointsOf = (history, field, format) =>
  history
    .filter((point) => point[field] !== null)
    .map(({ time, count, [field]: value }) => {
      return { time, value, text: `${format(value)} after ${counted(count, "row")}` };
    });

function boundScale(bounds) {
  const [low, high] = [Math.min(...bounds), Math.max(...bounds)];
  if (low > 0 && high / low > WIDEST_LINEAR) return logarithmic(low, high, Y_TICKS);
  return linear(0, Math.min(high * HEADROOM, Number.MAX_VALUE) || 1, Y_TICKS);
}

export function drawBound(history) {
  const points = pointsOf(history, "error_bound", number);
  if (!points.length) {
    return fill(byId("bound"), html("p", { class: "blank" }, "Too few rows for a bound."));
  }
  const y = { ...boundScale(points.map((point) => point.value)), format: number };
  timeline(byId("bound"), { points, y, label: "Error bound over time" });
}

export function drawShare(history, epsilon, findings) {
  const points = pointsOf(history, "outlier_fraction", percent);
  const top = HEADROOM * Math.max(epsilon, ...points.map((point) => point.value));
  const guides = (across, up, { left: x1, right: x2 }) => {
    const level = up(epsilon);
    const starts = findings.map((finding) => across(beganBy(finding, history)));
    return [
      svg("line", { class: "guide", x1, x2, y1: level, y2: level }),
      svg("text", { class: "end", x: x2, y: level - 6 }, `epsilon, ${percent(epsilon)}`),
      ...starts.map((x) => svg("path", { class: "marker", d: `M${x} ${up(0)}V${up(top)}l9 4-9 4` })),
    ];
  };
  const y = { ...linear(0, top, Y_TICKS), format: percent };
  timeline(byId("share"), { points, y, guides, label: "Outlier share over time" });
}
