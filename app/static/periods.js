// One column's mean, period by period.

import { readPeriods } from "./api.js";
import { labelOf } from "./columns.js";
import { byId, fill, html } from "./dom.js";
import { counted, measured } from "./format.js";
import { linear } from "./plot.js";
import { timeline } from "./timeline.js";

const Y_TICKS = 4;
const PADDING = 0.1;

/** One more page of a series. Each period costs an estimate, so closed ones are not read again. */
export async function extended(series, name, index, kept) {
  const held = series?.index === index ? series : { periods: [] };
  const after = held.next ?? held.periods.at(-2)?.start ?? -1;
  const { periods, next, columns, fault } = await readPeriods(name, { column: index, after }).catch(
    ({ message }) => ({ periods: [], fault: `The periods cannot be read now: ${message}.` }),
  );
  const all = [...held.periods.filter(({ start }) => start <= after), ...periods];
  return { index, name: columns?.[0], next, fault, periods: all.slice(-kept) };
}

export function drawPeriods(series) {
  byId("by-period").hidden = !series;
  if (!series) return;
  fill(byId("period-column"), labelOf(series));
  const known = series.periods.filter(({ mean }) => Number.isFinite(mean?.[0]));
  if (series.fault || !known.length) {
    return fill(byId("periods"), html("p", { class: "blank" }, series.fault ?? "No readings."));
  }
  const means = known.map(({ mean }) => mean[0]);
  const [low, high] = [Math.min(...means), Math.max(...means)];
  const pad = PADDING * high - PADDING * low || PADDING * Math.abs(low) || 1;
  const [bottom, top] = [Math.max(low - pad, -Number.MAX_VALUE), Math.min(high + pad, Number.MAX_VALUE)];
  const format = (value) => measured(value, 10 * pad);
  const points = known.map(({ start, count, mean: [value] }) => {
    return { time: start, value, text: `${format(value)} from ${counted(count, "row")}` };
  });
  const y = { ...linear(bottom, top, Y_TICKS), format };
  timeline(byId("periods"), { points, y, label: "The column's mean by period" });
}
