// The Work view: what is stored but not yet distilled, and a way to try it again.

import { call } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { clipped, contentOf, counted, number } from "./format.js";
import { announce, empty, opener, stored, tag } from "./parts.js";
import { owner, reload } from "./state.js";

const MOST_OF_A_GROUP = 8;
const GROUPS = {
  Parked: "It failed too often, and waits for a retry.",
  Failed: "It will be tried again in the background.",
  Queued: "It will be distilled in the background.",
  Waiting: "It was stored with no model. Serve with one and retry to get notes from it.",
};

export const hasFailed = (item) => item.attempts > 0;

function groupOf(item) {
  if (item.state === "queued") return hasFailed(item) ? "Failed" : "Queued";
  return item.state === "parked" ? "Parked" : "Waiting";
}

export async function workView(read) {
  const items = await read("pending", owner());
  if (!items.length)
    return empty("All caught up", "Nothing here is waiting to be distilled or linked.");
  const groups = Map.groupBy(items, groupOf);
  const names = Object.keys(GROUPS).filter((name) => groups.has(name));
  const summary = h(
    "p",
    {},
    h("strong", {}, `${number(items.length)} unfinished now`),
    " · all stored and searchable",
  );
  return [
    h("div.pager", {}, summary, h("button.solid", { onclick: retry }, "Retry")),
    await Promise.all(names.map((name) => group(read, name, groups.get(name)))),
  ];
}

async function group(read, name, items) {
  const shown = items.slice(0, MOST_OF_A_GROUP);
  const found = await Promise.all(shown.map(({ id }) => read("get", { ...owner(), id })));
  const capped = items.length > shown.length && ` The first ${shown.length} are shown.`;
  return h(
    "section.group",
    { "aria-label": name },
    h("h2", {}, name, h("span.count", {}, number(items.length))),
    h("p.hint", {}, GROUPS[name], capped),
    h(
      "div.stack",
      {},
      shown.map((item, at) => card(item, found[at])),
    ),
  );
}

function card(item, subject) {
  const attempts = hasFailed(item) && tag(counted(item.attempts, "attempt"), "bad");
  const meta = h("span.meta", {}, tag(item.stage), attempts, item.reason);
  return opener("card", item, stored(clipped(contentOf(subject), 200)), meta);
}

async function retry() {
  const reach =
    "This distils everything unfinished, for all users, and so may make many model calls.";
  const receipt = await ask({
    title: "Retry all unfinished work?",
    body: h("p.hint", {}, reach),
    confirm: "Retry now",
    action: () => call("flush", { parked: true }),
  });
  if (!receipt) return;
  const { added, failed, pending } = receipt;
  const counts = [counted(added.length, "note"), number(failed.length), number(pending.length)];
  const reasons = [...new Set([...failed, ...pending].map((entry) => entry.reason))].slice(0, 3);
  const summary = `${counts[0]} added, ${counts[1]} failed, ${counts[2]} left.`;
  reload();
  announce("Retried", [summary, ...reasons], failed.length ? "bad" : "good");
}
