// The Work view: what is stored but not yet distilled, and a way to try it again.

import { call } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { clipped, contentOf, counted, number } from "./format.js";
import { announce, copyable, empty, opener, stored, tag } from "./parts.js";
import { owner, reload, state } from "./state.js";
import { inPageTerms } from "./wording.js";

export const SERVE_WITH_MODEL = "memorist serve --model NAME";
const MOST_OF_A_GROUP = 8;
const GROUPS = {
  Parked: "It failed too often, and waits for a retry.",
  Failed: "It will be tried again in the background.",
  Queued: "It will be distilled in the background.",
  Waiting: "It becomes notes at the next retry with a model.",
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
  const obstacle = whyNoRetry();
  const summary = h(
    "p",
    {},
    h("strong", {}, `${number(items.length)} unfinished now`),
    " · all stored and searchable",
  );
  return [
    h("div.pager", {}, summary, !obstacle && h("button.solid", { onclick: retry }, "Retry")),
    obstacle,
    await Promise.all(names.map((name) => group(read, name, groups.get(name)))),
  ];
}

function whyNoRetry() {
  const advice = (words, command) =>
    h("div.advice", {}, h("p", {}, words), command && copyable(command));
  if (!state.server.has_model)
    return advice(
      "This server has no model, so it cannot retry. Serve with one:",
      SERVE_WITH_MODEL,
    );
  if (state.server.is_tied)
    return advice("A retry covers all users, so it needs a key that is tied to none.");
  return null;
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
  const meta = h("span.meta", {}, tag(item.stage), attempts, inPageTerms(item.reason));
  return opener("card", item, stored(clipped(contentOf(subject), 200)), meta);
}

async function retry() {
  const reach =
    "This distils everything unfinished, for all users, and so may make many model calls.";
  const whose = owner();
  const outcome = await ask({
    title: "Retry all unfinished work?",
    body: h("p.hint", {}, reach),
    confirm: "Retry now",
    stop: "Stop waiting",
    async action(signal) {
      try {
        const receipt = await call("flush", { parked: true }, signal);
        return { receipt, left: await call("pending", whose, signal) };
      } catch (error) {
        if (signal.aborted) return {};
        throw error;
      }
    },
  });
  if (!outcome) return;
  reload();
  if (outcome.receipt) report(outcome);
  else
    announce(
      "Stopped waiting",
      ["The server goes on with it. Press Refresh to see how far it is."],
      "warn",
    );
}

function report({ receipt: { added, failed, pending }, left }) {
  // The receipt has all users' work, but only what could be tried.
  const count = Math.max(pending.length, left.length);
  const reasons = new Set(
    [...failed, ...pending, ...left].map(({ reason }) => inPageTerms(reason)),
  );
  const summary = `${counted(added.length, "note")} added, ${number(failed.length)} failed, ${number(count)} left.`;
  const tone = failed.length ? "bad" : count ? "warn" : "good";
  announce(
    tone === "good" ? "Retried" : "Not finished",
    [summary, ...[...reasons].slice(0, 3)],
    tone,
  );
}
