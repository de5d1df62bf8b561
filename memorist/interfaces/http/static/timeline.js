// The Notes view: notes by the day they were stated.

import { h } from "./dom.js";
import { clipped, counted, day } from "./format.js";
import { empty, noteTags, nothingYet, opener, pageEnd, pager, stored, turnBack } from "./parts.js";
import { state } from "./state.js";
import { SERVE_WITH_MODEL } from "./work.js";

export const NOTES_PER_PAGE = 100;

export function noNotes() {
  if (state.asOf !== null) return nothingYet("notes");
  const meanwhile = "Every message is still under Sources, and searchable.";
  if (state.server.has_model) {
    const why = "The model has made none so far. Work shows what is unfinished, and why.";
    return empty("No notes yet", `${why} ${meanwhile}`);
  }
  const why =
    "A model makes the notes, and this server has none. Serve with one, then retry under Work.";
  return empty("No notes yet", `${why} ${meanwhile}`, SERVE_WITH_MODEL);
}

export function timelineView(read, { notes, undated, total }) {
  if (turnBack(total, NOTES_PER_PAGE)) return null;
  if (!total) return noNotes();
  const days = Map.groupBy(notes, (note) =>
    undated.includes(note.id) ? "Undated" : day(note.stated_at),
  );
  const entry = ([date, stated]) =>
    h("li", {}, h("h2", {}, date), h("div.stack", {}, stated.map(card)));
  return [
    pager(total, NOTES_PER_PAGE, "note", "newest first"),
    h("ol.timeline", {}, [...days].map(entry)),
    pageEnd(total, NOTES_PER_PAGE, "note"),
  ];
}

function card(note) {
  const facts = [
    counted(note.source_ids.length, "source"),
    note.version > 1 && `version ${note.version}`,
  ];
  const meta = h("span.meta", {}, noteTags(note), facts.filter(Boolean).join(" · "));
  return opener("card.note", note, stored(clipped(note.text)), meta);
}
