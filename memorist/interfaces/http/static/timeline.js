// The Notes view: notes by the day they were stated.

import { h } from "./dom.js";
import { clipped, counted, day } from "./format.js";
import { empty, noteTags, nothingYet, opener, pager, stored } from "./parts.js";
import { state } from "./state.js";

export const NOTES_PER_PAGE = 100;

export function noNotes() {
  if (state.asOf !== null) return nothingYet("notes");
  return empty(
    "No notes yet",
    "A model distils notes from messages. With none, every message is still under Sources, " +
      "and searchable. To get notes, serve with a model and retry under Work.",
    "memorist serve --model NAME",
  );
}

export function timelineView(read, { notes, total }) {
  if (!total) return noNotes();
  const days = Map.groupBy(notes, (note) => day(note.stated_at));
  const entry = ([date, stated]) =>
    h("li", {}, h("h2", {}, date), h("div.stack", {}, stated.map(card)));
  return [
    pager(total, NOTES_PER_PAGE, "note", "newest first"),
    h("ol.timeline", {}, [...days].map(entry)),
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
