// The Search view: recall's hits, and each signal's share of their scores.

import { call } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { clipped, counted, day, signed, spaced } from "./format.js";
import { empty, opener, stored, tag } from "./parts.js";
import { reload, scope, state, watch } from "./state.js";

const MOST_HITS = 20;
// A hit with one of these matches the query without any of its words.
const FIELDS = ["person", "people", "entity", "period", "place", "kind", "feedback"];
const FAMILIES = {
  meaning: ["meaning", "like_best"],
  words: ["words", "phrase"],
  conversation: ["window", "answers", "session_words"],
  "who and when": ["person", "people", "role", "entity", "period", "when", "recency"],
  notes: ["note", "links", "importance", "reinforcement", "breadth", "repeats", "superseded"],
  other: [],
};

const familyOf = (signal) =>
  Object.keys(FAMILIES).find((name) => FAMILIES[name].includes(signal)) ?? "other";
const nameOf = (signal, share) =>
  signal === "superseded" && share > 0 ? "supersedes" : spaced(signal);
const sharesOf = (hit) =>
  Object.entries(hit.why)
    .filter(([, share]) => share)
    .sort((a, b) => b[1] - a[1]);
const extentOf = (hit) => sharesOf(hit).reduce((sum, [, share]) => sum + Math.abs(share), 0);

export async function searchView(read) {
  if (!state.query.trim()) {
    return empty(
      "See what a search finds, and why",
      "Type a question in the search box and press Enter.",
    );
  }
  const asked = { ...scope(), query: state.query };
  const [found, words] = await Promise.all([
    read("recall", { ...asked, k: MOST_HITS }),
    read("word_matches", asked),
  ]);
  if (!found.length)
    return empty("Nothing found", "Nothing was stored by this time. Try a later one.");
  const ids = found.filter((hit) => hit.layer === "note").map((hit) => hit.id);
  const notes = await read("summaries", { ...scope(), ids });
  const undated = new Set(notes.filter((note) => !note.at).map((note) => note.id));
  const hits = found.map((hit) => ({ ...hit, time_known: hit.time_known && !undated.has(hit.id) }));
  if (words.any_found || hits.some((hit) => FIELDS.some((name) => hit.why[name] > 0)))
    return [words.absent.length > 0 && h("p.advice", {}, absence(words)), ranked(hits, "Best")];

  const closest = h("div");
  const reveal = ({ target }) => {
    target.remove();
    fill(closest, ranked(hits, "Closest"));
  };
  const verdict = empty("Nothing matches", absence(words));
  verdict.append(h("button", { onclick: reveal }, "Show what is closest in meaning"));
  return [verdict, closest];
}

function absence({ absent }) {
  const spelt = new Set(absent.map((span) => [...state.query].slice(...span).join("")));
  const quoted = [...spelt].map((word) => `“${clipped(word, 60)}”`);
  const words = new Intl.ListFormat("en", { type: "disjunction" }).format(quoted) || "these words";
  const when = state.asOf === null ? "in this namespace" : "up to the chosen date";
  return `No source or note ${when} has ${words}.`;
}

function ranked(hits, adjective) {
  const widest = Math.max(...hits.map(extentOf));
  const key = (family) => h("li.keyed", { "data-family": family }, family);
  const summary = h(
    "p",
    {},
    h("strong", {}, `${adjective} ${counted(hits.length, "hit")}`),
    " · striped shares count against",
  );
  return [
    h("div.pager", {}, summary, h("ul.legend", {}, Object.keys(FAMILIES).map(key))),
    h(
      "div.stack",
      {},
      hits.map((hit) => h("div.judged", {}, card(hit, widest), thumbs(hit))),
    ),
  ];
}

function thumbs(hit) {
  const { user_id, namespace } = scope();
  const asked = { user_id, namespace, query: state.query };
  const problem = h("span.problem", { role: "alert" });
  const thumb = (verdict, sign, label) => {
    const onclick = () =>
      call("feedback", { ...asked, [verdict]: [hit.id] }).then(
        () => reload({}),
        (error) => fill(problem, error.message),
      );
    return h("button", { onclick, title: label, "aria-label": label }, sign);
  };
  return h(
    "span.thumbs",
    {},
    thumb("useful", "👍", "Useful for this search"),
    thumb("useless", "👎", "Not useful for this search"),
    problem,
  );
}

function card(hit, widest) {
  const segment = ([signal, share]) =>
    h(share < 0 ? "i.against" : "i", {
      "data-family": familyOf(signal),
      title: `${nameOf(signal, share)} ${signed(share)}`,
      style: { width: `${(Math.abs(share) / widest) * 100}%` },
    });
  const figure = ([signal, share]) =>
    h(
      "span.keyed.share",
      { "data-family": familyOf(signal) },
      nameOf(signal, share),
      " ",
      h("b", {}, signed(share)),
    );
  const what = hit.layer === "note" ? tag("note", "good") : tag(hit.speaker ?? hit.kind);
  const score = h("b.score", { title: "The score: the sum of the shares" }, signed(hit.score));
  return opener(
    "card.hit",
    // Only a part of a source may be out of date, so it is tagged but not struck out.
    { id: hit.id, superseded: hit.superseded && hit.layer === "note" },
    h(
      "span.meta",
      {},
      what,
      hit.superseded && tag("superseded", "warn"),
      hit.time_known ? day(hit.at) : "undated",
      score,
    ),
    hit.title && hit.title !== hit.text && h("b.subject", { dir: "auto" }, clipped(hit.title, 200)),
    stored(clipped(hit.text)),
    h("span.shares", { "aria-hidden": true }, sharesOf(hit).map(segment)),
    h("span.legend", {}, sharesOf(hit).map(figure)),
  );
}

export function startSearch() {
  byId("search").addEventListener("submit", (event) => {
    event.preventDefault();
    reload({ view: "search", query: byId("query").value, offset: 0 });
  });
  const showQuery = () => (byId("query").value = state.query);
  watch(["query"], showQuery);
  showQuery();
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.closest("input:not([type=range]), select, dialog"))
      return;
    event.preventDefault();
    byId("query").select();
    byId("query").focus();
  });
}
