// The mean itself: a table of columns that the service searches, sorts and pages.

import { readColumns, saveColumns } from "./api.js";
import { byId, fill, html, table } from "./dom.js";
import { measured, number, percent, whole } from "./format.js";
import { Pager } from "./pager.js";

const PAGE_SIZE = 10;
const HEADINGS = {
  index: "Column",
  mean: "Mean",
  standard_error: "Std. error",
  spread: "Spread",
  plain_mean: "Plain mean",
  gap: "Gap",
  missing: "Missing",
};

const pager = new Pager("column");
let sort = "index";
let chosen = 0;

export const labelOf = ({ name, index }) => name ?? `column ${index + 1}`;
export const chosenColumn = () => chosen;
export const columnQuery = () => ({ search: pager.search, sort, offset: pager.place ?? 0 });
export const readPageOfColumns = (name, query) => readColumns(name, { ...query, limit: PAGE_SIZE });

export function resetColumns() {
  [sort, chosen] = ["index", 0];
  pager.reset();
}

export function onColumns(refresh, streamName, onFailure) {
  pager.listen(refresh);
  byId("columns").addEventListener("click", ({ target }) => {
    const { field, index } = target.closest("button")?.dataset ?? {};
    if (index) chosen = Number(index);
    if (field) {
      const first = field === "index" ? field : `-${field}`;
      sort = sort === first ? `-${first}`.replace("--", "") : first;
      pager.rewind();
    }
    refresh();
  });
  byId("download").addEventListener("click", () =>
    saveColumns(streamName(), { search: pager.search, sort }).catch(onFailure),
  );
}

/** A null gap between two means is infinite: the inliers are all equal, or it overflowed. */
function gapText({ gap, mean, plain_mean: plain }) {
  if (gap === null && (mean === null || plain === null)) return number(null);
  const size = Math.abs(gap ?? Infinity);
  if (size < 0.005) return "0.00";
  const text = size === Infinity ? "∞" : size < 10 ? size.toFixed(2) : number(size);
  return `${plain < mean ? "−" : "+"}${text}`;
}

function row(column, canChoose) {
  const { index, mean, plain_mean: plain, spread } = column;
  const unit = 10 * column.standard_error || Math.min(Math.abs(plain - mean), 1);
  const name = html("bdi", { class: "name" }, labelOf(column));
  const choice = { class: "link", "data-index": index, "aria-pressed": index === chosen };
  return [
    [
      canChoose ? html("button", choice, name) : name,
      column.dead ? html("span", { class: "badge warning" }, "stopped") : "",
    ],
    html("strong", {}, measured(mean, unit)),
    number(column.standard_error, 2),
    number(spread),
    measured(plain, unit),
    gapText(column),
    column.missing === null ? number(null) : percent(column.missing),
  ];
}

export function drawColumns({ columns, next, total }, canChoose) {
  const headings = Object.entries(HEADINGS).map(([field, text]) =>
    html("button", { class: "link", "data-field": field }, text),
  );
  const drawn = table(headings, columns.map((column) => row(column, canChoose)));
  const sorted = drawn.querySelector(`[data-field=${sort.replace("-", "")}]`).parentNode;
  sorted.ariaSort = sort.startsWith("-") ? "descending" : "ascending";
  fill(byId("columns"), drawn);
  const end = next ?? total;
  const range = `${whole(end - columns.length + 1)} to ${whole(end)} of ${whole(total)}`;
  fill(byId("column-range"), columns.length ? range : "None found.");
  pager.draw(next);
}
