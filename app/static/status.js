// Each status of an estimate, in plain words.

const STATUSES = {
  ok: ["good", "Steady", "Recent rows agree with the estimate, and outliers are within the limit."],
  resisting: [
    "notable",
    "Leaving outliers out",
    "Outliers are arriving, and the mean is made without them. The findings say which.",
  ],
  empty: ["neutral", "No rows yet", "The stream exists, but has not taken in a row."],
  warming_up: [
    "neutral",
    "Warming up",
    "There are too few rows to see subtle outliers. Gross ones are already discounted.",
  ],
  skipping: [
    "warning",
    "Missing readings",
    "A column's readings have stopped, or most recent rows have no value at all. Check the sender.",
  ],
  shifted: [
    "warning",
    "Shifted",
    "Most recent rows sit away from the estimate: the data has moved, or this is a burst of " +
      "outliers. A stream with a half-life follows a move.",
  ],
  overrun: [
    "warning",
    "Too many outliers",
    "More rows stand apart than epsilon allows for, overall or lately, so they may move the mean.",
  ],
  scale_mismatch: [
    "warning",
    "Scale does not fit",
    "The data contradicts the stream's scale setting, so the learned spread is used instead.",
  ],
};

export function explain({ status, dead_columns: dead }, findings = []) {
  const resisting = status === "ok" && findings.some(({ arriving }) => arriving);
  const [tone, title, usual] = STATUSES[resisting ? "resisting" : status];
  const explanation = dead ? `Readings have stopped in ${dead.join(", ")}. Check the sender.` : usual;
  return { tone, title, explanation };
}
