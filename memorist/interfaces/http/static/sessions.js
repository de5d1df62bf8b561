// The Sources view: what was stored, verbatim, by session.

import { h } from "./dom.js";
import { authorOf, clipped, clock, contentOf, counted, day, timeOf } from "./format.js";
import { nothingYet, opener, pager, stored } from "./parts.js";
import { scope, state } from "./state.js";

const SOURCES_PER_PAGE = 100;

export async function sessionsView(read) {
  const page = { limit: SOURCES_PER_PAGE, offset: state.offset };
  const { sources, total } = await read("latest_sources", { ...scope(), ...page });
  if (!total) return nothingYet("sources");
  const sessions = Map.groupBy(sources, (source) =>
    JSON.stringify([source.session_id, day(timeOf(source))]),
  );
  return [
    pager(total, SOURCES_PER_PAGE, "source", "verbatim, latest session first"),
    h(
      "ol.timeline",
      {},
      [...sessions.values()].map((newestFirst) => session(newestFirst.toReversed())),
    ),
  ];
}

function session(sources) {
  const [first] = sources;
  const name = h("h3", {}, first.session_id ?? "No session");
  const heading = h("header", {}, name, h("span.meta", {}, counted(sources.length, "source")));
  return h(
    "li",
    {},
    h("h2", {}, day(timeOf(first))),
    h("section.session", {}, heading, sources.map(turn)),
  );
}

function turn(source) {
  const meta = h("span.meta", {}, h("b", {}, authorOf(source)), clock(timeOf(source)));
  const side = source.role === "assistant" ? "reply" : "said";
  return opener(`turn.${side}`, source, meta, stored(clipped(contentOf(source))));
}
