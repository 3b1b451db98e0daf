// Scales and axes, for the charts. A scale has ticks, and `share`, which maps a value to 0..1.

import { svg } from "./dom.js";

const MARGIN = { top: 16, right: 8, bottom: 24 };
const TITLE_HEIGHT = 16;
const CHARACTER_WIDTH = 7; // pixels, at the size of the ticks' labels
const LEAST_LEFT_MARGIN = 30;
const LEAST_STEP = 1e-300; // powers of ten lose their digits not far below

export function linear(low, high, tickCount, leastStep = LEAST_STEP) {
  const rough = Math.max(high / tickCount - low / tickCount, leastStep);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => factor >= rough / decade - 1e-9);
  // In halves, since the whole range may be past the largest number.
  const share = (value) => (value / 2 - low / 2) / (high / 2 - low / 2 || 1);
  const first = Math.ceil(low / step);
  const ticks = Array.from({ length: tickCount + 1 }, (_, count) => (first + count) * step || 0);
  return { ticks: ticks.filter((tick) => share(tick) <= 1 + 1e-9), share };
}

export function logarithmic(low, high, tickCount) {
  const powers = linear(Math.log10(low) - 0.5, Math.log10(high) + 0.5, tickCount, 1);
  return {
    ticks: powers.ticks.map((power) => 10 ** power).filter(Number.isFinite),
    share: (value) => powers.share(Math.log10(value)),
  };
}

/** `x` and `y` are scales with a `format`. `draw(across, up, edges)` turns values into marks. */
export function plot({ width, height, x, y, xTitle = "", label }, draw) {
  const longest = Math.max(0, ...y.ticks.map((tick) => y.format(tick).length));
  const left = Math.max(LEAST_LEFT_MARGIN, 16 + CHARACTER_WIDTH * longest);
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom - (xTitle ? TITLE_HEIGHT : 0)];
  const across = (value) => left + x.share(value) * (right - left);
  const centred = (middle, y, text) => {
    const half = (CHARACTER_WIDTH * text.length) / 2;
    return svg("text", { x: Math.max(half, Math.min(middle, width - half)), y }, text);
  };
  const up = (value) => bottom - y.share(value) * (bottom - MARGIN.top);
  const axes = [
    ...y.ticks.flatMap((tick) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: up(tick), y2: up(tick) }),
      svg("text", { class: "end", x: left - 8, y: up(tick) + 4 }, y.format(tick)),
    ]),
    ...x.ticks.flatMap((tick) => [
      svg("line", { class: "axis", x1: across(tick), x2: across(tick), y1: bottom, y2: bottom + 4 }),
      centred(across(tick), bottom + 18, x.format(tick)),
    ]),
    svg("line", { class: "axis", x1: left, x2: right, y1: bottom, y2: bottom }),
    centred((left + right) / 2, height - 4, xTitle),
  ];
  const attributes = { width, height, role: "img", "aria-label": label };
  return svg("svg", attributes, svg("g", {}, axes), draw(across, up, { left, right }));
}
