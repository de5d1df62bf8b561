// The Sources view: what was stored, verbatim, by session; or all of one session.

import { h } from "./dom.js";
import { forgetSession } from "./forgetting.js";
import { authorOf, clipped, clock, contentOf, counted, day, number } from "./format.js";
import { empty, nothingYet, opener, pageEnd, pager, stored, turnBack } from "./parts.js";
import { scope, state, update } from "./state.js";

const SOURCES_PER_PAGE = 100;

/** Shows one session, on the page of the source that has `newer` ones after it. */
export const openSession = (session, newer = 0, changes = {}) =>
  update({ view: "sources", session, offset: newer - (newer % SOURCES_PER_PAGE), ...changes });

export async function sessionsView(read) {
  const page = { limit: SOURCES_PER_PAGE, offset: state.offset, session_id: state.session };
  const { sources, total, sessions } = await read("latest_sources", { ...scope(), ...page });
  if (turnBack(total, SOURCES_PER_PAGE)) return null;
  const isWhole = state.session !== null;
  const about = new Map(sessions.map((session) => [session.id, session]));
  const controls = isWhole && sessionControls(about.get(state.session));
  if (!total && isWhole)
    return [controls, empty("Nothing in this session", "It is gone, or began after this time.")];
  if (!total) return nothingYet("sources");
  const dayOf = (source) => (source.at ? day(source.at) : "Undated");
  const groups = Map.groupBy(sources, (s) => JSON.stringify([s.session_id, dayOf(s)]));
  const entries = [...groups.values()].map((newestFirst) =>
    h(
      "li",
      {},
      h("h2", {}, dayOf(newestFirst[0])),
      card(newestFirst.toReversed(), about.get(newestFirst[0].session_id)),
    ),
  );
  const order = isWhole ? "one session, in order" : "verbatim, latest session first";
  return [
    controls,
    pager(total, SOURCES_PER_PAGE, "source", order),
    h("ol.timeline", {}, isWhole ? entries.toReversed() : entries),
    pageEnd(total, SOURCES_PER_PAGE, "source"),
  ];
}

function sessionControls(session) {
  return h(
    "div.actions.above",
    {},
    h("button", { onclick: () => openSession(null) }, "All sources"),
    session &&
      h(
        "button.danger",
        { onclick: () => forgetSession(session.id, session.title) },
        "Forget this session",
      ),
  );
}

function card(sources, session) {
  const isPart = session && session.total > sources.length;
  const count = isPart
    ? `${number(sources.length)} of ${counted(session.total, "source")}`
    : counted(sources.length, "source");
  const whole =
    isPart &&
    state.session === null &&
    h("button", { onclick: () => openSession(session.id) }, "Whole session");
  const name = session ? clipped(session.title ?? session.id, 200) : "No session";
  const heading = h("header", {}, h("h3", { dir: "auto" }, name), h("span.meta", {}, count, whole));
  return h("section.session", {}, heading, sources.map(turn));
}

function turn(source) {
  const meta = h("span.meta", {}, h("b", {}, authorOf(source)), source.at && clock(source.at));
  const side = source.role === "assistant" ? "reply" : "said";
  return opener(`turn.${side}`, source, meta, stored(clipped(contentOf(source))));
}
