// What was left out or stands apart, in the service's own sentences.

import { byId, fill, html } from "./dom.js";
import { counted, moment, number, percent } from "./format.js";

const SLIGHT = { share: 0.001, shift: 0.01 }; // of the rows, and of the error bound

/** The findings that are worth a reader's time: real data has a few strays at any time. */
export const notable = ({ findings, insight }) =>
  findings.filter(
    ({ share, shift }) => share >= SLIGHT.share || (shift ?? Infinity) > SLIGHT.shift * insight.error_bound,
  );

/** The time of the first point of the history that includes the finding's first row. */
export const beganBy = (finding, history) =>
  (history.find((point) => point.count > finding.first_row) ?? history.at(-1)).time;

function item(finding, history) {
  const { text, advice, arriving, kind, shift } = finding;
  const moves = kind === "mode" ? "moves the mean" : "would have moved the plain mean";
  const facts =
    `It began by ${moment(beganBy(finding, history), "medium")}, and ` +
    `${arriving ? "is still arriving" : "has stopped"}. It ${moves} by ${number(shift)}.` +
    (advice ? ` ${advice[0].toUpperCase()}${advice.slice(1)}.` : "");
  return html("li", {}, html("p", { dir: "ltr" }, `${text}.`), html("p", { class: "quiet" }, facts));
}

export function drawFindings(view) {
  const shown = notable(view);
  const slight = view.findings.length - shown.length;
  fill(byId("findings"), shown.map((finding) => item(finding, view.history)));
  fill(
    byId("findings-caption"),
    shown.length
      ? `Outliers are now ${percent(view.insight.recent_outlier_fraction)} of the newest rows.`
      : "No group of rows stands out.",
    slight ? ` Not shown: ${counted(slight, "tiny group")} that would hardly move the mean.` : "",
  );
}
