// Pinning, and correcting behind a dialog.

import { call } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { clipped } from "./format.js";
import { announce, stored } from "./parts.js";
import { owner, reload, state } from "./state.js";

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

/** A correction changes the note as it is today, whichever version is `shown`. */
export async function correct(shown) {
  const whose = owner();
  let note, current;
  try {
    note = await call("get", { ...whose, id: shown.id });
    current = note.superseded_by && (await call("get", { ...whose, id: note.superseded_by }));
  } catch (error) {
    announce("Correct failed", [error.message], "bad");
    return;
  }
  const input = h("textarea", { rows: 4, required: true, dir: "auto" }, note.text);
  const corrected = await ask({
    title: note.superseded ? "Correct this outdated note" : "Correct this note",
    body: [
      note.text !== shown.text &&
        quoted("It has changed since the version that you see. This replaces today's text:", note),
      current && [
        quoted("It was superseded by this note, which stays as it is:", current),
        h(
          "button",
          { type: "button", onclick: (e) => correctInstead(e, current) },
          "Correct that note instead",
        ),
      ],
      h("label.field", {}, "The right text", input),
      h(
        "p.hint",
        {},
        note.superseded
          ? "This mends the past only: the note stays superseded, and struck out."
          : "It holds from now on, and no model will change it. Earlier versions are kept.",
      ),
    ],
    confirm: "Save correction",
    action: () => call("correct", { ...whose, note_id: note.id, text: input.value }),
  });
  if (!corrected) return;
  // A current note moves to today, at the top.
  const offset = corrected.superseded && state.asOf === null ? state.offset : 0;
  reload({ selected: corrected.id, asOf: null, offset });
  const still = corrected.superseded ? ", and still superseded" : "";
  announce("Corrected", [`The note is now at version ${corrected.version}${still}.`]);
}

const quoted = (words, note) => [
  h("p", {}, words),
  h("blockquote", {}, stored(clipped(note.text))),
];

function correctInstead({ target }, note) {
  target.closest("dialog").close();
  correct(note);
}
