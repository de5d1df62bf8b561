// Pinning, and correcting and forgetting, which are each behind a dialog.

import { call } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { clipped, contentOf, counted } from "./format.js";
import { announce, stored } from "./parts.js";
import { owner, reload } from "./state.js";

const ERASED = [
  ["notes", "note", "erased"],
  ["sources", "source", "erased"],
  ["cut_sources", "source", "cut"],
  ["reverted_notes", "note", "reverted"],
  ["links", "link", "removed"],
  ["pending", "item", "to be distilled or linked again"],
  ["not_found", "id", "not found"],
];

const PINNING = {
  pin: ["Pin", "Pinned", "It is in the profile, which a model is given on every turn."],
  unpin: ["Unpin", "Unpinned", "It is kept out of the profile, and stays searchable."],
};

/** Pin and Unpin, less the one that `pinned` says would change nothing. */
export function pinButtons(id, pinned = null) {
  const button = (name) =>
    h("button", { "data-key": `${name} ${id}`, onclick: () => setPin(name, id) }, PINNING[name][0]);
  return [pinned !== true && button("pin"), pinned !== false && button("unpin")];
}

async function setPin(name, id) {
  const [label, done, outcome] = PINNING[name];
  try {
    await call(name, { ...owner(), id });
  } catch (error) {
    announce(`${label} failed`, [error.message], "bad");
    return;
  }
  reload();
  announce(done, [outcome]);
}

export async function correct(note) {
  const input = h("textarea", { rows: 4, required: true, dir: "auto" }, note.text);
  const corrected = await ask({
    title: "Correct this note",
    body: [
      h("label.field", {}, "The right text", input),
      h(
        "p.hint",
        {},
        "It holds from now on, and no model will change it. Earlier versions are kept.",
      ),
    ],
    confirm: "Save correction",
    action: () => call("correct", { ...owner(), note_id: note.id, text: input.value }),
  });
  if (!corrected) return;
  reload({ selected: corrected.id, asOf: null, offset: 0 });
  announce("Corrected", [`The note is now at version ${corrected.version}.`]);
}

export function forgetNote(note) {
  const reach = "All its versions go, with the passages that say it and whatever was made from it.";
  return forget("Forget this note?", note.text, reach, { ids: [note.id] });
}

export function forgetSource(source) {
  const reach = "It goes with whatever was made from it.";
  return forget("Forget this source?", contentOf(source), reach, { ids: [source.id] });
}

export function forgetSession({ session_id }) {
  const reach = "Every source of the session goes, at any time, with whatever was made from them.";
  return forget("Forget this whole session?", session_id, reach, { session_id });
}

async function forget(title, subject, reach, selector) {
  const erasure = await ask({
    title,
    body: [
      h("blockquote", {}, stored(clipped(subject))),
      h("p.hint", {}, `${reach} This cannot be undone.`),
    ],
    confirm: "Forget",
    danger: true,
    action: () => call("forget", { ...owner(), ...selector }),
  });
  if (!erasure) return;
  const counts = ERASED.filter(([field]) => erasure[field].length).map(
    ([field, noun, fate]) => `${counted(erasure[field].length, noun)} ${fate}`,
  );
  reload({ selected: null, offset: 0 });
  announce("Forgotten", [
    `${counts.join(", ") || "Nothing was left to erase"}.`,
    "It is gone from every read, and leaves the files at the next flush or when the server stops.",
  ]);
}
