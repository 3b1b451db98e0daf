// The public HTTP API, and the token. Addresses are relative, so a proxy may add a prefix.

const TOKEN_KEY = "steadymean-token";
const PATIENCE_MS = 30_000;
const HEARTBEAT_PATIENCE_MS = 3000;

export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (text) => sessionStorage.setItem(TOKEN_KEY, text),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

/** `status` is 0 when no reply came. */
export class ApiError extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

let clockLead = 0;

/** Unix seconds by the server's clock, which stamps the streams and may differ from this one. */
export const serverTime = () => (Date.now() + clockLead) / 1000;

async function get(path, query, { form = "json", patience = PATIENCE_MS } = {}) {
  const reply = await fetch(query ? `${path}?${new URLSearchParams(query)}` : path, {
    headers: token.get() ? { Authorization: `Bearer ${token.get()}` } : {},
    cache: "no-store",
    signal: AbortSignal.timeout(patience),
  }).catch(() => null);
  const body = await reply?.[reply.ok ? form : "json"]().catch(() => null);
  if (!reply || (reply.ok && !body)) throw new ApiError(0, "no reply");
  if (!reply.ok) throw new ApiError(reply.status, body?.detail ?? `status ${reply.status}`);
  clockLead = Date.parse(reply.headers.get("Date")) - Date.now() || 0;
  return body;
}

/** An `after` that starts the list at `name`: it sorts just below, as names are ASCII. */
function justBefore(name) {
  const last = name.charCodeAt(name.length - 1);
  return name && `${name.slice(0, -1)}${String.fromCharCode(last - 1)}\x7f`;
}

const pathOf = (name) => `v1/streams/${encodeURIComponent(name)}`;

export const listStreams = (query) => get("v1/streams", query);
export const readColumns = (name, query) => get(`${pathOf(name)}/columns`, query);
export const readPeriods = (name, query) => get(`${pathOf(name)}/periods`, query);

export const isAnswering = () =>
  get("healthz", null, { patience: HEARTBEAT_PATIENCE_MS }).then(Boolean, ({ status }) => status > 0);

/** A stream's line in the list, or undefined. It costs the server no estimate. */
export async function findStream(name) {
  const { streams } = await listStreams({ after: justBefore(name), limit: 1 });
  return streams.find((stream) => stream.name === name);
}

/** In turn, not at once: the later requests then reuse the estimate that the first one made. */
export async function readStream(name) {
  const path = pathOf(name);
  return {
    insight: await get(`${path}/insight`, { limit: 0 }),
    findings: (await get(`${path}/findings`)).findings,
    history: (await get(`${path}/history`)).points,
    description: await get(path),
  };
}

/** Fetched first, since a plain link could not carry the token. */
export async function saveColumns(name, query) {
  const file = await get(`${pathOf(name)}/columns`, { ...query, format: "csv" }, { form: "blob" });
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), PATIENCE_MS);
}

export function curlLine(name, type, body) {
  const url = new URL(`v1/streams/${name}/points`, location.href);
  return [
    `curl ${url.origin}${url.pathname}`,
    ...(token.get() ? ['-H "Authorization: Bearer $STEADYMEAN_TOKEN"'] : []),
    `-H 'Content-Type: ${type}'`,
    body,
  ].join(" \\\n  ");
}
