// Filling a region of the page from the server, where only the latest request may draw.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { reload } from "./state.js";

const PAUSE_MS = 50;

/**
 * Gives `load(changed)`, which shows what `render(read)` makes. `read(name, body)` is a call that
 * a later load cancels. A moving slider waits for a pause, to spare the server.
 */
export function loader(region, render) {
  let latest = new AbortController();
  return async (changed = []) => {
    latest.abort();
    latest = new AbortController();
    const { signal } = latest;
    region.setAttribute("aria-busy", "true");
    if (changed.includes("asOf")) await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    if (signal.aborted) return;

    async function read(name, body) {
      const result = await call(name, body, signal);
      signal.throwIfAborted();
      return result;
    }

    const content = await render(read).catch(failure);
    if (signal.aborted) return;
    fill(region, content);
    region.setAttribute("aria-busy", "false");
  };
}

function failure(error) {
  const again = h("button", { onclick: () => reload() }, "Try again");
  return h("div.problem", { role: "alert" }, h("p", {}, error.message), again);
}
