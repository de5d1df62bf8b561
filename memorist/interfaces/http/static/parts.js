// Pieces that several views share.

import { byId, fill, h } from "./dom.js";
import { counted, number, spaced } from "./format.js";
import { state, update } from "./state.js";

export const tag = (text, tone) => h("span.tag", { "data-tone": tone }, text);
export const relationTag = (relation, label = spaced(relation)) =>
  h("span.tag.relation", { "data-relation": relation }, label);

export const noteTags = (note) => [
  note.superseded && tag("superseded", "warn"),
  note.dropped && tag("dropped", "warn"),
  note.corrected && tag("corrected", "good"),
  note.category && tag(note.category),
  note.kind === "topic" ? tag("topic") : note.type !== "semantic" && tag(spaced(note.type)),
];

/** Stored text, in its own direction of writing. */
export const stored = (...content) => h("span.text", { dir: "auto" }, content);

/** A button that opens a note or a source in the details. */
export function opener(classes, { id, superseded }, ...children) {
  const attributes = {
    type: "button",
    "data-id": id,
    "data-key": id,
    "data-superseded": Boolean(superseded),
    "aria-current": id === state.selected,
    onclick: () => update({ selected: id }),
  };
  return h(`button.item.${classes}`, attributes, children);
}

export function empty(title, advice, command) {
  return h("div.empty", {}, h("h2", {}, title), h("p", {}, advice), command && copyable(command));
}

export function copyable(command) {
  async function copy({ target }) {
    await navigator.clipboard.writeText(command);
    target.textContent = "Copied";
  }
  // Browsers offer the clipboard only on localhost and over HTTPS.
  const button = navigator.clipboard && h("button", { onclick: copy }, "Copy");
  return h("div.command", {}, h("code", {}, command), button);
}

export const nothingYet = (what) =>
  empty(`No ${what} at this time`, "Move the slider to the right, or press Now.");

/** Says which of `total` items are shown, newest first, and turns the page. */
export function pager(total, size, noun, remark) {
  const summary = h("p", {}, h("strong", {}, rangeOf(total, size, noun)), remark && ` · ${remark}`);
  return h("div.pager", {}, summary, turns(total, size, ""));
}

/** The same below a long page. */
export const pageEnd = (total, size, noun) =>
  total > size &&
  h("div.page-end", {}, h("p", {}, rangeOf(total, size, noun)), turns(total, size, ` ${noun}s`));

function rangeOf(total, size, noun) {
  const range = `${number(state.offset + 1)}–${number(Math.min(state.offset + size, total))} of `;
  return (total > size ? range : "") + counted(total, noun);
}

function turns(total, size, suffix) {
  const { offset } = state;
  const turn = (label, to, possible) =>
    h(
      "button",
      { "data-key": label, disabled: !possible, onclick: () => update({ offset: to }) },
      label + suffix,
    );
  const newer = turn("Newer", Math.max(0, offset - size), offset > 0);
  return total > size && [newer, turn("Older", offset + size, offset + size < total)];
}

/** Goes to the last page if this one no longer exists, and says whether it did. */
export function turnBack(total, size) {
  if (!state.offset || state.offset < total) return false;
  update({ offset: Math.max(0, Math.ceil(total / size) - 1) * size }, { replace: true });
  return true;
}

/** A message above the views that stays until it is dismissed or replaced. */
export function announce(title, lines, tone = "good") {
  const dismiss = h("button", { onclick: clearMessages }, "Dismiss");
  const words = h(
    "div",
    {},
    h("strong", {}, title),
    lines.map((line) => h("p", {}, line)),
  );
  const notice = h(
    "div.notice",
    { role: "status", "data-tone": tone, tabindex: -1 },
    words,
    dismiss,
  );
  fill(byId("messages"), notice);
  notice.focus();
}

export const clearMessages = () => fill(byId("messages"));
