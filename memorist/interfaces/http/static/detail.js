// The details of one note (its sources, links and versions) or of one source.

import { byId, fill, h, withKey } from "./dom.js";
import { correct, pinButtons } from "./editing.js";
import { forgetNote, forgetSession, forgetSource } from "./forgetting.js";
import {
  authorOf,
  clipped,
  contentOf,
  counted,
  dated,
  moment,
  number,
  spaced,
  timeOf,
} from "./format.js";
import { loader } from "./loading.js";
import { empty, noteTags, opener, relationTag, stored, tag } from "./parts.js";
import { highlighted } from "./quotes.js";
import { openSession } from "./sessions.js";
import { owner, scope, state, update, watch } from "./state.js";

const MOST_ROWS = 12;
const expanded = new Set();
const body = h("div");
const load = loader(body, render);

async function render(read) {
  const id = state.selected;
  if (id === null) return null;
  const latest = await read("get", { ...owner(), id });
  const isNote = "version" in latest;
  if (state.asOf === null) return isNote ? noteDetail(read, latest) : sourceDetail(read, latest);

  const versions = isNote ? await read("history", { ...owner(), note_id: id }) : [];
  const since = versions.find((version) => version.id === id)?.effective_at ?? timeOf(latest);
  if (Date.parse(since) > state.asOf)
    return empty("Not known yet", `It is in the memory from ${moment(since)} UTC.`);
  return isNote
    ? noteDetail(read, await read("get", { ...scope(), id }))
    : sourceDetail(read, latest);
}

async function noteDetail(read, note) {
  const about = { ...scope(), note_id: note.id };
  const [versions, links] = await Promise.all([read("history", about), read("links", about)]);
  const ids = [...new Set([note.id, ...versions.map((version) => version.id)])].slice(0, 1000);
  const summaries = await read("summaries", { ...scope(), ids });
  const undated = new Set(summaries.filter(({ at }) => !at).map(({ id }) => id));
  const ownIds = new Set([note.id]);
  for (const version of versions.toReversed())
    if (ownIds.has(version.merged_into)) ownIds.add(version.id);
  return [
    h(
      "div.meta",
      {},
      tag("note", "good"),
      noteTags(note),
      inUtc(!undated.has(note.id) && note.stated_at),
    ),
    h("p.lead", { "data-superseded": note.superseded }, stored(note.text)),
    h(
      "div.actions",
      {},
      pinButtons(note.id),
      action("Correct", correct, note),
      action("Forget", forgetNote, note, ".danger"),
    ),
    await Promise.all([
      section("Sources", note.source_ids, async (id) =>
        sourceRow(await read("get", { ...owner(), id }), note),
      ),
      section("Links", links, async (link) => {
        const outgoing = ownIds.has(link.from_id);
        return linkRow(
          link,
          outgoing,
          await read("get", { ...scope(), id: outgoing ? link.to_id : link.from_id }),
        );
      }),
      section("Versions", versions.toReversed(), (version) => versionRow(version, note, undated)),
    ]),
    fields({
      Type: spaced(note.type),
      Subject: note.subject,
      Attribute: note.attribute,
      Context: note.context,
      Period: note.period,
      Category: note.category,
      Fields: note.values
        .map(({ field, value, ended }) => `${field} ${ended ? "≠" : "="} ${JSON.stringify(value)}`)
        .join(", "),
      Keywords: note.keywords.join(", "),
      Entities: note.entities.join(", "),
      Tags: note.tags.join(", "),
      Importance: note.importance.toFixed(2),
      Model: note.model,
      Id: note.id,
    }),
  ];
}

const inUtc = (time) => (time ? `${moment(time)} UTC` : "undated");

async function sourceDetail(read, source) {
  const { notes, session, newer } = await read("source_context", { ...scope(), id: source.id });
  const noteRow = (note) =>
    opener(
      "row",
      note,
      h("span.meta", {}, tag("note", "good"), noteTags(note)),
      stored(clipped(note.text)),
    );
  return [
    h("div.meta", {}, tag(source.kind), inUtc(source.at)),
    h("p.lead", {}, stored(contentOf(source))),
    h(
      "div.actions",
      {},
      pinButtons(source.id),
      action("Forget", forgetSource, source, ".danger"),
      session &&
        action("Forget session", () => forgetSession(session.id, session.title), null, ".danger"),
    ),
    session && conversation(session, newer),
    await section("Notes made from it", notes, noteRow),
    fields({
      Role: source.role,
      Speaker: source.speaker,
      Session: source.session_id,
      People: source.people.join(", "),
      Place: source.place,
      Tags: source.tags.join(", "),
      Origin: source.origin,
      Metadata: Object.keys(source.metadata).length && JSON.stringify(source.metadata),
      Stored: `${moment(source.recorded_at)} UTC`,
      Id: source.id,
    }),
  ];
}

function conversation({ id, title, total }, newer) {
  // On a narrow screen the details cover the view.
  const isCovering = getComputedStyle(byId("detail")).position === "fixed";
  const open = () => openSession(id, newer, isCovering ? { selected: null } : {});
  const meta = h("span.meta", {}, `Open the conversation · ${counted(total, "source")}`);
  const row = h("button.item.row", { onclick: open }, meta, stored(clipped(title ?? id, 200)));
  return h("section.group", { "aria-label": "Conversation" }, h("h2", {}, "Conversation"), row);
}

const action = (label, act, item, tone = "") =>
  h(`button${tone}`, { "data-key": label, onclick: () => act(item) }, label);

async function section(title, items, row) {
  if (!items.length) return null;
  const shown = expanded.has(title) ? items : items.slice(0, MOST_ROWS);
  const expand = () => {
    expanded.add(title);
    load();
  };
  return h(
    "section.group",
    { "aria-label": title },
    h("h2", {}, title, h("span.count", {}, number(items.length))),
    h("div.stack", {}, await Promise.all(shown.map(row))),
    items.length > shown.length &&
      h("button", { onclick: expand }, `Show all ${number(items.length)}`),
  );
}

function sourceRow(source, note) {
  const quotes = note.quotes
    .filter((quote) => quote.source_id === source.id)
    .map((quote) => quote.text);
  const meta = h("span.meta", {}, h("b", {}, authorOf(source)), dated(source.at));
  return opener("row", source, meta, stored(highlighted(contentOf(source), quotes)));
}

function linkRow({ relation, reason }, outgoing, other) {
  const label = relation === "supersedes" && !outgoing ? "superseded by" : spaced(relation);
  const meta = h(
    "span.meta",
    {},
    relationTag(relation, `${outgoing ? "→" : "←"} ${label}`),
    reason,
  );
  return opener("row", other, meta, stored(clipped(other.text, 200)));
}

function versionRow(version, note, undated) {
  const isShown = version.id === note.id && version.version === note.version;
  const label = version.id === note.id ? `v${version.version}` : "other note";
  const meta = h(
    "span.meta",
    {},
    tag(label, isShown && "good"),
    `${version.change} · ${undated.has(version.id) ? "stored " : ""}${moment(version.effective_at)}`,
  );
  if (version.id !== note.id) return opener("row", version, meta, stored(clipped(version.text)));
  return h("div.item.row", {}, meta, stored(clipped(version.text)));
}

function fields(values) {
  const filled = Object.entries(values).filter(([, value]) => value);
  return h(
    "dl.fields",
    {},
    filled.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

export function startDetail() {
  const panel = byId("detail");
  const close = () => update({ selected: null });
  let openedFrom = null;
  fill(panel, h("button.close", { onclick: close, "aria-label": "Close details" }, "×"), body);

  const show = () => {
    expanded.clear();
    fill(body);
    panel.hidden = state.selected === null;
    for (const item of byId("view").querySelectorAll("[data-id]")) {
      item.ariaCurrent = item.dataset.id === state.selected ? "true" : null;
    }
    if (byId("view").contains(document.activeElement))
      openedFrom = document.activeElement.dataset.key;
    if (!panel.hidden) panel.focus({ preventScroll: true });
    else if (openedFrom) withKey(byId("view"), openedFrom)?.focus({ preventScroll: true });
  };
  watch(["selected"], show);
  watch(["user", "namespace"], () => fill(body));
  watch(["selected", "asOf", "revision"], load);
  if (state.selected !== null) {
    show();
    load();
  }
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !document.querySelector("dialog")) close();
  });
}
