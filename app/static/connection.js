// Whether the service answers. A heartbeat of its own notices a stall, since a read may be slow.

import { isAnswering, token } from "./api.js";
import { byId, fill } from "./dom.js";
import { poll } from "./poller.js";

let answering = true;
let last = ["Connecting…"];

/** Say how the last refresh ended; a silent service overrules it. */
export function setConnection(...outcome) {
  last = outcome;
  const [text, cause] = answering ? outcome : ["Offline", "cannot be reached"];
  fill(byId("connection"), text);
  fill(byId("trouble"), cause ? `The service ${cause}. Nothing here is up to date. Trying again…` : "");
  byId("trouble").hidden = !cause;
  byId("forget").hidden = !token.get();
  document.body.dataset.connection = text;
}

export function watchConnection(onReturn) {
  async function beat() {
    const before = answering;
    answering = await isAnswering();
    setConnection(...last);
    if (answering && !before) onReturn();
    return true;
  }
  poll(beat, 0);
}
