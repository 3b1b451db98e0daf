// The view of one stream.

import { curlLine, serverTime } from "./api.js";
import { drawColumns } from "./columns.js";
import { byId, fill, html, table } from "./dom.js";
import { drawFindings, notable } from "./findings.js";
import { ago, bytes, counted, moment, number, percent, whole } from "./format.js";
import { drawBound, drawShare } from "./history.js";
import { drawPeriods } from "./periods.js";
import { drawScatter } from "./scatter.js";
import { explain } from "./status.js";

const NO_FILTERS = "None so far. Very distant rows are discounted without one.";

const entry = ([term, ...values]) =>
  html("div", {}, html("dt", {}, term), values.map((value) => html("dd", {}, value)));

function figures({ insight, description, meter: { rate } }) {
  const { count, skipped, dimension, outlier_fraction: share, error_bound: bound } = insight;
  const width = dimension ? `of ${counted(dimension, "column")}` : "no columns yet";
  return [
    ["Rows", whole(count), skipped ? `${width}; ${whole(skipped)} skipped` : width],
    [
      "Rows a second",
      rate === null ? "…" : number(rate),
      `written ${ago(serverTime() - insight.updated)}`,
    ],
    ["Outliers", percent(share), `${percent(insight.recent_outlier_fraction)} of the newest`],
    ["Error bound", number(bound), bound === null ? "needs more rows" : "in the data's units"],
    ["Memory held", bytes(description.memory_bytes), counted(description.filters.length, "filter")],
  ];
}

function facts({ settings, created }) {
  const { epsilon, scale, half_life: halfLife, missing, period, periods_kept: kept } = settings;
  return [
    ["Epsilon", number(epsilon, 6)],
    ["Scale", scale === null ? "learned" : Array.isArray(scale) ? "one a column" : number(scale)],
    ["Half-life", halfLife === null ? "never forgets" : `${number(halfLife, 6)} rows`],
    ["No reading", ["blank", ...missing].join(", ")],
    ["Periods", period ? `${period}, ${whole(kept)} kept` : "none"],
    ["Created", moment(created)],
  ];
}

function filterTable(filters) {
  if (!filters.length) return html("p", { class: "blank" }, NO_FILTERS);
  const rows = filters.map(({ directions, share }, index) => [
    `U${index + 1}`,
    whole(directions),
    percent(share),
  ]);
  return table(["Filter", "Directions", "Rows caught"], rows);
}

function drawPanels(view) {
  const { insight, history, description } = view;
  drawColumns(view.table, Boolean(description.settings.period));
  drawPeriods(view.series);
  drawFindings(view);
  drawShare(history, description.settings.epsilon, notable(view));
  drawBound(history);
  drawScatter(insight);
  fill(byId("filters"), filterTable(description.filters));
  fill(byId("facts"), facts(description).map(entry));
}

export function drawStream(view) {
  const { name } = view.description;
  const { tone, title, explanation } = explain(view.insight, notable(view));
  fill(byId("name"), name);
  fill(byId("status"), html("span", { class: `badge ${tone}` }, title));
  fill(byId("explanation"), explanation);
  fill(byId("figures"), figures(view).map(entry));
  const hasRows = view.insight.count > 0 && view.history.length > 0; // a write can part two replies
  byId("panels").hidden = !hasRows;
  byId("waiting").hidden = hasRows;
  if (hasRows) return drawPanels(view);
  // No made-up rows: they would stay in the stream, and fix its columns for good.
  fill(byId("more-rows"), curlLine(name, "text/csv", "--data-binary @your-rows.csv"));
}
