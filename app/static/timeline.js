// A line against time. A slider, or a pointer on the chart, picks the point that is read out.

import { fill, html, svg } from "./dom.js";
import { moment } from "./format.js";
import { plot } from "./plot.js";

const HEIGHT = 160;
const PIXELS_A_TICK = 100;
const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];
const STEPS = [1, 2, 5, 15, 30, MINUTE, 120, 300, 900, 1800, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR];

/** Ticks fall on round times of the reader's own clock. */
function timeScale(first, last, tickCount) {
  const [low, high] = last - first >= 2 ? [first, last] : [first - 1, last + 1];
  const rough = (high - low) / tickCount;
  const step = STEPS.find((step) => step >= rough) ?? DAY * Math.ceil(rough / DAY);
  const zone = MINUTE * new Date(1000 * high).getTimezoneOffset();
  const ticks = [];
  for (let at = Math.ceil((low - zone) / step) * step + zone; at <= high; at += step) ticks.push(at);
  const day = high - low > 365 * DAY ? { year: "numeric" } : { day: "numeric" };
  const format = (time) =>
    new Date(1000 * time).toLocaleString(
      [],
      (time - zone) % DAY
        ? { timeStyle: step < MINUTE ? "medium" : "short", hourCycle: "h23" }
        : { month: "short", ...day },
    );
  return { ticks, format, share: (time) => (time - low) / (high - low) };
}

/** A point has `time`, `value` and `text`. `guides(across, up, edges)` draws behind the line. */
export function timeline(container, chart) {
  const { points, y, label, guides = () => [] } = chart;
  const width = container.clientWidth;
  const x = timeScale(points[0].time, points.at(-1).time, width / PIXELS_A_TICK);
  // The newest point is followed, unless another has been picked and is still there.
  const found = points.findIndex((point) => point.time === container.picked);
  const index = found < 0 ? points.length - 1 : found;
  const text = `${moment(points[index].time, "medium")}: ${points[index].text}`;
  let spots;
  const drawn = plot({ width, height: HEIGHT, x, y, label }, (across, up, edges) => {
    spots = points.map(({ time, value }) => [across(time), up(value)]);
    return [
      ...guides(across, up, edges),
      svg("polyline", { class: "line", points: spots.join(" ") }),
      svg("circle", { class: "picked", cx: spots[index][0], cy: spots[index][1], r: 4 }),
    ];
  });
  const range = { type: "range", max: points.length - 1, "aria-label": label, "aria-valuetext": text };
  fill(container, drawn, html("input", range), html("p", { class: "readout" }, text));
  container.querySelector("input").value = index;

  function pick(at) {
    container.picked = at < points.length - 1 ? points[at].time : null;
    timeline(container, chart);
  }
  container.oninput = ({ target }) => pick(target.valueAsNumber);
  const picture = container.firstChild;
  picture.onpointerdown = picture.onpointermove = ({ clientX }) => {
    const gaps = spots.map(([at]) => Math.abs(picture.getBoundingClientRect().left + at - clientX));
    pick(gaps.indexOf(Math.min(...gaps)));
  };
}
