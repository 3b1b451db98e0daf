// Decides what to ask the service, and which view to show. The URL's fragment names the stream.

import { ApiError, curlLine, findStream, readStream, token } from "./api.js";
import { chosenColumn, columnQuery, onColumns, readPageOfColumns, resetColumns } from "./columns.js";
import { setConnection, watchConnection } from "./connection.js";
import { byId, fill, html } from "./dom.js";
import { drawList, pager, readPage } from "./list.js";
import { extended } from "./periods.js";
import { poll } from "./poller.js";
import { RateMeter } from "./rate.js";
import { drawStream } from "./stream.js";

const SCREENS = ["login", "welcome", "workspace"];
const PANES = ["message", "stream"];

let shown = null; // the stream last drawn: its summary, and all that was read of it

const chosenName = () => location.hash.slice(1).replace(/%3A/gi, ":");

function reveal(group, chosen) {
  for (const id of group) byId(id).hidden = id !== chosen;
}

function say(title, text) {
  fill(byId("message"), html("h1", {}, title), html("p", { class: "quiet" }, text));
  reveal(PANES, "message");
}

function sayMissing(name) {
  if (shown?.summary.name === name) {
    say("This stream was deleted", `“${name}” is gone. If it is made again, it will appear here.`);
  } else {
    say("No such stream", `No stream is called “${name}”. If one is made, it will appear here.`);
  }
}

/** Only what has changed is asked for again: an idle stream costs a list lookup. */
async function follow(summary) {
  const { name } = summary;
  const same = (...fields) => fields.every((field) => shown?.summary[field] === summary[field]);
  if (!same("name") && shown) say(name, "Loading…");
  const known = same("name", "created");
  const written = !known || !same("updated", "count");
  if (!known) resetColumns();
  const view = { ...(known && shown), summary, query: columnQuery() };
  if (written) Object.assign(view, await readStream(name));
  if (written || JSON.stringify(view.query) !== JSON.stringify(shown.query)) {
    view.table = await readPageOfColumns(name, view.query);
  }
  view.meter ??= new RateMeter(view.history);
  view.meter.note(view.description.count);
  shown = view;
  reveal(PANES, "stream");
  drawStream(view);
  const { periods_kept: kept } = view.description.settings;
  const behind = written || view.series?.index !== chosenColumn() || view.series.next !== null;
  if (kept && view.insight.count && behind) {
    view.series = await extended(view.series, name, chosenColumn(), kept); // slow, and so last
    drawStream(view);
  }
}

async function showStream(summary) {
  try {
    await follow(summary);
  } catch (error) {
    if (error.status === 404) sayMissing(summary.name);
    else if (error.status >= 500) say("This stream cannot be read now", error.message);
    else throw error;
  }
}

async function update() {
  const page = await readPage();
  if (!chosenName() && page.streams.length) {
    history.replaceState(null, "", `#${page.streams[0].name}`);
  }
  const name = chosenName();
  document.title = name ? `${name} · steadymean` : "steadymean";
  if (!page.total && !name) {
    fill(byId("first-rows"), curlLine("example", "application/json", "-d '[[1, 20], [2, 21]]'"));
    return reveal(SCREENS, "welcome");
  }
  const summary = page.streams.find((stream) => stream.name === name) ?? (await findStream(name));
  reveal(SCREENS, "workspace");
  drawList(page, summary);
  await (summary ? showStream(summary) : sayMissing(name));
}

function onFailure(error) {
  if (!(error instanceof ApiError)) throw error;
  if (error.status !== 401) {
    const cause = error.status ? `refused a request: ${error.message}` : "cannot be reached";
    return setConnection("Offline", cause);
  }
  byId("refused").hidden = !token.get();
  token.forget();
  reveal(SCREENS, "login");
  byId("token").focus();
  setConnection("Locked");
}

const isLocked = () => !byId("login").hidden && !token.get();

async function refresh() {
  if (!isLocked()) await update().then(() => setConnection("Live"), onFailure);
  return !isLocked();
}

const refreshNow = poll(refresh);
watchConnection(refreshNow);
pager.listen(refreshNow);
onColumns(refreshNow, () => shown.summary.name, onFailure);
addEventListener("hashchange", refreshNow);

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  token.set(byId("token").value.trim());
  event.target.reset();
  refreshNow();
});

byId("forget").addEventListener("click", () => {
  token.forget();
  location.reload();
});

addEventListener("resize", () => {
  if (shown && byId("stream").offsetParent) drawStream(shown);
});
