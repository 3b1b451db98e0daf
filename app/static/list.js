// The list of streams: a page at a time, and narrowed by any part of a name.

import { listStreams } from "./api.js";
import { byId, fill, html } from "./dom.js";
import { compact, whole } from "./format.js";
import { Pager } from "./pager.js";

const PAGE_SIZE = 20;
const FEW = 5; // streams, which need no search box

export const pager = new Pager("stream");

export const readPage = () =>
  listStreams({ after: pager.place ?? "", search: pager.search, limit: PAGE_SIZE });

function item({ name, count }, chosen) {
  const link = html(
    "a",
    { href: `#${name}`, "aria-current": name === chosen?.name },
    html("span", { class: "name" }, name),
    html("span", { class: "quiet" }, compact(count)),
  );
  return html("li", { id: `stream:${name}` }, link);
}

/** The open stream heads a page that lacks it, unless that page answers a search. */
export function drawList({ streams, total, next }, chosen) {
  const elsewhere = chosen && !pager.search && !streams.some(({ name }) => name === chosen.name);
  const items = (elsewhere ? [chosen, ...streams] : streams).map((one) => item(one, chosen));
  fill(byId("streams"), items.length ? items : html("li", { class: "quiet" }, "None found."));
  fill(byId("total"), whole(total));
  pager.part("search").hidden = total <= FEW && !pager.search;
  pager.draw(next);
}
